apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, labels: {app: shop}}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 1}}
  template:
    metadata: {creationTimestamp: null, labels: {app: shop}}
    spec:
      containers:
        - name: shop
          image: shop:1
          imagePullPolicy: Always
          ports: [{containerPort: 80, protocol: TCP}]
          env: [{name: MODE, value: fast}]
          resources: {limits: {cpu: 1, memory: 1Gi}}
          readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Accept, value: text}]}}
      volumes: [{name: scratch, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: 80, targetPort: http}]}
---
apiVersion: v1
kind: Secret
metadata: {name: shop}
data: {key: c2hvcA==, blank: ""}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "shop:reader"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: shop}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: shop}
spec:
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
  template: {spec: {restartPolicy: Never, containers: [{name: shop, image: "shop:1"}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}]}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: shop}
spec:
  maxReplicas: 3
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 500m}}}]
---
apiVersion: v1
kind: LimitRange
metadata: {name: shop}
spec: {limits: [{type: Container, max: {cpu: "2"}}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: shop}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]
---
apiVersion: v1
kind: Pod
metadata: {name: shop}
spec:
  securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "0"}]}
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
  containers: [{name: shop, image: "shop:1", lifecycle: {preStop: {sleep: {seconds: 1}}}}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: shop}
spec: {tokenRequests: [{audience: shop}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shops.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Shop, plural: shops}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {a: {type: string}}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: disks}
spec:
  containers: [{name: shop, image: "shop:1", resources: {requests: {cpu: Mi}}}]
  volumes:
    - {name: a, iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a", lun: 1}}
    - {name: b, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a", lun: 1}
---
apiVersion: v1
kind: Secret
metadata: {name: wrapped}
data: {a: "YQ=\n="}
---
apiVersion: v1
kind: Event
metadata: {name: opened}
involvedObject: {namespace: default}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: shop}
spec: {drivers: []}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: shop}
spec:
  driver: example.com
  nodeName: a
  pool: {name: a, generation: 1, resourceSliceCount: 1}
  devices: [{name: a, capacity: {memory: {value: 1Gi}}}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: shop}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: shop}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: shop}
spec: {spec: {}}
