{{- $scheme := include "crd-openapi.scheme" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "crd-openapi.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "crd-openapi.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "crd-openapi.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "crd-openapi.serviceAccount" . }}
      automountServiceAccountToken: true
      {{- /* A Service named crd-openapi would set CRD_OPENAPI_* variables, which are our options. */}}
      enableServiceLinks: false
      {{- /* Answers under way get 20 seconds. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelay 25 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: server
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            - --cluster
            - --bind={{ .Values.listen.address }}:{{ .Values.listen.port }}
            - --auth={{ .Values.auth }}
            {{- if .Values.tls.enabled }}
            - --tls-cert=/etc/crd-openapi/tls/tls.crt
            - --tls-key=/etc/crd-openapi/tls/tls.key
            {{- end }}
            {{- if not .Values.builtins }}
            - --no-builtins
            {{- end }}
            - --cache-size={{ int .Values.cacheSize }}
            - --shutdown-delay={{ int .Values.shutdownDelay }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if .Values.log.requests }}
            - --access-log
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: {{ $scheme }}
              containerPort: {{ .Values.listen.port }}
          startupProbe:
            httpGet: {path: /livez, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          {{- if or .Values.tls.enabled .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if .Values.tls.enabled }}
            - name: tls
              mountPath: /etc/crd-openapi/tls
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or .Values.tls.enabled .Values.extraVolumes }}
      volumes:
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "crd-openapi.tlsSecret" . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "crd-openapi.selector" . | nindent 14 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
