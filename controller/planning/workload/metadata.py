"""Labels and annotations of a set's children, and the patch that makes live ones match."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from controller.api import labels
from controller.kube.objects import Json, ObjectMeta
from controller.planning.workload.layout import PlannedUnit
from controller.planning.workload.observed import Member

Values = dict[str, str | None]  # None: the key must be absent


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
        labels.GANG: unit.gang,
        labels.BASE_GANG: base_gang if unit.gang != base_gang else None,
        labels.GROUP: unit.component.view.object_name,
        labels.GROUP_REPLICA: str(unit.index),
        labels.SURGE: surge_label(unit),
    }


def surge_label(unit: PlannedUnit) -> str | None:
    return "true" if unit.surge else None


def rank_in_group(unit: PlannedUnit, member: Member, pod_index: int) -> int:
    """Counts through the members in `cliqueNames` order."""
    earlier = unit.view.members[: unit.view.members.index(member)]
    return sum(len(each.indices) for each in earlier) + pod_index


def selector(set_name: str, key: str = "", value: str = "") -> str:
    terms = [labels.MANAGED_SELECTOR, f"{labels.PART_OF}={set_name}"]
    return ",".join([*terms, f"{key}={value}"] if key else terms)
