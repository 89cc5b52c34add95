{{- if .Values.ingress.enabled }}
{{- $host := required "ingress.host is needed when ingress.enabled is true" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "crd-openapi.metadata" . | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- /* Tokens pass through it. Without a Secret, the controller presents its default certificate. */}}
  {{- if or .Values.ingress.tlsSecret (eq .Values.auth "kubernetes") }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ . }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "crd-openapi.fullname" . }}
                port:
                  name: {{ include "crd-openapi.scheme" . }}
{{- end }}
