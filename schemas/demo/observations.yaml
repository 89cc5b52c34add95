apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: observations.observatory.example.com
spec:
  group: observatory.example.com
  scope: Namespaced
  names: {kind: Observation, plural: observations, shortNames: [obs], categories: [observatory]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.exposures, statusReplicasPath: .status.exposures}
      schema:
        openAPIV3Schema:
          type: object
          description: An Observation asks a telescope for a series of exposures of one target.
          required: [spec]
          properties:
            spec:
              type: object
              description: What to observe, and with what.
              required: [telescope, target]
              properties:
                telescope:
                  type: string
                  minLength: 1
                  description: The name of a Telescope in this namespace.
                target:
                  type: object
                  description: Where to point, in J2000 coordinates.
                  required: [rightAscension, declination]
                  properties:
                    rightAscension: {type: number, minimum: 0, maximum: 24, description: In hours.}
                    declination: {type: number, minimum: -90, maximum: 90, description: In degrees.}
                exposures:
                  type: integer
                  format: int32
                  minimum: 0
                  default: 1
                  description: How many exposures to take.
                notBefore:
                  type: string
                  format: date-time
                  nullable: true
                  description: The earliest start. Null means the next clear night.
            status:
              type: object
              description: How far the observation has come.
              properties:
                exposures: {type: integer, format: int32, description: How many exposures are done.}
