apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-leaderworkerset
  labels:
    app.kubernetes.io/part-of: tidegate
rules:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets/status, leaderworkersets/finalizers]
    verbs: [update]
  # For volumeClaimTemplates.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, patch, delete]
  # To see, and in an adoption to delete, those of LeaderWorkerSet's own operator.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tidegate-leaderworkerset
  labels:
    app.kubernetes.io/part-of: tidegate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegate-leaderworkerset
subjects:
  - kind: ServiceAccount
    name: tidegate-controller
    namespace: tidegate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-leaderworkerset-view
  labels:
    app.kubernetes.io/part-of: tidegate
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
