{{- $scheme := include "crd-openapi.scheme" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "crd-openapi.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "crd-openapi.selector" . | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      appProtocol: {{ $scheme }}
      port: {{ include "crd-openapi.servicePort" . }}
      targetPort: {{ $scheme }}
