# Joins the built-in view, edit and admin roles, so that their holders can run `tidegate status`.
# Writing a workload amounts to creating pods, so that right is left for an administrator to grant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [serving.kubeflow.org]
    resources: [kfservices]
    verbs: [get, list, watch]
  - apiGroups: [grove.io]
    resources: [podcliquesets, podcliques, podcliquescalinggroups, clustertopologybindings]
    verbs: [get, list, watch]
  - apiGroups: [scheduler.grove.io]
    resources: [podgangs]
    verbs: [get, list, watch]
