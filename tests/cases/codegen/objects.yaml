# Valid objects, each with fields that clients generated from kube-apiserver's own documents get wrong.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
spec:
  gatewayClassName: edge
  addresses:
    - {type: IPAddress, value: 192.0.2.7}
    - {type: Hostname, value: gate.example.com}
    - {value: "2001:db8::1"}
  listeners:
    - name: https
      port: 443
      protocol: HTTPS
      hostname: "*.example.com"
      tls: {certificateRefs: [{name: wildcard}]}
      allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {team: web}}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {type: PathPrefix, value: /shop}, method: GET}]
      backendRefs: [{name: shop, port: 8080, weight: 3}]
      timeouts: {request: 10s}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
spec:
  hosts: [shop]
  http:
    - match: [{uri: {prefix: /a}, headers: {x-user: {exact: ada}}}]
      route: [{destination: {host: shop, port: {number: 80}}}]
      mirror: {host: shadow}
      mirrorPercent: 10
      mirror_percent: 20
      fault: {abort: {httpStatus: 503, percentage: {value: 0.1}}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
spec:
  selector: {istio: ingress}
  servers: [{hosts: ["*"], port: {name: http, number: 80, protocol: HTTP}}]
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
spec:
  replicas: 2
  retention: 10d
  serviceMonitorSelector: {}
  resources: {limits: {memory: 2Gi, cpu: 2}}
  tolerations: [{key: dedicated, operator: Exists}]
  containers:
    - name: sidecar
      readinessProbe: {httpGet: {port: 8080}}
      livenessProbe: {tcpSocket: {port: web}}
  remoteWrite:
    - url: https://metrics.example.com/push
      basicAuth: {password: {name: push, key: password}}
      writeRelabelConfigs: [{action: Drop, sourceLabels: [job]}, {action: keep, regex: up}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
spec:
  groups:
    - name: shop
      partial_response_strategy: WARN
      rules: [{alert: Down, expr: up == 0, for: 5m}, {record: one, expr: 1}]
---
apiVersion: helm.cattle.io/v1
kind: HelmChart
spec:
  chart: shop
  set: {replicas: 3, image.tag: stable}
  values: {nested: {list: [1, two, {three: true}]}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
spec:
  secretName: wildcard
  dnsNames: [example.com]
  issuerRef: {name: ca}
  privateKey: {algorithm: ECDSA, size: 256}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
spec:
  project: default
  destination: {name: in-cluster, namespace: shop}
  source: {repoURL: "https://git.example.com/shop", helm: {valuesObject: {a: {b: [1, 2]}}}}
---
apiVersion: weaving.example.com/v1
kind: Loom
spec:
  threadCount: 1
  thread_count: 2
  ThreadCount: three
  "*": star
  größe: 4
  3d: true
  class: first
  from: here
  additionalProperties: a field
  d: one
  cls: two
  cast: three
  fieldDict: four
  str: five
  int: six
  float: seven
  ends: 400
  slack: 0.5
  suffixValidateRegularExpression: eight
  draft: {row: [{shaft: 1}], rowItem: nine}
  varFrom: there
  hasWarp: true
  lifts: {first: [Up, Down]}
  picks: 9007199254740993
  tension: 0.1
  mode: plain
  operator: "!="
  shafts: -1
  website: https://example.com
  secret: shuttle
  card: /w==
  suffix: twisted
  either: cab
  word: Größe
  width: 90cm
  widths: {a: 1, b: "2"}
  anything: [1, {a: b}]
  grid: [[{up: true}], []]
  yarns: {wool: {ply: 2}}
  dyes: {wool: {first: red}}
  extras: [{any: thing}]
  warp: {style: Tight}
  warpStyle: {name: plain}
---
apiVersion: apps/v1
kind: Deployment
spec:
  selector: {matchLabels: {app: shop}}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 25%}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: shop, image: shop, resources: {limits: {cpu: 500m}}}]
---
apiVersion: lab.example.com/v1
kind: Entry
spec:
  datetime: "2026-01-02T03:04:05Z"
