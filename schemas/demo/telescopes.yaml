apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: telescopes.observatory.example.com
spec:
  group: observatory.example.com
  scope: Namespaced
  names: {kind: Telescope, plural: telescopes, shortNames: [tel], categories: [observatory]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.mount
      schema:
        openAPIV3Schema:
          type: object
          description: A Telescope is an instrument that observations can be scheduled on.
          required: [spec]
          properties:
            spec:
              type: object
              description: How the telescope is built and run.
              required: [apertureMillimetres]
              x-kubernetes-validations:
                - rule: "!has(self.focalLengthMillimetres) || self.focalLengthMillimetres > self.apertureMillimetres"
                  message: the focal length must exceed the aperture
              properties:
                apertureMillimetres:
                  type: integer
                  format: int32
                  minimum: 50
                  maximum: 40000
                  description: The diameter of the main mirror or lens.
                focalLengthMillimetres:
                  type: integer
                  format: int32
                  description: The distance from the main mirror or lens to its focus.
                mount:
                  type: string
                  enum: [AltAzimuth, Equatorial]
                  default: Equatorial
                  description: How the telescope turns to follow the sky.
                filters:
                  type: array
                  description: The filters in the wheel.
                  maxItems: 12
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        type: string
                        maxLength: 32
                        pattern: ^[a-z][a-z0-9-]*$
                        description: What observations call this filter.
                      centreNanometres:
                        type: number
                        description: The middle of the band that it passes.
                maxCloudCover:
                  x-kubernetes-int-or-string: true
                  description: Close the dome above this cover, in eighths of the sky or as a percentage such as 40%.
                driverConfig:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Settings that are passed to the mount's driver unchanged.
            status:
              type: object
              description: What the telescope is doing.
              properties:
                phase:
                  type: string
                  enum: [Parked, Slewing, Tracking]
                  description: The state of the mount.
                lastCalibrated:
                  type: string
                  format: date-time
                  description: When the pointing model was last measured.
    - name: v1beta1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: Use observatory.example.com/v1, which measures in millimetres.
      schema:
        openAPIV3Schema:
          type: object
          description: A Telescope is an instrument that observations can be scheduled on.
          properties:
            spec:
              type: object
              description: How the telescope is built.
              properties:
                apertureInches:
                  type: number
                  description: The diameter of the main mirror or lens.
