"""The pods of a set: what a new one looks like, and what to patch on one that runs."""

import math
from collections.abc import Container
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.core.demand import only_node
from controller.api.core.pod import Pod
from controller.api.core.selectors import NodeSelectorTerm
from controller.kube.objects import Json, ObjectMeta
from controller.planning.placement.claims import Pin
from controller.planning.workload.devices import Devices
from controller.planning.workload.discovery import Discovery
from controller.planning.workload.failures import PREFERRED, with_preference
from controller.planning.workload.gang_scheduler import GangScheduler, Grouping
from controller.planning.workload.layout import Layout, PodSlot, slot_name
from controller.planning.workload.metadata import (
    Copied,
    Values,
    Wanted,
    changing_labels,
    inherited,
    own_labels,
    theirs,
)
from controller.planning.workload.ranks import rank_variables
from controller.planning.workload.startup import StartupOrder
from controller.planning.workload.waiter import Waiter

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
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
    devices: Devices | None = None
    discovery: Discovery | None = None

    def new_pod(self, slot: PodSlot, *, gated: bool, prefer_node: str = "") -> Json:
        """All but the owner reference, as the PodClique may not exist yet."""
        unit, clique = slot.unit, slot.member.clique
        assert unit.revision is not None
        template = unit.revision.data.cliques[slot.member.template.name]
        identity = self._with_marks(
            slot, own_labels(slot, self.layout, self.owner), self._annotations(slot)
        )
        metadata = identity.with_copied(self._inherited(slot)).for_create()
        if member := slot.group_member:
            name, spec = member.name, member.spec(template.pod_spec, self.owner.namespace)
            variables = member.variables(self.owner.namespace)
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
        if self.devices:
            spec = self.devices.added_to(spec, slot, self.layout)
        if self.order.has_waiter(slot):
            spec = self.settings.waiter.added_to(spec)
        own_gates = [
            each for each in spec.get("schedulingGates", ()) if each.get("name") != labels.GATE
        ]
        spec["schedulingGates"] = own_gates + ([{"name": labels.GATE}] if gated else [])
        if prefer_node:
            spec["affinity"] = _preferring(spec, prefer_node)
        if slot.pin.selector:
            spec["nodeSelector"] = spec.get("nodeSelector", {}) | dict(slot.pin.selector)
        return {
            "metadata": {
                "name": name,
                "generateName": f"{clique}-",
                "namespace": self.owner.namespace,
                "labels": theirs(template.labels) | metadata["labels"],
                "annotations": theirs(template.annotations) | metadata["annotations"],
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
            annotations[labels.PINNED] = _in_words(slot.pin)
        wanted = self._with_marks(slot, changing_labels(slot), annotations)
        changes = wanted.with_copied(self._inherited(slot)).changes(metadata)
        patch: Json = {"metadata": changes} if changes else {}
        if ungate:
            patch["spec"] = {"schedulingGates": [{"name": labels.GATE, "$patch": "delete"}]}
            if prefer_node and slot.unit.revision:
                pod_spec = slot.unit.revision.data.cliques[slot.member.template.name].pod_spec
                preferred = _preferring(pod_spec, prefer_node)["nodeAffinity"][PREFERRED]
                patch["spec"]["affinity"] = {"nodeAffinity": {PREFERRED: preferred}}
            _add_pin(patch["spec"], slot.pin, slot.pod)
        return patch

    def _with_marks(self, slot: PodSlot, keys: Values, annotations: Values) -> Wanted:
        if self.discovery:
            keys = keys | self.discovery.labels_of(slot)
        if self.scheduler is None or slot in self.grouping.regrouped:
            return Wanted(keys, annotations)
        marks = self.scheduler.pod_marks(self.grouping.homes[slot.unit], slot.member.clique)
        return Wanted(keys | marks.labels, annotations | marks.annotations)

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

    def _annotations(self, slot: PodSlot) -> Values:
        unit = slot.unit
        return {
            labels.EPOCH: self.layout.epoch,
            labels.ATTEMPT: unit.attempt or None,
            labels.STAND_IN_FOR: unit.component.target_hash if unit.fallback else None,
            labels.MAY_START: self._may_start(slot),
            labels.EARLIER_CRASH: slot.earlier_crash or None,
            labels.PINNED: _in_words(slot.pin),
        }

    def _environment(self, slot: PodSlot) -> list[Json]:
        dns_suffix = f"{self.owner.namespace}.svc.{self.settings.cluster_domain}"
        service = f"{self.layout.name}.{dns_suffix}"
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
        if self.discovery and slot.unit.revision:
            values = rank_variables(slot, self.layout, service)
            values |= self.discovery.variables(slot.unit.revision.hash, dns_suffix)
            variables += [{"name": name, "value": value} for name, value in values.items()]
        return variables


def _in_words(pin: Pin) -> str | None:
    node = [("metadata.name", pin.node)] if pin.node else []
    return ",".join(f"{key}={value}" for key, value in (*pin.selector, *node)) or None


def _add_pin(change: Json, pin: Pin, pod: Pod) -> None:
    """A pod behind a gate may be given more node selectors, and more requirements in each term."""
    if pin.selector:
        change["nodeSelector"] = dict(pin.selector)
    if pin.node:
        terms = [
            replace(term, match_fields=(*(term.match_fields or ()), only_node(pin.node)))
            for term in pod.demand.constraints.affinity or [NodeSelectorTerm()]
        ]
        node_affinity = change.setdefault("affinity", {}).setdefault("nodeAffinity", {})
        node_affinity[_REQUIRED] = {"nodeSelectorTerms": msgspec.to_builtins(terms)}


def _from_label(name: str, label: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}}


def _with_environment(container: Json, variables: list[Json]) -> Json:
    """Ours go first, so that the user's can refer to them."""
    ours = {variable["name"] for variable in variables}
    kept = [each for each in container.get("env", ()) if each["name"] not in ours]
    return {**container, "env": variables + kept}


def _preferring(pod_spec: Json, node: str) -> Json:
    by_name = {"key": "metadata.name", "operator": "In", "values": [node]}
    return with_preference(pod_spec.get("affinity", {}), [by_name], 100)
