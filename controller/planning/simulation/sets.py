"""Simulates a PodCliqueSet's update, and its rollback, with the controller's planner."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.grove.podclique import PodClique, PodCliqueSpec
from controller.api.grove.scalinggroup import GroupSpec, ScalingGroup
from controller.api.grove.validation import pod_count
from controller.api.rollout import Phase, Rollout
from controller.kube.objects import ObjectMeta
from controller.planning.placement.claims import Purpose
from controller.planning.simulation.ledger import (
    Ledger,
    Lowest,
    Simulated,
    as_ready,
    rounds_for,
)
from controller.planning.workload.batches import Batching
from controller.planning.workload.desired import Desired, desired_state
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot, slot_demand
from controller.planning.workload.status import Findings, build_status

_LISTED_INDICES = 4


class _Gang(NamedTuple):
    """Units that are placed together, or not at all."""

    layout: Layout
    units: list[PlannedUnit]

    @property
    def name(self) -> str:
        return self.units[0].name if len(self.units) == 1 else f"gang {self.layout.name}"


class SetSimulation:
    """A set on paper. Each simulation starts where the one before ended."""

    def __init__(self, inputs: SetPlanInput, ledger: Ledger) -> None:
        self._ledger = ledger
        self._before = inputs.status
        self._cliques = dict(inputs.children.cliques)
        self._pods = {name: list(pods) for name, pods in inputs.children.pods.items()}
        self._groups = dict(inputs.children.groups)
        children = dataclasses.replace(
            inputs.children, cliques=self._cliques, groups=self._groups, pods=self._pods
        )
        self.inputs = dataclasses.replace(inputs, children=children, bindings=ledger.bindings)

    def update(self) -> Simulated:
        result = Simulated(cut_short=True)
        lowest: dict[str, Lowest] = {}
        served: set[str] = set()
        running = sum(map(len, self._pods.values()))
        for _ in range(rounds_for(max(running, pod_count(self.inputs.spec)))):
            desired = desired_state(self.inputs)
            if kept := self._swap(desired):  # which takes no time
                desired = desired_state(self.inputs)
            if lack := desired.inputs.lack:
                return Simulated(shortfall=f"any new pod: {lack.message}")
            if not lowest:
                views = (each for one in desired.view.replicas for each in one.components)
                served = {each.name for each in views if each.ready_units}
            for each in _capacity(desired):
                lowest[each.component] = min(each, lowest.get(each.component, each), key=_ready)
            if actions := [*kept, *_actions(desired)]:
                result.steps.append(actions)
            placements = self._ledger.placements
            moved, result.shortfall = self._carry_out(desired)
            result.loads += self._ledger.placements > placements
            if not (moved or any(each.steps.swap for each in desired.turns.components)):
                result.cut_short = False
                break
        result.lowest = list(lowest.values())
        down = (each.component for each in result.lowest if each.wanted and not each.ready)
        result.outages = [name for name in down if name in served]
        result.extra_accelerators = self._ledger.extra_accelerators
        return result

    @property
    def pods(self) -> list[Pod]:
        return [pod for own in self._pods.values() for pod in own]

    def rollback(self) -> Simulated | None:
        """An abort at the last moment. None if there would be nothing to return to."""
        inputs, revision = self.inputs, self.inputs.revision.hash
        completed = self._before.completed_revision
        if completed == revision or completed not in inputs.history:
            return None
        status = replace(
            inputs.status,
            rollout=Rollout(Phase.PROGRESSING, revision, completed),
            completed_members=self._before.completed_members,
            completed_revision=completed,
            overruled_abort="",
        )
        self.inputs = dataclasses.replace(inputs, status=status, queued=())
        self._annotate({labels.ABORT: revision})
        return self.update()

    def _annotate(self, values: dict[str, str]) -> None:
        owner = self.inputs.owner
        annotated = replace(owner, annotations=owner.annotations | values)
        self.inputs = dataclasses.replace(self.inputs, owner=annotated)

    def _swap(self, desired: Desired) -> list[str]:
        """Keeps the surge units that the steps do, and says which."""
        kept = []
        for component in (each for each in desired.turns.components if each.steps.swap):
            view, name = component.view, component.view.object_name
            notes = {key: text or "" for key, text in component.index_annotations().items()}
            count = len(view.wanted)
            if view.group:
                notes[labels.TEMPLATE_REPLICAS] = str(view.group.replicas)
                notes[labels.BASE_REPLICAS] = str(view.base_replicas)
                spec = GroupSpec(view.group.clique_names, count, view.min_available)
                self._groups[name] = ScalingGroup(ObjectMeta(name, annotations=notes), spec)
            else:
                notes[labels.TEMPLATE_REPLICAS] = str(view.cliques[0].spec.replicas)
                counts = PodCliqueSpec(count, view.min_available)
                self._cliques[name] = PodClique(ObjectMeta(name, annotations=notes), counts)
            noun = "surge replica" if view.group else "surge pod"
            kept.append(f"keep {_some(noun, sorted(component.steps.swap.values()))} of {name}")
        return kept

    def _carry_out(self, desired: Desired) -> tuple[bool, str]:
        """Returns whether anything changed, and what did not fit."""
        before = {name: list(pods) for name, pods in self._pods.items()}
        self._ledger.release(pod for bundle in desired.removals for pod in bundle)
        gangs = [each for layout, batching in desired.layouts for each in _gangs(layout, batching)]
        gangs.sort(key=_turn)
        self._pods.clear()
        # Ending a turn takes no time, so a waiting unit loads beside those of the next turns.
        waits = any(not pod.node for pods in before.values() for pod in pods)
        place = not (waits and _only_removes(desired))
        refused = [(x, why) for x in gangs if (why := self._fill(x, desired, place=place))]
        units = (unit for gang in gangs for unit in gang.units)
        holding = {unit.component.claimant for unit in units if unit.surge and unit.placed}
        waiting = {x.component.claimant for gang, _ in refused for x in gang.units if x.surge}
        queued = waiting if holding - waiting else set()
        findings = Findings(drains=[each.drain for each in desired.moves.values()])
        status = build_status(desired, desired.rollout, findings, (), [])
        moved = before != self._pods or queued != set(self.inputs.queued)
        self.inputs = dataclasses.replace(self.inputs, status=status, queued=queued)
        return moved, next((f"{gang.name}: {why}" for gang, why in refused), "")

    def _fill(self, gang: _Gang, desired: Desired, *, place: bool) -> str:
        """Keeps the units' pods, makes and places those they lack, and says why if it can't."""
        kept: list[Pod] = []
        unplaced: dict[str, list[Pod]] = {}
        for unit in gang.units:
            on_target = unit.revision is desired.revisions.heading and (
                not unit.pods or unit.view.label(labels.UNIT_HASH) == unit.component.target_hash
            )
            for slot in unit.slots:
                pod = _marked(slot.pod or self._new_pod(gang.layout, slot), surge=unit.surge)
                if pod.node:
                    kept.append(as_ready(pod) if on_target and not unit.ready else _aged(pod))
                else:
                    pod = replace(pod, demand=pod.demand._replace(subject=slot.subject))
                    unplaced.setdefault(slot.member.clique, []).append(pod)
            self._add_member_cliques(unit)
        placed = self._ledger.place(unplaced) if unplaced and place else ""
        waiting = [pod for pods in unplaced.values() for pod in pods]
        for pod in kept + (waiting if isinstance(placed, str) else placed):
            self._pods.setdefault(pod.metadata.labels[labels.CLIQUE], []).append(pod)
        return placed if isinstance(placed, str) else ""

    def _new_pod(self, layout: Layout, slot: PodSlot) -> Pod:
        unit = slot.unit
        assert unit.revision is not None
        keys = {
            labels.CLIQUE: slot.member.clique,
            labels.POD_INDEX: str(slot.index),
            labels.SET_REPLICA: str(layout.plan.view.index),
            labels.REVISION: unit.revision.hash,
            labels.UNIT_HASH: unit.revision.unit_hash(unit.component.view.clique_names),
        }
        notes = {labels.STAND_IN_FOR: unit.component.target_hash} if unit.fallback else {}
        metadata = ObjectMeta(f"{slot.member.clique}-{slot.index}", labels=keys, annotations=notes)
        return self._ledger.new_pod(slot_demand(slot, self._ledger.priorities), metadata)

    def _add_member_cliques(self, unit: PlannedUnit) -> None:
        """The planner finds a group's replicas by their PodCliques."""
        component = unit.component.view
        for member in unit.view.members if component.group else ():
            keys = {labels.GROUP: component.object_name, labels.GROUP_REPLICA: str(unit.index)}
            counts = member.template.spec
            notes = {labels.TEMPLATE_REPLICAS: str(counts.replicas)}
            self._cliques[member.clique] = PodClique(
                ObjectMeta(member.clique, labels=keys, annotations=notes),
                PodCliqueSpec(len(member.indices), counts.min_available or 1),
            )


def _gangs(layout: Layout, batching: Batching) -> list[_Gang]:
    """As the controller batches them. One by one, the first might take too small a domain."""
    shared = (dict.fromkeys(slot.unit for slot in each.minimum) for each in batching.batches)
    base = next((each for each in shared if len(each) > 1), {})
    others = [_Gang(layout, [unit]) for unit in layout.units if unit not in base]
    return [_Gang(layout, list(base)), *others] if base else others


def _turn(gang: _Gang) -> tuple[bool, bool]:
    return all(x.purpose is not Purpose.REPLACEMENT for x in gang.units), gang.units[0].surge


def _marked(pod: Pod, *, surge: bool) -> Pod:
    if (labels.SURGE in pod.metadata.labels) == surge:
        return pod
    keys = {key: value for key, value in pod.metadata.labels.items() if key != labels.SURGE}
    keys |= {labels.SURGE: "true"} if surge else {}
    return replace(pod, metadata=replace(pod.metadata, labels=keys))


def _aged(pod: Pod) -> Pod:
    return as_ready(pod) if pod.ready and pod.ready_changed_at > 1 else pod


def _ready(lowest: Lowest) -> int:
    return lowest.ready


def _capacity(desired: Desired) -> Iterator[Lowest]:
    """Once this round's deletions are made, and before what it creates is ready."""
    ready: Counter[str] = Counter()
    wanted: Counter[str] = Counter()
    for layout, _ in desired.layouts:
        for component in layout.plan.components:
            wanted[component.view.name] += len(component.view.wanted)
        for unit in layout.units:
            ready[unit.component.view.name] += unit.ready
    return (Lowest(name, ready[name], count) for name, count in wanted.items())


def _only_removes(desired: Desired) -> bool:
    steps = [each.steps for each in desired.turns.components]
    makes = any(x.create or x.replace or x.remake or x.fallback for x in steps)
    return not makes and any(desired.removals)


def _actions(desired: Desired) -> Iterator[str]:
    if strays := sum(map(len, desired.view.strays)):
        yield f"remove {strays} {'pod' if strays == 1 else 'pods'} no longer wanted"
    for component in desired.turns.components:
        steps, view = component.steps, component.view
        was_surge = {unit.index for unit in component.units if unit.surge}
        retired = {unit.index for unit in component.units if unit.retired}
        reused = [index for index in steps.replace if index in retired]  # by the next surge unit
        replaced = [index for index in steps.replace + steps.remake if index not in retired]
        for verb, indices, surge in (
            ("remove", steps.remove + reused, was_surge),
            ("replace", replaced, {*was_surge, *steps.surge}),
            ("add", steps.create + steps.fallback + reused, set(steps.surge)),
        ):
            for kind, is_surge in (("", False), ("surge ", True)):
                if chosen := sorted(each for each in indices if (each in surge) == is_surge):
                    noun = kind + ("replica" if view.group else "pod")
                    yield f"{verb} {_some(noun, chosen)} of {view.object_name}"


def _some(noun: str, indices: Sequence[int]) -> str:
    if len(indices) > _LISTED_INDICES:
        return f"{len(indices)} {noun}s"
    return f"{noun}{'s' if len(indices) > 1 else ''} {', '.join(map(str, indices))}"
