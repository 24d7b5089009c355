apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidegate-router
  namespace: tidegate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-router
rules:
  - apiGroups: [serving.kubeflow.org]
    resources: [kfservices]
    verbs: [list, watch]
  - apiGroups: [grove.io]
    resources: [podcliquesets, podcliques, podcliquescalinggroups]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tidegate-router
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegate-router
subjects:
  - kind: ServiceAccount
    name: tidegate-router
    namespace: tidegate-system
