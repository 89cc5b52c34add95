apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: domes.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Dome, plural: domes}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                diameter:
                  type: integer
                  maximum: 40
                  description: The inner diameter, in metres.
                heated:
                  type: boolean
                  description: Whether snow is melted off it.
