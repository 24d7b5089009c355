apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidegate-controller
  namespace: tidegate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-controller
rules:
  # What users write. The controller never changes a KFService's spec, and makes one PodCliqueSet
  # for each of its revisions.
  - apiGroups: [serving.kubeflow.org]
    resources: [kfservices]
    verbs: [get, list, watch]
  - apiGroups: [grove.io]
    resources: [podcliquesets]
    verbs: [get, list, watch, create, patch, delete]

  # Their children.
  - apiGroups: [grove.io]
    resources: [podcliques, podcliquescalinggroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [scheduler.grove.io]
    resources: [podgangs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  # Ours hold evictions under `onNodeDrain: Surge`. Others' are only read.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  # The API server refuses to patch some ControllerRevisions that an earlier version stored.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, watch, create, update, patch, delete]

  # Status. Tidegate sets no finalizer, but blockOwnerDeletion in an owner reference needs the
  # right to on clusters that enforce it.
  - apiGroups: [serving.kubeflow.org]
    resources: [kfservices/status, kfservices/finalizers]
    verbs: [update]
  - apiGroups: [grove.io]
    resources:
      - podcliquesets/status
      - podcliquesets/finalizers
      - podcliques/status
      - podcliques/finalizers
      - podcliquescalinggroups/status
      - podcliquescalinggroups/finalizers
    verbs: [update]
  - apiGroups: [scheduler.grove.io]
    resources: [podgangs/status, podgangs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]

  # Why a pod does not start: a volume or sandbox error shows only in its Events.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]

  # Whether a gang fits.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]

  # Topology, and devices that pods share.
  - apiGroups: [grove.io]
    resources: [clustertopologybindings]
    verbs: [list, watch]
  - apiGroups: [grove.io]
    resources: [clustertopologybindings/status, clustertopologybindings/finalizers]
    verbs: [update]
  - apiGroups: [kai.scheduler]
    resources: [topologies]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [resource.nvidia.com]
    resources: [computedomains]
    verbs: [get, list, watch, create, patch, delete]

  # Which of a ServiceAccount's Secrets hold storage credentials. By name only: no list or watch.
  - apiGroups: [""]
    resources: [serviceaccounts, secrets]
    verbs: [get]

  # Whether the pods of a new revision can share the claim that holds its model.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]

  # Whether an optional kind is Tidegate's to serve.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [leaderworkersets.leaderworkerset.x-k8s.io, inferenceservices.serving.kserve.io]
    verbs: [list, watch]

  # Gang schedulers and Gateway API, where they are installed.
  - apiGroups: [scheduling.run.ai, scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, referencegrants]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tidegate-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegate-controller
subjects:
  - kind: ServiceAccount
    name: tidegate-controller
    namespace: tidegate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-controller
  namespace: tidegate-system
rules:
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  # The runtime catalog.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidegate-controller
  namespace: tidegate-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidegate-controller
subjects:
  - kind: ServiceAccount
    name: tidegate-controller
    namespace: tidegate-system
