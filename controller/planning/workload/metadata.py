"""Labels and annotations of a set's children, and the patch that makes live ones match."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from controller.api import labels
from controller.kube.objects import Json, ObjectMeta
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.observed import Member

Values = dict[str, str | None]  # None: the key must be absent
_RECOMMENDED = (labels.NAME, labels.COMPONENT, labels.PART_OF, labels.MANAGED_BY)


class Copied(msgspec.Struct, frozen=True):
    """The user's keys. They are taken off a child again when the user removes them."""

    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}

    def under(
        self, more_labels: Mapping[str, str], more_annotations: Mapping[str, str]
    ) -> "Copied":
        if not more_labels and not more_annotations:
            return self
        return Copied({**self.labels, **more_labels}, {**self.annotations, **more_annotations})


@dataclass(slots=True)
class Wanted:
    labels: Values
    annotations: Values = field(default_factory=dict)

    def with_copied(self, copied: Copied) -> "Wanted":
        """Our own keys win."""
        if not copied.labels and not copied.annotations:
            return self
        keys = [f"l:{key}" for key in copied.labels if key not in self.labels]
        keys += [f"a:{key}" for key in copied.annotations if key not in self.annotations]
        record = {labels.COPIED_KEYS: ",".join(sorted(keys)) or None}
        return Wanted(
            {**copied.labels, **self.labels}, {**copied.annotations, **self.annotations, **record}
        )

    def for_create(self) -> Json:
        return {
            "labels": {key: value for key, value in self.labels.items() if value is not None},
            "annotations": {
                key: value for key, value in self.annotations.items() if value is not None
            },
        }

    def changes(self, live: ObjectMeta) -> dict[str, Values]:
        """A merge patch of the metadata. Empty if there is nothing to do."""
        wanted = {"labels": self.labels, "annotations": self.annotations}
        record = live.annotations.get(labels.COPIED_KEYS)
        if record and record != self.annotations.get(labels.COPIED_KEYS):
            keys = record.split(",")
            wanted = {
                name: dict.fromkeys(key[2:] for key in keys if key[:1] == name[0]) | values
                for name, values in wanted.items()
            }
            wanted["annotations"].setdefault(labels.COPIED_KEYS, None)
        changes = {}
        for name, present in (("labels", live.labels), ("annotations", live.annotations)):
            if differing := {
                key: value for key, value in wanted[name].items() if present.get(key) != value
            }:
                changes[name] = differing
        return changes


def inherited(owner: ObjectMeta) -> Copied:
    """What a KFService passes down to every child of the set."""
    return _decode_inherited(owner.annotations.get(labels.INHERITED, "{}"))


@lru_cache(maxsize=1024)
def _decode_inherited(text: str) -> Copied:
    try:
        return msgspec.json.decode(text, type=Copied)
    except msgspec.DecodeError:
        return Copied()


def common_labels(
    owner: ObjectMeta, component: str, name: str | None, replica: int | None
) -> Values:
    return {
        labels.MANAGED_BY: labels.MANAGER,
        labels.PART_OF: owner.name,
        labels.COMPONENT: component,
        labels.NAME: name,
        labels.SET_REPLICA: None if replica is None else str(replica),
    }


def clique_labels(
    owner: ObjectMeta, replica: int, base_gang: str, clique: str, unit: PlannedUnit | None
) -> Values:
    """For a PodClique and its pods. `unit` is the group replica, if it is a member of one."""
    if unit is None:
        return common_labels(owner, "pcs-podclique", clique, replica) | {labels.GANG: base_gang}
    return common_labels(owner, "pcsg-podclique", clique, replica) | {
        **_gang_labels(unit, base_gang),
        labels.GROUP: unit.component.view.object_name,
        labels.GROUP_REPLICA: str(unit.index),
        labels.SURGE: surge_label(unit),
    }


def _gang_labels(unit: PlannedUnit, base_gang: str) -> Values:
    return {labels.GANG: unit.gang, labels.BASE_GANG: base_gang if unit.gang != base_gang else None}


def surge_label(unit: PlannedUnit) -> str | None:
    return "true" if unit.surge else None


def rank_in_group(unit: PlannedUnit, member: Member, pod_index: int) -> int:
    """Counts through the members in `cliqueNames` order."""
    earlier = unit.view.members[: unit.view.members.index(member)]
    return sum(len(each.indices) for each in earlier) + pod_index


def selector(set_name: str, key: str = "", value: str = "") -> str:
    terms = [labels.MANAGED_SELECTOR, f"{labels.PART_OF}={set_name}"]
    return ",".join([*terms, f"{key}={value}"] if key else terms)


def own_labels(slot: PodSlot, layout: Layout, owner: ObjectMeta) -> Values:
    """Those that we give a new pod."""
    unit, member = slot.unit, slot.member
    assert unit.revision is not None
    component, replica = unit.component.view, layout.plan.view.index
    grouped = unit if component.group else None
    keys = clique_labels(owner, replica, layout.name, member.clique, grouped) | {
        labels.CLIQUE: member.clique,
        labels.POD_INDEX: str(slot.index),
        labels.TEMPLATE_HASH: unit.revision.clique_hashes[member.template.name],
        labels.REVISION: unit.revision.hash,
        labels.UNIT_HASH: unit.revision.unit_hash(component.clique_names),
        **changing_labels(slot),
    }
    if in_group := slot.group_member:
        # Its user's Services and policies may select on these.
        written = unit.revision.data.cliques[member.template.name].labels
        keys |= {key: value for key, value in written.items() if key in _RECOMMENDED}
        keys |= in_group.labels(owner.namespace)
    return keys


def pod_labels(slot: PodSlot, layout: Layout, owner: ObjectMeta) -> dict[str, str]:
    """All that a new pod will have."""
    assert slot.unit.revision is not None
    written = theirs(slot.unit.revision.data.cliques[slot.member.template.name].labels)
    ours = {key: value for key, value in own_labels(slot, layout, owner).items() if value}
    return inherited(owner).labels | written | ours


def changing_labels(slot: PodSlot) -> Values:
    """The labels that can change while a pod runs."""
    unit = slot.unit
    rank = str(rank_in_group(unit, slot.member, slot.index)) if unit.component.view.group else None
    keys = {
        labels.SURGE: surge_label(unit),
        labels.GROUP_POD_INDEX: rank,
        labels.IN_DNS: "true",
        labels.PROTECTED: "true" if slot.protected else None,
        labels.REPRESENTATIVE: "true" if slot.representative else None,
    }
    if rank and unit.component.view.order:  # a kept surge replica may have joined the base gang
        keys |= _gang_labels(unit, unit.base_gang)
    return keys


def theirs(values: dict[str, str]) -> dict[str, str]:
    """A template can't set the keys that we read back as state."""
    return {key: value for key, value in values.items() if key not in labels.POD_STATE}
