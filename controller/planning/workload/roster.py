"""Which pods a restart policy is watching, kept on their PodClique.

An empty index may be a pod that was lost, or one that scaling has just asked for. A container's
restarts may date from before the policy. The roster tells these apart. It is rewritten before
Tidegate deletes a pod on purpose, so that is never taken for a loss.
"""

from collections.abc import Iterable
from functools import lru_cache

import msgspec

from controller.api import labels
from controller.api.grove.template import RestartPolicy
from controller.kube.objects import Model
from controller.planning.workload.batches import placed_marks
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.observed import Children

_MAX_ENROLLED = 1000  # of one PodClique, as annotations end at 256 KiB


class Enrolled(Model, frozen=True, array_like=True):
    pod: str
    node: str
    ended_runs: int  # those that it had by then, which are forgiven


class Roster(Model, frozen=True):
    stamp: str  # the group replica's attempt, or the epoch if the set replica is what restarts
    pods: dict[int, Enrolled] = {}


def roster_of(children: Children, clique: str) -> Roster | None:
    found = children.cliques.get(clique)
    text = found.metadata.annotations.get(labels.ROSTER) if found else None
    return _decode(text) if text else None


@lru_cache(maxsize=256)
def _decode(text: str) -> Roster | None:
    try:
        return msgspec.json.decode(text, type=Roster)
    except msgspec.DecodeError:
        return None


def plan_rosters(layout: Layout, inputs: SetPlanInput) -> dict[str, str]:
    """The annotation of each PodClique that is to have one."""
    template = inputs.spec.template
    if not template.restarts_whole:
        return {}
    # A unit that is on trial, or on its way back, must not take the serving ones down with it.
    settled = [unit for unit in layout.units if not _is_in_flight(unit)]
    base = [unit for unit in settled if unit.gang == layout.name]
    whole = _is_watched(template.restart_policy, base, layout.epoch, inputs.children)
    rosters: dict[str, Roster] = {}
    for unit in layout.units:
        group = unit.component.view.group
        own = [(layout.epoch, template.restart_policy)] if whole and not _is_in_flight(unit) else []
        own += [(unit.attempt, group.restart_policy)] if group else []
        for stamp, policy in own:
            if _is_watched(policy, [unit], stamp, inputs.children):
                _enrol(rosters, unit.slots, stamp, inputs.children)
                break
    return {name: msgspec.json.encode(each).decode() for name, each in rosters.items()}


def _is_in_flight(unit: PlannedUnit) -> bool:
    component = unit.component
    on_trial = component.has_turn and unit.index in component.steps.awaited
    return unit.surge or on_trial or unit.index in component.displaced


def _is_watched(
    policy: RestartPolicy, units: list[PlannedUnit], stamp: str, children: Children
) -> bool:
    """From when they are placed, or have started, for as long as the stamp lasts."""
    if policy == "None" or not any(unit.pods for unit in units):
        return False
    cliques = {member.clique for unit in units for member in unit.view.members}
    if any((each := roster_of(children, name)) and each.stamp == stamp for name in cliques):
        return True
    if policy == "RecreateGroupAfterStart":
        return all(slot.pod and slot.pod.started for unit in units for slot in unit.slots)
    return stamp in placed_marks(children, units[0].gang) or all(unit.placed for unit in units)


def _enrol(
    rosters: dict[str, Roster], slots: Iterable[PodSlot], stamp: str, children: Children
) -> None:
    for slot in slots:
        clique, pod = slot.member.clique, slot.pod
        if pod is None or not pod.node or slot.index >= _MAX_ENROLLED:
            continue
        stored = roster_of(children, clique)
        known = stored.pods.get(slot.index) if stored and stored.stamp == stamp else None
        if known is None or known.pod != pod.metadata.name:
            known = Enrolled(pod.metadata.name, pod.node, pod.ended_runs)
        rosters.setdefault(clique, Roster(stamp, {})).pods[slot.index] = known
