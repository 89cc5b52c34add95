{{- if .Values.rbac.create }}
{{- /* With the namespace, since releases of one name may share a cluster. */}}
{{- $name := printf "%s:%s" (include "crd-openapi.fullname" .) .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "crd-openapi.labels" . | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  {{- /* Most clusters grant these to every user. Kubernetes' own types come from there even without built-ins. */}}
  - nonResourceURLs: [/readyz, /version, /api, /api/*, /apis, /apis/*, /openapi/v3, /openapi/v3/*]
    verbs: [get]
  {{- if eq .Values.auth "kubernetes" }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "crd-openapi.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "crd-openapi.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
