"""A template's topology constraints, in the node labels of the binding that they name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from controller.api.conditions import INVALID_SPEC, Finding
from controller.api.core.demand import Scope
from controller.api.grove.fixed_fields import Part, parts
from controller.api.grove.template import CliqueTemplate, Template
from controller.api.grove.topology import Pack, TopologyBinding
from controller.planning.diagnosis import Cause
from controller.planning.placement.bindings import topology_name

LEVELS_UNAVAILABLE = "TopologyLevelsUnavailable"
NO_BINDING = "ClusterTopologyNotFound"
NO_LEVEL = "ClusterTopologyLevelsUnavailable"

Bindings = Mapping[str, TopologyBinding]


class Packing(NamedTuple):
    required: str  # a node label, or empty
    preferred: tuple[str, ...]  # the same, from the narrowest to the last before `required`
    domain: str  # the name of the required level

    def scope(self, name: str, *, of_one_unit: bool) -> Scope:
        last = (self.required,) if self.required else ()
        return Scope(
            name, (*((key, *last) for key in self.preferred), last), self.domain, of_one_unit
        )


@dataclass(frozen=True, slots=True)
class Topology:
    reference: str = ""  # the name by which KAI knows it
    # By the name of a group or a clique. The set's own is under the empty name.
    packings: Mapping[str, Packing] = field(default_factory=dict)
    problem: Cause | None = None  # with one, nothing may be placed

    def scopes(self, replica: str, group: str, group_replica: object, clique: str) -> list[Scope]:
        """Of one pod, outermost first. `replica` names its set replica in the whole cluster."""
        unit = f"{replica}/{group}/{group_replica}" if group else replica
        places = {"": replica, group: unit, clique: f"{unit}/{clique}"}
        return [
            self.packings[part].scope(name, of_one_unit=bool(part and group))
            for part, name in places.items()
            if part in self.packings
        ]

    @property
    def finding(self) -> Finding | None:
        if self.problem is None:
            found = Finding(LEVELS_UNAVAILABLE, False, "AllClusterTopologyLevelsAvailable")
            return found if self.packings else None
        reason, message = self.problem[:2]
        return Finding(LEVELS_UNAVAILABLE, reason == NO_LEVEL or None, reason, message)


NO_TOPOLOGY = Topology()


def resolve(template: Template, bindings: Bindings | None) -> Topology:
    """With `bindings` of None they are not known, and the constraints are left out."""
    if bindings is None or not (name := template.topology_name):
        return NO_TOPOLOGY
    held = "; new pods are held until it "
    if (binding := bindings.get(name)) is None:
        missing = f"there is no ClusterTopologyBinding {name}{held}exists"
        return Topology(problem=Cause(NO_BINDING, missing))
    depth = {level.domain: position for position, level in enumerate(binding.spec.levels)}
    packings = {}
    for path, part in parts(template):
        if (pack := _pack_of(part)) is None:
            continue
        if unknown := [x for x in (pack.required, pack.preferred) if x and x not in depth]:
            lacks = f"the ClusterTopologyBinding {name} has no level {unknown[0]}{held}has"
            return Topology(problem=Cause(NO_LEVEL, f"{path}.topologyConstraint: {lacks}"))
        if wider := next(_wider_than_parents(pack, part, template, depth), ""):
            return Topology(problem=Cause(INVALID_SPEC, f"{path}.topologyConstraint.pack.{wider}"))
        keys, widest = [level.key for level in binding.spec.levels], depth.get(pack.required, -1)
        packings["" if isinstance(part, Template) else part.name] = Packing(
            keys[widest] if pack.required else "",
            tuple(keys[widest + 1 : depth.get(pack.preferred, -1) + 1][::-1]),
            pack.required,
        )
    return Topology(topology_name(binding), packings)


def _pack_of(part: Part | None) -> Pack | None:
    return part.topology_constraint.levels if part and part.topology_constraint else None


def _wider_than_parents(
    pack: Pack, part: Part, template: Template, depth: Mapping[str, int]
) -> Iterator[str]:
    group = template.group_of(part.name) if isinstance(part, CliqueTemplate) else None
    for parent in filter(None, (_pack_of(template), _pack_of(group))):
        for name in ("required", "preferred"):
            own, theirs = getattr(pack, name), getattr(parent, name)
            if own and depth[own] < depth.get(theirs, -1):
                yield f"{name}: {own} is wider than its parent's {theirs}"
