# The minimal manifests of the built-in kinds, by apiVersion and kind. The default `metadata.name` is "example".
#
# Kubernetes validates built-in kinds mostly in code, so these cannot be generated from a schema.
# A test verifies that a real kube-apiserver accepts each of them.

v1:
  Binding:
    target: {kind: Node, name: example}
  ConfigMap: {}
  Endpoints: {}
  Event:
    involvedObject: {}
  LimitRange:
    spec: {limits: []}
  Namespace: {}
  Node: {}
  PersistentVolume:
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 1Gi}
      csi: {driver: example.com, volumeHandle: example}
  PersistentVolumeClaim:
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
  Pod: &pod
    spec:
      containers: &containers [{name: example, image: example}]
  PodTemplate:
    template: *pod
  ReplicationController:
    spec:
      template: &labelled-pod
        metadata: {labels: {app: example}}
        spec: {containers: *containers}
  ResourceQuota: {}
  Secret: {}
  Service:
    spec: {ports: [{port: 80}]}
  ServiceAccount: {}

admissionregistration.k8s.io/v1:
  MutatingWebhookConfiguration: {}
  ValidatingAdmissionPolicy:
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [examples]}]
      validations: [{expression: has(object.spec)}]
  ValidatingAdmissionPolicyBinding:
    spec: {policyName: example, validationActions: [Warn]}
  ValidatingWebhookConfiguration: {}

apiextensions.k8s.io/v1:
  CustomResourceDefinition:
    metadata: {name: examples.example.com}
    spec:
      group: example.com
      names: {kind: Example, plural: examples}
      scope: Namespaced
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]

apiregistration.k8s.io/v1:
  APIService:
    metadata: {name: v1.metrics.example.com}
    spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}

apps/v1:
  ControllerRevision: {revision: 1, data: {}}
  DaemonSet: &workload
    spec:
      selector: {matchLabels: {app: example}}
      template: *labelled-pod
  Deployment: *workload
  ReplicaSet: *workload
  StatefulSet: *workload

authentication.k8s.io/v1:
  SelfSubjectReview: {metadata: {}}
  TokenReview:
    metadata: {}
    spec: {token: example}

authorization.k8s.io/v1:
  LocalSubjectAccessReview:
    metadata: {namespace: default}
    spec:
      user: example
      resourceAttributes: {namespace: default, verb: get, resource: pods}
  SelfSubjectAccessReview:
    metadata: {}
    spec:
      resourceAttributes: {verb: get, resource: pods}
  SelfSubjectRulesReview:
    metadata: {}
    spec: {namespace: default}
  SubjectAccessReview:
    metadata: {}
    spec:
      user: example
      resourceAttributes: {verb: get, resource: pods}

autoscaling/v1: &autoscaling
  HorizontalPodAutoscaler:
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: example}
      maxReplicas: 1
autoscaling/v2: *autoscaling

batch/v1:
  Job: &job
    spec:
      template:
        spec: {containers: *containers, restartPolicy: Never}
  CronJob:
    spec: {schedule: 0 0 * * *, jobTemplate: *job}

coordination.k8s.io/v1:
  Lease: {}

discovery.k8s.io/v1:
  EndpointSlice: {addressType: IPv4, endpoints: []}

events.k8s.io/v1:
  Event:
    eventTime: "2030-01-01T00:00:00.000000Z"
    type: Normal
    action: Example
    reason: Example
    reportingController: example.com/example
    reportingInstance: example

flowcontrol.apiserver.k8s.io/v1:
  FlowSchema:
    spec: {priorityLevelConfiguration: {name: example}}
  PriorityLevelConfiguration:
    spec:
      type: Limited
      limited: {limitResponse: {type: Reject}}

networking.k8s.io/v1:
  IPAddress:
    metadata: {name: 192.0.2.1}
    spec: {parentRef: {resource: services, name: example}}
  Ingress:
    spec:
      defaultBackend: {service: {name: example, port: {number: 80}}}
  IngressClass:
    spec: {controller: example.com/example}
  NetworkPolicy:
    spec: {podSelector: {}}
  ServiceCIDR:
    spec: {cidrs: [192.0.2.0/24]}

node.k8s.io/v1:
  RuntimeClass: {handler: example}

policy/v1:
  PodDisruptionBudget: {}

rbac.authorization.k8s.io/v1:
  ClusterRole: {}
  ClusterRoleBinding:
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: example}
  Role: {}
  RoleBinding:
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: example}

resource.k8s.io/v1:
  DeviceClass: {spec: {}}
  ResourceClaim: {spec: {}}
  ResourceClaimTemplate: {spec: {spec: {}}}
  ResourceSlice:
    spec:
      driver: example.com
      nodeName: example
      pool: {name: example, generation: 1, resourceSliceCount: 1}

scheduling.k8s.io/v1:
  PriorityClass: {value: 1}

storage.k8s.io/v1:
  CSIDriver: {spec: {}}
  CSINode: {spec: {drivers: []}}
  CSIStorageCapacity: {storageClassName: example}
  StorageClass: {provisioner: example.com/example}
  VolumeAttachment:
    spec:
      attacher: example.com
      nodeName: example
      source: {persistentVolumeName: example}
  VolumeAttributesClass:
    driverName: example.com
    parameters: {key: example}
