image:
  # Build the Dockerfile, push the image to your registry, and set its name here.
  repository: crd-openapi-aggregator
  # Defaults to the chart's appVersion.
  tag: ""
  # Overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# Replicas share no state, and serve identical documents and ETags.
replicaCount: 2

# kubernetes: check each caller's token with the cluster. none: for use behind your own authenticating gateway.
auth: kubernetes
# Serve the cluster's built-in and aggregated APIs in addition to its CRDs.
builtins: true
# The document cache size in MiB. Keep it at a third of the memory limit or less.
cacheSize: 256
# Seconds that a terminating pod keeps serving while load balancers deregister it.
shutdownDelay: 5
log:
  format: json
  level: info
  requests: false
listen:
  # "[::]" on an IPv6 or dual-stack cluster.
  address: 0.0.0.0
  port: 8443
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

tls:
  # kubectl sends no token over plain HTTP, so disable this only if a mesh or ingress terminates TLS.
  enabled: true
  # A Secret with tls.crt and tls.key, such as cert-manager's. Without one, the chart generates a
  # certificate and keeps it across upgrades. Set it if you deploy with `helm template` or Argo CD,
  # which cannot look up the existing Secret and would generate a new certificate each time.
  existingSecret: ""
  # Extra DNS names and IP addresses for the generated certificate, which always covers the Service and localhost.
  extraNames: []

# See docs/performance.md for measurements. There is no CPU limit, because throttling would only slow renders.
resources:
  requests:
    cpu: 50m
    memory: 192Mi
  limits:
    memory: 768Mi

serviceAccount:
  create: true
  name: ""
  annotations: {}
rbac:
  create: true

service:
  type: ClusterIP
  # 0 means 443, or 80 without TLS.
  port: 0
  annotations: {}

# The restricted Pod Security Standard. On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# By default, replicas prefer different nodes.
topologySpreadConstraints: []

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  # An absolute target: a replica can use about one core, and a percentage of the small request would scale up
  # on every render.
  targetCPU: 600m

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the certificate that the ingress presents.
  tlsSecret: ""
  # With tls.enabled, tell the controller that the backend uses HTTPS, unless it reads appProtocol.
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # A Secret whose `token` key is allowed to get /metrics. Defaults to Prometheus' own token.
  tokenSecret: ""
  # Defaults to trusting ca.crt from the TLS Secret.
  tlsConfig: {}

networkPolicy:
  enabled: false
  # Allowed peers. Defaults to the pods in this namespace; add your ingress controller and Prometheus.
  from:
    - podSelector: {}
  # Egress rules, which must let the pods reach the API server. An empty list allows all egress.
  egress: []
