"""ClusterTopologyBinding, and the constraints that name its levels."""

from typing import Annotated, ClassVar

import msgspec

from controller.api.conditions import Conditions, ObservedGeneration
from controller.api.schema import Crd, Rule, doc
from controller.kube.objects import Model, ObjectMeta, Resource

KAI_SCHEDULER = "kai-scheduler"
MOST_LEVELS = 16  # KAI's limit
_DOMAIN = doc(pattern="^[a-z][a-z0-9-]*$", maxLength=63)
_LABEL_KEY = "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"


class Pack(Model, frozen=True):
    """In how narrow a domain the pods of each replica go."""

    RULES: ClassVar = [
        Rule("has(self.required) || has(self.preferred)", "give required, preferred or both")
    ]

    required: Annotated[str, _DOMAIN, doc("Nothing is placed unless it fits in one of these.")] = ""
    preferred: Annotated[
        str, _DOMAIN, doc("A level to try first. Wider ones follow, up to `required`.")
    ] = ""


class TopologyConstraint(Model, frozen=True):
    """Keeps the pods of each replica together. It can't be changed after creation."""

    RULES: ClassVar = [
        Rule("has(self.pack) != has(self.packDomain)", "give pack, and leave packDomain out")
    ]

    topology_name: Annotated[
        str, doc("The ClusterTopologyBinding. A child may inherit it.", maxLength=253)
    ] = ""
    pack: Pack | None = None
    pack_domain: Annotated[str, _DOMAIN, doc("The earlier name of `pack.required`.")] = ""

    @property
    def levels(self) -> Pack:
        return self.pack or Pack(self.pack_domain)


class Level(Model, frozen=True):
    """One kind of domain."""

    domain: Annotated[str, _DOMAIN, doc("What constraints call it, such as zone, rack or host.")]
    key: Annotated[str, doc("The node label that names each.", pattern=_LABEL_KEY, maxLength=63)]


class SchedulerBinding(Model, frozen=True):
    """A scheduler's own topology object, which Tidegate then compares and doesn't write."""

    scheduler_name: Annotated[str, doc("The scheduler.", maxLength=253)]
    topology_reference: Annotated[str, doc("The object's name.", maxLength=253)]


class BindingSpec(Model, frozen=True):
    """The levels of the cluster's network."""

    RULES: ClassVar = [
        Rule(
            f"self.levels.all(a, self.levels.filter(b, b.{name} == a.{name}).size() == 1)",
            f"no two levels may have the same {name}",
        )
        for name in ("domain", "key")
    ]

    levels: Annotated[tuple[Level, ...], doc("Widest first.", minItems=1, maxItems=MOST_LEVELS)]
    scheduler_topology_bindings: Annotated[
        tuple[SchedulerBinding, ...],
        doc("At most one for each scheduler.", keyed_by="schedulerName", maxItems=MOST_LEVELS),
    ] = ()


class SchedulerStatus(Model, frozen=True):
    """How a scheduler's topology object compares."""

    scheduler_name: Annotated[str, doc("The scheduler.")]
    topology_reference: Annotated[str, doc("The object's name.")]
    in_sync: Annotated[bool, doc("Whether it has the same levels.")]
    scheduler_backend_topology_observed_generation: Annotated[
        int, doc("The generation of it that was compared.")
    ] = 0
    message: Annotated[str, doc("What differs.")] = ""


class BindingStatus(Model, frozen=True):
    """Whether the schedulers agree."""

    observed_generation: ObservedGeneration = -1
    conditions: Conditions = ()
    scheduler_topology_statuses: Annotated[
        tuple[SchedulerStatus, ...], doc("One for each scheduler that has such an object.")
    ] = ()


class TopologyBinding(Model, frozen=True):
    """Names the node labels that say where a node is, for topology constraints to use."""

    metadata: ObjectMeta
    spec: BindingSpec
    status: BindingStatus = BindingStatus()

    def reference_for(self, scheduler: str) -> str:
        """Empty if the scheduler's topology object is ours to write."""
        own = (x for x in self.spec.scheduler_topology_bindings if x.scheduler_name == scheduler)
        return next((each.topology_reference for each in own), "")


TOPOLOGY_BINDING = Resource(
    "grove.io/v1alpha1",
    "ClusterTopologyBinding",
    "clustertopologybindings",
    msgspec.json.Decoder(TopologyBinding).decode,
    namespaced=False,
)
CRD = Crd(TOPOLOGY_BINDING, TopologyBinding, "ct")


class _KaiLevel(Model, frozen=True):
    node_label: str = ""


class _KaiLevels(Model, frozen=True):
    levels: tuple[_KaiLevel, ...] = ()


class KaiTopology(Model, frozen=True):
    metadata: ObjectMeta
    spec: _KaiLevels = _KaiLevels()


KAI_TOPOLOGY = Resource(
    "kai.scheduler/v1alpha1",
    "Topology",
    "topologies",
    msgspec.json.Decoder(KaiTopology).decode,
    namespaced=False,
)
