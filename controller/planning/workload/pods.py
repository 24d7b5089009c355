"""The pods of a set: what a new one looks like, and what to patch on one that runs."""

import math
from collections.abc import Container
from dataclasses import dataclass

from controller.api import labels
from controller.kube.objects import Json, ObjectMeta
from controller.planning.workload.gang_scheduler import GangScheduler, Grouping
from controller.planning.workload.layout import Layout, PodSlot, slot_name
from controller.planning.workload.metadata import (
    Copied,
    Values,
    Wanted,
    clique_labels,
    inherited,
    rank_in_group,
    surge_label,
)
from controller.planning.workload.startup import StartupOrder
from controller.planning.workload.waiter import Waiter

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_RECOMMENDED = (labels.NAME, labels.COMPONENT, labels.PART_OF, labels.MANAGED_BY)
# The kubelet then keeps the end of a crashed container's log, for status to quote.
_LOG_TAIL = {"terminationMessagePolicy": "FallbackToLogsOnError"}


@dataclass(frozen=True, slots=True)
class PodSettings:
    """What goes into a pod from the controller's flags. No revision's hash covers it."""

    waiter: Waiter = Waiter()
    cluster_domain: str = "cluster.local"


@dataclass(frozen=True, slots=True)
class PodMaker:
    owner: ObjectMeta
    layout: Layout
    order: StartupOrder
    taken_names: Container[str]
    settings: PodSettings
    scheduler: GangScheduler | None
    grouping: Grouping
    name_salt: str = ""

    def new_pod(self, slot: PodSlot, *, gated: bool, prefer_node: str = "") -> Json:
        """All but the owner reference, as the PodClique may not exist yet."""
        unit, clique = slot.unit, slot.member.clique
        assert unit.revision is not None
        template = unit.revision.data.cliques[slot.member.template.name]
        identity = self._with_marks(slot, self._labels(slot), self._annotations(slot))
        metadata = identity.with_copied(self._inherited(slot)).for_create()
        if member := slot.group_member:
            name, spec = member.name, member.spec(template.pod_spec)
            variables = member.variables(self.owner.namespace)
            # Its user's Services and policies may select on these.
            theirs = {key: value for key, value in template.labels.items() if key in _RECOMMENDED}
            metadata["labels"] |= theirs | member.labels(self.owner.namespace)
            metadata["annotations"] |= member.annotations()
        else:
            name = slot_name(slot, self.owner, self.taken_names, self.name_salt)
            dns = {"hostname": f"{clique}-{slot.index}", "subdomain": self.layout.name}
            spec, variables = template.pod_spec | dns, self._environment(slot)
        for field in ("initContainers", "containers"):
            if field in spec:
                spec[field] = [
                    _LOG_TAIL | _with_environment(each, variables) for each in spec[field]
                ]
        if self.order.has_waiter(slot):
            spec = self.settings.waiter.added_to(spec)
        own_gates = [
            each for each in spec.get("schedulingGates", ()) if each.get("name") != labels.GATE
        ]
        spec["schedulingGates"] = own_gates + ([{"name": labels.GATE}] if gated else [])
        if prefer_node:
            spec["affinity"] = _preferring(spec, prefer_node)
        return {
            "metadata": {
                "name": name,
                "generateName": f"{clique}-",
                "namespace": self.owner.namespace,
                "labels": _theirs(template.labels) | metadata["labels"],
                "annotations": _theirs(template.annotations) | metadata["annotations"],
            },
            "spec": spec,
        }

    def patch(self, slot: PodSlot, *, ungate: bool, prefer_node: str, now: float) -> Json:
        """A strategic merge patch. Empty if the pod is as it should be."""
        assert slot.pod is not None
        metadata = slot.pod.metadata
        annotations: Values = {labels.DRAINING: None}
        if labels.MAY_START not in metadata.annotations:
            annotations[labels.MAY_START] = self._may_start(slot)
        if labels.IN_DNS not in metadata.labels:
            annotations[labels.IN_DNS_SINCE] = str(math.ceil(now))
        if slot.pod.other_gates:
            annotations[labels.OTHER_GATE] = labels.GATE_PRESENT
        elif metadata.annotations.get(labels.OTHER_GATE) == labels.GATE_PRESENT:
            annotations[labels.OTHER_GATE] = str(int(now))
        if ungate:
            annotations[labels.RELEASED_AT] = str(int(now))
        wanted = self._with_marks(slot, _changing_labels(slot), annotations)
        changes = wanted.with_copied(self._inherited(slot)).changes(metadata)
        patch: Json = {"metadata": changes} if changes else {}
        if ungate:
            patch["spec"] = {"schedulingGates": [{"name": labels.GATE, "$patch": "delete"}]}
            if prefer_node and slot.unit.revision:
                pod_spec = slot.unit.revision.data.cliques[slot.member.template.name].pod_spec
                preferred = _preferring(pod_spec, prefer_node)["nodeAffinity"][_PREFERRED]
                patch["spec"]["affinity"] = {"nodeAffinity": {_PREFERRED: preferred}}
        return patch

    def _with_marks(self, slot: PodSlot, own_labels: Values, annotations: Values) -> Wanted:
        if self.scheduler is None or slot in self.grouping.regrouped:
            return Wanted(own_labels, annotations)
        marks = self.scheduler.pod_marks(self.grouping.homes[slot.unit], slot.member.clique)
        return Wanted(own_labels | marks.labels, annotations | marks.annotations)

    def _inherited(self, slot: PodSlot) -> Copied:
        """What the set passes down, without the keys that the clique's own template sets."""
        copied, template = inherited(self.owner), slot.member.template
        if not template.labels and not template.annotations:
            return copied
        return Copied(
            {key: value for key, value in copied.labels.items() if key not in template.labels},
            {
                key: value
                for key, value in copied.annotations.items()
                if key not in template.annotations
            },
        )

    def _may_start(self, slot: PodSlot) -> str | None:
        return "true" if self.order.has_waiter(slot) and self.order.may_start(slot) else None

    def _labels(self, slot: PodSlot) -> Values:
        unit, member = slot.unit, slot.member
        assert unit.revision is not None
        component, replica = unit.component.view, self.layout.plan.view.index
        grouped = unit if component.group else None
        return clique_labels(self.owner, replica, self.layout.name, member.clique, grouped) | {
            labels.CLIQUE: member.clique,
            labels.POD_INDEX: str(slot.index),
            labels.TEMPLATE_HASH: unit.revision.clique_hashes[member.template.name],
            labels.REVISION: unit.revision.hash,
            labels.UNIT_HASH: unit.revision.unit_hash(component.clique_names),
            **_changing_labels(slot),
        }

    def _annotations(self, slot: PodSlot) -> Values:
        unit = slot.unit
        return {
            labels.EPOCH: self.layout.epoch,
            labels.ATTEMPT: unit.attempt or None,
            labels.STAND_IN_FOR: unit.component.target_hash if unit.fallback else None,
            labels.MAY_START: self._may_start(slot),
            labels.EARLIER_CRASH: slot.earlier_crash or None,
        }

    def _environment(self, slot: PodSlot) -> list[Json]:
        service = f"{self.layout.name}.{self.owner.namespace}.svc.{self.settings.cluster_domain}"
        variables = [
            {"name": "GROVE_PCS_NAME", "value": self.owner.name},
            {"name": "GROVE_PCS_INDEX", "value": str(self.layout.plan.view.index)},
            {"name": "GROVE_PCLQ_NAME", "value": slot.member.clique},
            {"name": "GROVE_HEADLESS_SERVICE", "value": service},
            _from_label("GROVE_PCLQ_POD_INDEX", labels.POD_INDEX),
        ]
        if slot.unit.component.view.group:
            size = sum(each.template.spec.replicas for each in slot.unit.view.members)
            variables += [
                _from_label("GROVE_PCSG_NAME", labels.GROUP),
                _from_label("GROVE_PCSG_INDEX", labels.GROUP_REPLICA),
                _from_label("GROVE_PCSG_POD_INDEX", labels.GROUP_POD_INDEX),
                {"name": "GROVE_PCSG_TEMPLATE_NUM_PODS", "value": str(size)},
            ]
        return variables


def _changing_labels(slot: PodSlot) -> Values:
    """The labels that can change while a pod runs."""
    unit = slot.unit
    rank = str(rank_in_group(unit, slot.member, slot.index)) if unit.component.view.group else None
    return {
        labels.SURGE: surge_label(unit),
        labels.GROUP_POD_INDEX: rank,
        labels.IN_DNS: "true",
        labels.PROTECTED: "true" if slot.protected else None,
        labels.REPRESENTATIVE: "true" if slot.representative else None,
    }


def _theirs(values: dict[str, str]) -> dict[str, str]:
    """A template can't set the keys that we read back as state."""
    return {key: value for key, value in values.items() if key not in labels.POD_STATE}


def _from_label(name: str, label: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}}


def _with_environment(container: Json, variables: list[Json]) -> Json:
    """Ours go first, so that the user's can refer to them."""
    ours = {variable["name"] for variable in variables}
    theirs = [each for each in container.get("env", ()) if each["name"] not in ours]
    return {**container, "env": variables + theirs}


def _preferring(pod_spec: Json, node: str) -> Json:
    affinity = pod_spec.get("affinity", {})
    node_affinity = affinity.get("nodeAffinity", {})
    by_name = {"key": "metadata.name", "operator": "In", "values": [node]}
    preferred = [
        *node_affinity.get(_PREFERRED, ()),
        {"weight": 100, "preference": {"matchFields": [by_name]}},
    ]
    return {**affinity, "nodeAffinity": {**node_affinity, _PREFERRED: preferred}}
