"""The built-in kinds that the controller watches, cut down to the fields that it reads."""

import msgspec

from controller.api.core.demand import Demand, Quantity
from controller.kube.objects import Bare, Model, ObjectMeta, Resource

# Karpenter's taint since v1 and before it, and cluster-autoscaler's once it has decided.
_REMOVAL = ("karpenter.sh/disrupted", "karpenter.sh/disruption", "ToBeDeletedByClusterAutoscaler")
_LOSS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")


class Taint(Model, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(Model, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Model, frozen=True):
    allocatable: dict[str, Quantity] = {}


class Node(Model, frozen=True):
    metadata: ObjectMeta
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def draining(self) -> bool:
        """A refused eviction leaves no trace, so a drain shows only in how its node is marked."""
        return self.spec.unschedulable or any(each.key in _REMOVAL for each in self.spec.taints)

    @property
    def lost(self) -> bool:
        return any(each.key in _LOSS for each in self.spec.taints)


class PriorityClass(Model, frozen=True):
    metadata: ObjectMeta
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class ServiceSpec(Model, frozen=True):
    external_name: str = ""


class Service(Bare, frozen=True):
    spec: ServiceSpec = ServiceSpec()


class ControllerRevision(Model, frozen=True):
    metadata: ObjectMeta
    revision: int = 0
    encoded: bytes = b""  # `data` stays JSON: history is kept long and seldom read


class _WireRevision(Model, frozen=True):
    metadata: ObjectMeta
    revision: int = 0
    data: msgspec.Raw = msgspec.Raw()


def _decode_revision(raw: bytes | msgspec.Raw) -> ControllerRevision:
    wire = msgspec.json.decode(raw, type=_WireRevision)
    return ControllerRevision(wire.metadata, wire.revision, bytes(wire.data))


_decode_bare = msgspec.json.Decoder(Bare).decode

NODE = Resource("v1", "Node", "nodes", msgspec.json.Decoder(Node).decode, namespaced=False)
PRIORITY_CLASS = Resource(
    "scheduling.k8s.io/v1",
    "PriorityClass",
    "priorityclasses",
    msgspec.json.Decoder(PriorityClass).decode,
    namespaced=False,
)
CONTROLLER_REVISION = Resource(
    "apps/v1", "ControllerRevision", "controllerrevisions", _decode_revision
)
SERVICE = Resource("v1", "Service", "services", msgspec.json.Decoder(Service).decode)
AUTOSCALER = Resource(
    "autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", _decode_bare
)


def with_priority(demand: Demand, chosen: PriorityClass | None) -> Demand:
    """What admission makes of a pod that names this class."""
    if chosen is None:
        return demand
    return demand._replace(priority=chosen.value, preempts=chosen.preemption_policy != "Never")


CUSTOM_RESOURCE_DEFINITION = Resource(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    msgspec.json.Decoder(Bare).decode,
    namespaced=False,
)
