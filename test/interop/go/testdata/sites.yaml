apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.operator.example.com}
spec:
  group: operator.example.com
  scope: Namespaced
  names: {plural: sites, kind: Site}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [greeting]
            properties:
              greeting: {type: string}
              replicas: {type: integer, default: 2}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              servedBy: {type: string}
