{{- define "crd-openapi.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "crd-openapi.fullname" -}}
{{- $name := include "crd-openapi.name" . }}
{{- $alone := or (contains $name .Release.Name) (hasPrefix .Release.Name $name) }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) $alone }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "crd-openapi.selector" -}}
app.kubernetes.io/name: {{ include "crd-openapi.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "crd-openapi.labels" -}}
{{ include "crd-openapi.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Ends with the labels, so that a template can add to them. */}}
{{- define "crd-openapi.metadata" -}}
name: {{ include "crd-openapi.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "crd-openapi.labels" . | nindent 2 }}
{{- end }}

{{- define "crd-openapi.serviceAccount" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "crd-openapi.fullname" .) }}
{{- else }}
{{- required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "crd-openapi.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "crd-openapi.fullname" .)) }}
{{- end }}

{{- define "crd-openapi.host" -}}
{{ include "crd-openapi.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "crd-openapi.scheme" -}}
{{ ternary "https" "http" .Values.tls.enabled }}
{{- end }}

{{- define "crd-openapi.servicePort" -}}
{{ .Values.service.port | default (ternary 443 80 .Values.tls.enabled) }}
{{- end }}
