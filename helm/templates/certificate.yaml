{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $secret := include "crd-openapi.tlsSecret" . }}
{{- $service := include "crd-openapi.fullname" . }}
{{- $host := include "crd-openapi.host" . }}
{{- $names := list $host (printf "%s.cluster.local" $host) (trimSuffix ".svc" $host) $service "localhost" }}
{{- $names = concat $names (.Values.tls.extraNames | default list) | uniq }}
{{- $held := lookup "v1" "Secret" .Release.Namespace $secret | default dict }}
{{- $data := $held.data }}
{{- if ne (dig "metadata" "annotations" "crd-openapi/names" "" $held) (join "," $names) }}
{{- /* Clients do not look for an address among the DNS names. */}}
{{- $addresses := list "127.0.0.1" "::1" }}
{{- $domains := list }}
{{- range $names }}
{{- if regexMatch "^[0-9]+(\\.[0-9]+){3}$|:" . }}
{{- $addresses = append $addresses . }}
{{- else }}
{{- $domains = append $domains . }}
{{- end }}
{{- end }}
{{- /* The authority's key is thrown away, so trusting it trusts this certificate alone. */}}
{{- $authority := genCA "crd-openapi authority" 3650 }}
{{- $issued := genSignedCert $service $addresses $domains 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "crd-openapi.labels" . | nindent 4 }}
  annotations:
    crd-openapi/names: {{ join "," $names | quote }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
