{{- if .Values.serviceMonitor.enabled }}
{{- $scheme := include "crd-openapi.scheme" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "crd-openapi.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "crd-openapi.selector" . | nindent 6 }}
  endpoints:
    - port: {{ $scheme }}
      scheme: {{ $scheme }}
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- if .Values.serviceMonitor.tokenSecret }}
      authorization:
        credentials: {name: {{ .Values.serviceMonitor.tokenSecret }}, key: token}
      {{- else if eq .Values.auth "kubernetes" }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      {{- if .Values.tls.enabled }}
      tlsConfig:
        {{- with .Values.serviceMonitor.tlsConfig }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        serverName: {{ include "crd-openapi.host" . }}
        ca:
          secret: {name: {{ include "crd-openapi.tlsSecret" . }}, key: ca.crt}
        {{- end }}
      {{- end }}
{{- end }}
