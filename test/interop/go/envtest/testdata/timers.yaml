apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: timers.envtest.example.com}
spec:
  group: envtest.example.com
  scope: Namespaced
  names: {plural: timers, kind: Timer}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {seconds: {type: integer}}}
          status: {type: object, properties: {armed: {type: boolean}}}
  - name: v2
    served: true
    storage: false
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {minutes: {type: integer}}}
          status: {type: object, properties: {armed: {type: boolean}}}
