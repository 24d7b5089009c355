"""Every label, annotation and gate key that Tidegate reads or writes. These are public names."""

import re

MANAGED_BY = "app.kubernetes.io/managed-by"
PART_OF = "app.kubernetes.io/part-of"
NAME = "app.kubernetes.io/name"
COMPONENT = "app.kubernetes.io/component"
MANAGER = "tidegate"
MANAGED_SELECTOR = f"{MANAGED_BY}={MANAGER}"

# Grove's labels.
SET_REPLICA = "grove.io/podcliqueset-replica-index"
GANG = "grove.io/podgang"
BASE_GANG = "grove.io/base-podgang"
GROUP = "grove.io/podcliquescalinggroup"
GROUP_REPLICA = "grove.io/podcliquescalinggroup-replica-index"
GROUP_POD_INDEX = "grove.io/podcliquescalinggroup-pod-index"
CLIQUE = "grove.io/podclique"
POD_INDEX = "grove.io/podclique-pod-index"
TEMPLATE_HASH = "grove.io/pod-template-hash"
SCHEDULER_NAME = "grove.io/scheduler-name"
MNNVL_GROUP = "grove.io/mnnvl-group"
GATE = "grove.io/podgang-pending-creation"

# KServe's labels.
INFERENCE_SERVICE = "serving.kserve.io/inferenceservice"
INFERENCE_COMPONENT = "component"

# Our labels.
KFSERVICE = "serving.kubeflow.org/kfservice"
REPRESENTATIVE = "tidegate.io/representative"  # on one pod of each set replica, for an HPA
SURGE = "tidegate.io/surge"
REVISION = "tidegate.io/revision"  # the set's revision when the pod was made
UNIT_HASH = "tidegate.io/unit-hash"  # the part of that revision that concerns the pod's component
IN_DNS = "tidegate.io/in-dns"  # "true" until the pod terminates; its headless Service selects on it
PEER_OF = "revision.tidegate.io/"  # + a revision, whose Service selects on it: the set replica
PROTECTED = "tidegate.io/protected"  # on the pods that our PodDisruptionBudget selects

# Annotations with which people steer a workload.
PAUSED = "tidegate.io/paused"
ABORT = "tidegate.io/abort"
RETRY = "tidegate.io/retry"
PROMOTE = "tidegate.io/promote"
ADOPT = "tidegate.io/adopt"  # "true": take over the pods that another operator made
STEERING = frozenset({PAUSED, ABORT, RETRY, PROMOTE, ADOPT})

# Annotations with which a KFService directs its PodCliqueSets.
INHERITED = "tidegate.io/inherited"  # JSON {"labels": {}, "annotations": {}} for every child
VACANT_REPLICAS = "tidegate.io/vacant-replicas"  # "1,4": set replica indices to skip
VACANT_PODS = "tidegate.io/vacant-pods"  # "1,4": pod indices of standalone cliques to skip
HOLD_EVICTIONS = "tidegate.io/hold-evictions"  # "true": the KFService moves replicas for a drain
DRAIN_TIMEOUT = "tidegate.io/drain-timeout"  # its spec.routing.drainTimeout
SERVE = "tidegate.io/serve"  # JSON {"clique", "port", "gang"}: where a revision takes requests

# On the pod templates of a LeaderWorkerSet's set, and so on its pods. JSON of an `Identity`.
LEADER_WORKER_SET = "tidegate.io/leaderworkerset"

# On the CRD of an optional kind, "true". It stands in for MANAGED_BY, which Helm overwrites.
SERVED = "tidegate.io/served"

# Annotations with which an InferenceService directs its KFServices.
ENTRY = "tidegate.io/entry"  # "true": it also answers to the InferenceService's name
SOURCE = "tidegate.io/source"  # JSON: the component that spec.default was made from, for `undo`

# Annotations on pods.
DRAINING = "tidegate.io/draining"  # since when; routers send no new request to the pod
MAY_START = "tidegate.io/may-start"  # "true" once the pod's `startsAfter` parents are ready
STAND_IN_FOR = "tidegate.io/stand-in-for"  # the unproven hash that this old pod was made despite
EPOCH = "tidegate.io/epoch"  # shared by a set replica's pods until all of them are gone
ATTEMPT = "tidegate.io/attempt"  # the same, for a group replica
RELEASED_AT = "tidegate.io/released-at"  # when our gate was lifted
OTHER_GATE = "tidegate.io/other-gate"  # GATE_PRESENT, then when another controller's was seen gone
GATE_PRESENT = "present"
AVOIDS = "tidegate.io/avoids"  # draining nodes that the pod would tolerate, and is kept off
PREFERS = "tidegate.io/prefers"  # the node that its predecessor left
PINNED = "tidegate.io/pinned"  # the domains, and perhaps the node, to which the fit has tied it
EARLIER_CRASH = "tidegate.io/earlier-crash"  # JSON: the crash for which its group was restarted
IN_DNS_SINCE = "tidegate.io/in-dns-since"  # when IN_DNS was put on a pod that lacked it

# On the pods of a revision that a gateway reaches directly.
ENDPOINT_OF = "tidegate.io/endpoint-of"  # label: the revision whose Service selects the pod
EXPOSED = "tidegate.io/exposed"  # annotation: "true" while it may be an endpoint, then until when

# Annotations on other children.
COPIED_KEYS = "tidegate.io/copied-keys"  # which of the user's keys we wrote, so we can remove them
SPEC_HASH = "tidegate.io/spec-hash"
TEMPLATE_REPLICAS = "tidegate.io/template-replicas"  # the template's count when last passed down
BASE_REPLICAS = "tidegate.io/base-replicas"  # how many of a group's replicas the base gang holds
INDICES = "tidegate.io/indices"  # "3,0-1": its units' indices by position, once a surge was kept
RETIRED = "tidegate.io/retired"  # "2": the indices of the units that the latest kept ones replace
LEFT_NODES = "tidegate.io/left-nodes"  # where a LeaderWorkerSet's last replaced pods ran, by index
PLACED = "tidegate.io/placed"  # the epoch and attempts in which a gang was seen placed whole
ROSTER = "tidegate.io/roster"  # JSON: a PodClique's pods whose failure restarts their replica
UPDATE = "tidegate.io/update"  # the component's part in the set's update, for its status

# Keys that the controller reads back from pods, which a template therefore can't set.
POD_STATE = frozenset(
    {SURGE, DRAINING, MAY_START, STAND_IN_FOR, ATTEMPT, RELEASED_AT, COPIED_KEYS, GROUP, BASE_GANG}
    | {ENDPOINT_OF, EXPOSED, OTHER_GATE, REPRESENTATIVE, IN_DNS, IN_DNS_SINCE}
    | {PROTECTED, AVOIDS, PREFERS, PINNED, EARLIER_CRASH}
)

STARTUP_WAITER = "tidegate-wait"  # name of the init container that waits for MAY_START

# Tools track what they own by these keys, and would prune or adopt children that had them.
_NOT_FOR_CHILDREN = re.compile(
    r"(.+\.)?(tidegate\.io|grove\.io|kubectl\.kubernetes\.io|applyset\.kubernetes\.io"
    r"|helm\.sh|fluxcd\.io|argocd\.argoproj\.io)/.*"
    r"|app\.kubernetes\.io/(managed-by|part-of|name|component|instance)"
    r"|kubernetes\.io/change-cause"
)


def passes_to_children(key: str) -> bool:
    return _NOT_FOR_CHILDREN.fullmatch(key) is None
