apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stations.weather.example.com
spec:
  group: weather.example.com
  scope: Cluster
  names: {kind: Station, plural: stations}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: A Station reports the weather at a site.
          properties:
            spec:
              type: object
              description: What the station measures.
              properties:
                sensors:
                  type: array
                  description: The quantities to report.
                  x-kubernetes-list-type: set
                  items: {type: string, enum: [Cloud, Humidity, Seeing, Wind]}
                alarms:
                  type: object
                  description: The reading at which each sensor raises an alarm.
                  additionalProperties: {type: number}
