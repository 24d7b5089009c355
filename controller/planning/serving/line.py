"""Rollouts that compete for the same spare room take turns, the earliest first.

One that waits has no new pods, so it neither splits the room with the rollout ahead nor runs out
of time behind it. It waits only for an earlier one whose clocks will end it, so every wait ends.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import msgspec

from controller.api import labels
from controller.api.core.demand import Demand, SchedulingSpec, demand_of
from controller.api.core.pod import Pod
from controller.api.grove.template import Template
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import Rollout
from controller.planning.placement.capacity import Capacity, taken_by
from controller.planning.placement.fit import FreeCapacity
from controller.planning.rollout.budget import budget_for
from controller.planning.serving.state import Steering


@dataclass(frozen=True)
class Contender:
    name: str  # namespace/name of its KFService
    rollout: Rollout
    template: Template
    pods: Collection[Pod]  # the new revision's

    @property
    def order(self) -> tuple[float, str]:
        return self.rollout.started_at.timestamp(), self.name


def contending_rollout(service: KFService) -> Rollout | None:
    """Its rollout, if that holds or wants spare room which it will give back in good time."""
    rollout = service.status.rollout("default")
    if rollout is None or rollout.strategy == "Create":
        return None
    overdue = rollout.blocker is not None and rollout.blocker.expired
    return None if overdue or Steering.of(service.metadata.annotations).paused else rollout


def may_wait(service: KFService, rollout: Rollout) -> bool:
    """Its new revision serves nothing yet, and can't get anywhere without spare room."""
    record, intent = service.status.revision(rollout.to_revision), service.status.accepted
    if record is None or intent is None or record.verified or rollout.without_surge:
        return False
    floor = budget_for(intent.rollout, rollout.replicas, 1).floor
    return rollout.strategy == "BlueGreen" or floor == rollout.replicas


def is_short(room: Capacity, contender: Contender) -> bool:
    return not _fits(room, _next_replica(contender))


def ahead_of(room: Capacity, me: Contender, others: Iterable[Contender]) -> str:
    """The rollout that this one is to wait for, if any."""
    earlier = sorted((each for each in others if each.order < me.order), key=lambda e: e.order)
    ahead = next((each for each in earlier if each.name == me.rollout.waiting_for), None)
    if ahead and _fits(room, [*_whole_need(me), *_replica(ahead.template)]):
        return ""  # room has appeared for both
    if ahead is None and is_short(room, me):
        ahead = next((each for each in earlier if _compete(room, each, me)), None)
    if ahead is None:
        return ""
    for each in earlier:  # to the end of the line, so that they resume one at a time
        if each.rollout.waiting_for == ahead.name:
            ahead = each
    return ahead.name


def _compete(room: Capacity, first: Contender, second: Contender) -> bool:
    if _fits(room, _next_replica(second), without=first.pods):
        return True
    return is_short(room, first) and _fits(room, _next_replica(first), without=second.pods)


def _fits(room: Capacity, demands: Sequence[Demand], without: Iterable[Pod] = ()) -> bool:
    return (
        not demands or FreeCapacity(room, demands, freed=taken_by(without)).fit(demands) is not None
    )


def _next_replica(contender: Contender) -> list[Demand]:
    """The pods that one of its replicas has yet to place."""
    unplaced = [pod for pod in contender.pods if not pod.node]
    if len(_replica(contender.template)) == 1:
        return [pod.demand for pod in unplaced[:1]]
    replicas = [pod.metadata.labels.get(labels.SET_REPLICA) for pod in unplaced]
    return [pod.demand for pod, its in zip(unplaced, replicas, strict=True) if its == replicas[0]]


def _whole_need(contender: Contender) -> list[Demand]:
    rollout = contender.rollout
    return _replica(contender.template) * (
        rollout.replicas if rollout.strategy == "BlueGreen" else 1
    )


def _replica(template: Template) -> list[Demand]:
    demands = []
    for clique in template.cliques:
        group = template.group_of(clique.name)
        pods = (clique.spec.min_available or clique.spec.replicas or 1) * (
            group.min_available if group else 1
        )
        demands += [demand_of(msgspec.convert(clique.spec.pod_spec, SchedulingSpec))] * pods
    return demands
