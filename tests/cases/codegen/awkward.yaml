# Names and values on which code generators stumble. kube-apiserver accepts all of them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: looms.weaving.example.com
spec:
  group: weaving.example.com
  scope: Namespaced
  names: {kind: Loom, plural: looms}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            list: {type: object, properties: {a: {type: string}}}
            spec:
              type: object
              description: 'Ends a comment */ and a docstring """ and has a \N backslash \'
              properties:
                threadCount: {type: integer}
                thread_count: {type: integer}
                ThreadCount: {type: string}
                "*": {type: string}
                größe: {type: integer}
                3d: {type: boolean}
                class: {type: string}
                from: {type: string}
                additionalProperties: {type: string}
                d: {type: string}
                cls: {type: string}
                cast: {type: string}
                fieldDict: {type: string}
                str: {type: string}
                int: {type: string}
                float: {type: string}
                ends: {type: integer, minimum: 1}
                slack: {type: number, maximum: 1}
                suffixValidateRegularExpression: {type: string}
                draft:
                  type: object
                  required: [rowItem]
                  properties:
                    row: {type: array, items: {type: object, properties: {shaft: {type: integer}}}}
                    rowItem: {type: string}
                toMap: {type: string}
                varFrom: {type: string}
                hasWarp: {type: boolean}
                setTension: {type: boolean}
                picksOk: {type: boolean}
                lifts: {type: object, additionalProperties: {type: array, items: {type: string, enum: [Up, Down]}}}
                maker: {type: string, description: "Has \0 and \uFEFF, which compilers refuse"}
                picks: {type: integer}
                tension: {type: number}
                mode: {type: string, enum: [Plain, plain, Twill]}
                operator: {type: string, enum: ["=", "!=", ""]}
                shafts: {type: integer, enum: [-1, 2, 4]}
                website: {type: string, format: uri}
                secret: {type: string, format: password}
                card: {type: string, format: byte}
                since: {type: string, format: date-time}
                suffix: {type: string, pattern: 'ed$'}
                either: {type: string, pattern: '^a|b$'}
                word: {type: string, pattern: '(?i)^\pL+\z'}
                width: {x-kubernetes-int-or-string: true, pattern: '^[0-9]+cm$'}
                widths: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                grid: {type: array, items: {type: array, items: {type: object, properties: {up: {type: boolean}}}}}
                yarns: {type: object, additionalProperties: {type: object, properties: {ply: {type: integer}}}}
                dyes:
                  type: object
                  additionalProperties: {type: object, description: By batch., additionalProperties: {type: string}}
                extras:
                  type: array
                  items: {type: object, minProperties: 1, x-kubernetes-preserve-unknown-fields: true}
                warp: {type: object, properties: {style: {type: string, enum: [Tight, Loose]}}}
                warpStyle: {type: object, properties: {name: {type: string}}}
                weft:
                  type: object
                  properties:
                    style: {type: string, enum: [Tight, Loose]}
                    notes: {type: object, additionalProperties: {type: string}}
                weftStyle: {type: string, enum: [Even, Odd]}
                weftNotes: {type: object, properties: {name: {type: string}}}
                spare: {type: object, nullable: true, properties: {name: {type: string}}}
                reed:
                  type: object
                  required: [dents]
                  default: {dents: 10}
                  properties: {dents: {type: integer, default: 12}}
            status:
              type: object
              properties: {woven: {type: integer}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loomstatuses.weaving.example.com
spec:
  group: weaving.example.com
  scope: Namespaced
  names: {kind: LoomStatus, plural: loomstatuses}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {idle: {type: boolean}}}
