apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-inferenceservice
  labels:
    app.kubernetes.io/part-of: tidegate
rules:
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices, servingruntimes, clusterservingruntimes]
    verbs: [get, list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices/status, inferenceservices/finalizers]
    verbs: [update]
  # One for each component.
  - apiGroups: [serving.kubeflow.org]
    resources: [kfservices]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tidegate-inferenceservice
  labels:
    app.kubernetes.io/part-of: tidegate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegate-inferenceservice
subjects:
  - kind: ServiceAccount
    name: tidegate-controller
    namespace: tidegate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-inferenceservice-view
  labels:
    app.kubernetes.io/part-of: tidegate
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices, servingruntimes, clusterservingruntimes]
    verbs: [get, list, watch]
