# An account for `insula syncer` on the real cluster, with all the rights that it needs there.
apiVersion: v1
kind: Namespace
metadata: {name: insula-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: syncer, namespace: insula-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: insula-syncer}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: insula-syncer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: insula-syncer}
subjects: [{kind: ServiceAccount, name: syncer, namespace: insula-system}]
