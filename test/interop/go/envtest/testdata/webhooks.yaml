apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: timers}
webhooks:
- name: mutate.envtest.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: system, name: webhook-service, path: /mutate-envtest-example-com-v1-timer}
  rules:
  - {apiGroups: [envtest.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [timers]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: timers}
webhooks:
- name: validate.envtest.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: system, name: webhook-service, path: /validate-envtest-example-com-v1-timer}
  rules:
  - {apiGroups: [envtest.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [timers]}
