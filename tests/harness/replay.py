"""Replays the cluster's changes in order, and checks P1, P2 and P4 at each change to a pod."""

from collections import defaultdict
from typing import NamedTuple

from tests.harness import budgets
from tests.harness.ledger import GANG, ChildRecord, Component, PodRecord, SetRecord
from tests.harness.objects import is_terminating, is_true, label, name

_TIMESTAMP_ROUNDING = 1  # the controller times a breach from a timestamp in whole seconds


class Violation(NamedTuple):
    promise: str
    message: str

    def __str__(self):
        return f"{self.promise}: {self.message}"


class Step(NamedTuple):
    version: int
    action: str  # create, ready, unready or delete
    unit: int
    ready: int  # the component's units after it
    units: int


def _is_another_operators(pod):
    owners = [each["kind"] for each in pod["metadata"].get("ownerReferences", ())]
    return label(pod, "app.kubernetes.io/managed-by") == "grove-operator" or "StatefulSet" in owners


def _owner(obj):
    references = obj["metadata"].get("ownerReferences", ())
    return next((each["uid"] for each in references if each.get("controller")), None)


class Replay:
    """`lag` is how many seconds the controller is allowed for hearing of a change."""

    def __init__(self, changes, deleted_by_test, lag):
        self.violations = []
        self.steps = defaultdict(list)  # by component name
        self._deleted_by_test = deleted_by_test
        self._lag = lag
        self._sets = {}
        self._children = {}
        self._owners = {}  # of each PodClique and PodCliqueScalingGroup, by UID
        self._gang_cliques = defaultdict(dict)
        self._gang_pods = defaultdict(set)
        self._pods = {}
        self._met = set()
        self._made_by_others = set()  # judged only from when they are adopted
        self._lost_nodes = set()
        self._images = {}
        handlers = {"Pod": self._on_pod, "PodCliqueSet": self._on_set, "Node": self._on_node}
        for change in sorted(changes, key=lambda change: change.version):
            self._change = change
            handlers.get(change.obj["kind"], self._on_child)(change.obj)

    @property
    def _now(self):
        return self._change.seen_at

    @property
    def _recently(self):
        return self._now - self._lag

    def _on_node(self, node):
        if self._change.gone or not is_true(node, "Ready"):
            self._lost_nodes.add(name(node))
        else:
            self._lost_nodes.discard(name(node))

    def _on_set(self, obj):
        record = self._sets.setdefault(obj["metadata"]["uid"], SetRecord())
        if record.update(obj):
            for component in record.components.values():
                self._note_wanted(component)
        record.gone |= self._change.gone

    def _on_child(self, obj):
        namespace = obj["metadata"]["namespace"]
        self._owners[obj["metadata"]["uid"]] = _owner(obj)
        record = self._children.setdefault((obj["kind"], namespace, name(obj)), ChildRecord())
        before, order = record.obj, record.order
        rescaled = record.update(obj, self._now)
        if obj["kind"] == "PodClique":
            if before and label(before, GANG) != label(obj, GANG):
                self._gang_cliques[namespace, label(before, GANG)].pop(name(obj), None)
            cliques = self._gang_cliques[namespace, label(obj, GANG)]
            cliques[name(obj)] = record
            if self._change.gone:
                del cliques[name(obj)]
        owner = self._sets.get(_owner(obj))
        component = owner.components.get(name(obj)) if owner else None
        if component and record.order != order:
            self._on_swap(component, order, record)
        if component and (rescaled or record.order != order):
            self._note_wanted(component)

    def _on_swap(self, component, before, child):
        """A unit that gives way to a kept one is no scale-in's, so the floor guards it."""
        wanted = set(budgets.in_order(child.order, child.count))
        for index in set(budgets.in_order(before, child.count)) - wanted:
            for pod in component.units.get(index, ()):
                pod.was_wanted = False

    def _note_wanted(self, component):
        for budget in component.budgets(self._recently):
            for index in budget.wanted & component.units.keys():
                for pod in component.units[index]:
                    pod.was_wanted = True

    def _on_pod(self, obj):
        uid = obj["metadata"]["uid"]
        finished = obj.get("status", {}).get("phase") in ("Succeeded", "Failed")
        deleted = self._change.gone or is_terminating(obj)
        if _is_another_operators(obj):
            self._made_by_others.add(uid)
        elif uid not in self._met:
            self._met.add(uid)
            if not deleted and not finished and (pod := self._recognise(obj)):
                self._pods[uid] = pod
                self._on_create(pod)
        if not (pod := self._pods.get(uid)):
            return
        if label(obj, GANG) != label(pod.obj, GANG):  # a kept surge replica joins the base gang
            self._gang_pods[self._gang_of(pod)].discard(pod)
            self._gang_pods[obj["metadata"]["namespace"], label(obj, GANG)].add(pod)
        pod.obj = obj
        if deleted or finished:
            del self._pods[uid]
            self._on_delete(pod, by_update=not finished and self._is_an_updates(pod))
        else:
            self._note_placement(pod)
            self._note_readiness(pod.component, pod.unit, by_update=False)

    def _recognise(self, obj):
        """None for a pod that no PodCliqueSet owns, whatever its labels say."""
        clique = _owner(obj)
        parent = self._owners.get(clique)
        record = self._sets.get(parent) or self._sets.get(self._owners.get(parent))
        if record is None:
            return None
        group, clique_name = (
            label(obj, "grove.io/podcliquescalinggroup"),
            label(obj, "grove.io/podclique"),
        )
        replica = int(label(obj, "grove.io/podcliqueset-replica-index"))
        index = int(label(obj, "grove.io/podclique-pod-index"))
        unit = int(label(obj, "grove.io/podcliquescalinggroup-replica-index")) if group else index
        fresh = Component(record, group or clique_name, replica, bool(group), self._children)
        component = record.components.setdefault(fresh.name, fresh)
        return PodRecord(obj, component, unit, clique_name, index, {clique, parent})

    def _on_create(self, pod):
        component = pod.component
        allowed = component.budgets(self._recently)
        pod.ceiling_at_birth = max(each.ceiling for each in allowed)
        pod.was_wanted = any(pod.unit in each.wanted for each in allowed)
        siblings = list(component.units[pod.unit])
        component.units[pod.unit].append(pod)
        self._gang_pods[self._gang_of(pod)].add(pod)
        if not siblings:
            self._step(component, "create", pod.unit)
        if self._change.witnessed and pod.obj["metadata"]["uid"] not in self._made_by_others:
            self._check_index(pod, siblings)
            self._check_revision(pod, siblings)
            if not siblings:
                self._check_ceiling(pod, allowed)

    def _on_delete(self, pod, *, by_update):
        component = pod.component
        was_ready = pod.unit in component.ready
        component.units[pod.unit].remove(pod)
        self._gang_pods[self._gang_of(pod)].discard(pod)
        if not component.units[pod.unit]:
            del component.units[pod.unit]
        self._note_readiness(component, pod.unit, by_update=by_update, deleting=True)
        if pod.unit not in component.units:
            self._step(component, "delete", pod.unit)
        if by_update and was_ready and pod.unit not in component.ready:
            self._check_floor(pod)

    def _note_readiness(self, component, unit, *, by_update, deleting=False):
        ready = component.is_ready(unit)
        if ready and unit not in component.ready:
            component.ready.add(unit)
            self._step(component, "ready", unit)
        elif not ready and unit in component.ready:
            component.ready.remove(unit)
            component.fell_at[unit] = float("-inf") if by_update else self._now
            self._step(component, "" if deleting else "unready", unit)
        if len(component.ready) >= component.budgets(self._now)[-1].minimum:
            if self._is_overdue(component):
                component.overdue_at = self._now
            component.short_since = None
        elif component.short_since is None:
            component.short_since = self._now

    def _note_placement(self, pod):
        if pod.gang_was_whole or not pod.node:
            return
        gang = self._gang_of(pod)
        bound = [each for each in self._gang_pods[gang] if each.node]
        if all(
            sum(each.clique == clique for each in bound) >= record.minimum
            for clique, record in self._gang_cliques[gang].items()
        ):
            for each in bound:
                each.gang_was_whole = True

    @staticmethod
    def _gang_of(pod):
        return pod.obj["metadata"]["namespace"], label(pod.obj, GANG)

    def _step(self, component, action, unit):
        counts = len(component.ready), len(component.units)
        self.steps[component.name].append(Step(self._change.version, action, unit, *counts))

    def _is_an_updates(self, pod):
        component = pod.component
        return self._change.witnessed and not (
            {pod.obj["metadata"]["uid"], *pod.owners} & self._deleted_by_test
            or is_true(pod.obj, "DisruptionTarget")  # evicted or preempted
            or pod.node in self._lost_nodes
            or component.set.may_drop_replica(component.replica)
            or self._is_scaled_in(pod)
            or not pod.gang_was_whole  # a partly placed gang gives its nodes back
            or self._is_gang_terminated(component)
            or component.set.has_restarted(pod.obj)
        )

    def _is_scaled_in(self, pod):
        component = pod.component
        member = component.is_group and component.child("PodClique", pod.clique)
        if member and pod.index >= min(member.counts(self._recently)):
            return True
        allowed = component.budgets(self._recently)
        return pod.was_wanted and any(pod.unit not in each.wanted for each in allowed)

    def _is_gang_terminated(self, component):
        return any(
            self._is_overdue(each) or each.overdue_at >= self._recently
            for each in component.set.components.values()
            if each.replica == component.replica
        )

    def _is_overdue(self, component):
        if component.short_since is None:
            return False
        delay = min(
            budgets.termination_delay(each["spec"]["template"]) for each in component.set.in_force
        )
        return self._now - component.short_since >= delay - _TIMESTAMP_ROUNDING - self._lag

    def _check_floor(self, pod):
        component = pod.component
        floor = min(each.floor for each in component.budgets(self._recently))
        unheard = {unit for unit, at in component.fell_at.items() if at > self._recently}
        if len(component.ready | unheard) < floor:
            left = sorted(component.ready)
            self._fail(
                "P1", pod, f"was deleted, leaving ready units {left} under a floor of {floor}"
            )

    def _check_ceiling(self, pod, allowed):
        units = pod.component.units

        def is_left_over(index, budget):
            first = units[index][0]
            earlier = first.was_wanted or first.ceiling_at_birth > budget.ceiling
            return earlier and index not in budget.wanted

        def count(budget):
            # Refilling a wanted index is no growth beyond what a lowered count or budget left over.
            refill = pod.unit in budget.wanted
            return sum(not (refill and is_left_over(index, budget)) for index in units)

        if all(count(budget) > budget.ceiling for budget in allowed):
            ceiling = pod.ceiling_at_birth
            self._fail(
                "P2", pod, f"was created, making units {sorted(units)} over a ceiling of {ceiling}"
            )

    def _check_index(self, pod, siblings):
        for other in siblings:
            if (other.clique, other.index) == (pod.clique, pod.index):
                self._fail("P2", pod, f"shares index {pod.index} with {other.name}")

    def _check_revision(self, pod, siblings):
        record, images = pod.component.set, budgets.images_of(pod.obj["spec"])
        if self._images.setdefault((record, pod.role, pod.revision), images) != images:
            self._fail(
                "P4", pod, f"has other images than an earlier pod of revision {pod.revision}"
            )
        elif not pod.component.is_group:
            return
        elif other := next((each for each in siblings if each.revision != pod.revision), None):
            self._fail(
                "P4", pod, f"is of revision {pod.revision}, and {other.name} of {other.revision}"
            )
        elif not any(_made_from(template, [pod, *siblings]) for template in record.templates):
            self._fail("P4", pod, "and the rest of its replica have images from no single template")

    def _fail(self, promise, pod, what):
        where = f"{pod.component.name} unit {pod.unit}, at resourceVersion {self._change.version}"
        self.violations.append(Violation(promise, f"{where}: pod {pod.name} {what}"))


def _made_from(template, pods):
    return all(
        budgets.images_of(budgets.clique_entry(template, pod.role)["spec"]["podSpec"])
        == budgets.images_of(pod.obj["spec"])
        for pod in pods
    )
