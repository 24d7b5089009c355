"""What one pass knows, and the next status while the phases of that pass are writing it."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from controller.api.conditions import LastError
from controller.api.core.builtin import PriorityClass
from controller.api.disruptions import Drain, Restart
from controller.api.kfservice.groups import GroupCounts
from controller.api.kfservice.routing import Sample
from controller.api.kfservice.status import (
    AcceptedSpec,
    DirectBackend,
    Move,
    ServiceStatus,
    Slot,
    Strategy,
)
from controller.api.kfservice.trial import Trial
from controller.api.limits import MAX_REPLICAS
from controller.api.rollout import Rollout
from controller.api.times import to_datetime, to_seconds
from controller.kube.objects import Key
from controller.planning.placement.levels import Bindings
from controller.planning.rollout.budget import (
    Budget,
    Timeouts,
    budget_for,
    probation_for,
    timeouts_for,
)
from controller.planning.rollout.lifecycle import Facts, Steering, follow_facts
from controller.planning.serving.autoscaling import Load, Scaling, autoscale
from controller.planning.serving.gateway_routes import GatewayView
from controller.planning.serving.observed import ObservedRevision, Replica
from controller.planning.serving.verdicts import QueryResult

_NAMELESS = Key("", "")
_ABSENT = ObservedRevision()


@dataclass(frozen=True)
class ServicePlanInput:
    """All that a decision depends on."""

    intent: AcceptedSpec  # the spec or, while that is invalid, the last valid one
    previous: ServiceStatus
    revisions: Mapping[str, ObservedRevision]
    now: float
    steering: Steering = field(default_factory=Steering)
    routing_obeyed: bool = True  # whether `previous.routing` is in force everywhere
    routing_timeout: float = 300.0  # after this, a router that can't be asked is not waited for
    key: Key = _NAMELESS
    priorities: Mapping[str, PriorityClass] = field(default_factory=dict)
    bindings: Bindings | None = None
    elastic: bool = False
    errors: tuple[LastError, ...] = ()  # writes that the last pass had refused
    generation: int = 1
    invalid: str = ""  # why the spec is not the intent
    conflict: str = ""  # why a Service of ours can't be made
    url: str = ""
    canary_url: str = ""
    alias: str = ""  # these two as in `Routing`
    hosts: tuple[str, ...] = ()
    gateway: GatewayView | None = None
    trials: Sequence[Trial] | None = None  # the last pass's, which status may lag behind
    samples: Sequence[Sample] = ()  # these two have come in since the last pass
    results: Sequence[QueryResult] = ()
    # By pod UID, each warm-up's problem or "". None in a simulation, which has no routers.
    warmups: Mapping[str, str] | None = None
    taken_models: Mapping[str, str] = field(default_factory=dict)  # to the service that has each


def slot_budget(spec: AcceptedSpec, replicas: int, *, without_surge: bool) -> Budget:
    settings = spec.rollout
    if settings.max_surge is None:
        settings = replace(settings, max_surge="100%")
    return budget_for(settings, replicas, 1, without_surge=without_surge)


class ServiceState:
    def __init__(self, inputs: ServicePlanInput, rollouts: dict[Slot, Rollout]) -> None:
        previous = inputs.previous
        self.inputs, self.rollouts = inputs, rollouts
        self.intent, self.now = inputs.intent, inputs.now
        self.records = {record.name: record for record in previous.revisions}
        self.moves: dict[Slot, Move] = {each.slot: each for each in previous.rollouts}
        self.routing_pending_since = previous.routing_pending_since
        self.direct_backends: tuple[DirectBackend, ...] = ()
        self.deferred = 0  # new replicas that a hand-over starts once old ones have drained
        self.drains: dict[str, Drain] = {}  # by revision
        self.moving: dict[str, tuple[Replica, ...]] = {}  # a revision's replicas during its drain
        self.warm: dict[str, tuple[Replica, ...]] = {}  # those beyond a revision's count
        known = previous.trials if inputs.trials is None else inputs.trials
        self.trials: dict[Slot, Trial] = {each.slot: each for each in known}
        self.group_counts: dict[str, GroupCounts] = {}  # by revision
        self.panics: dict[str, float] = {}
        self.wake_at: float | None = None

    def copy(self) -> "ServiceState":
        other = copy.copy(self)
        other.rollouts, other.records = dict(self.rollouts), dict(self.records)
        other.moves, other.panics = dict(self.moves), dict(self.panics)
        other.drains, other.moving = dict(self.drains), dict(self.moving)
        other.warm = dict(self.warm)
        return other

    @property
    def completed(self) -> str:
        return self.rollouts["default"].completed

    @property
    def paused(self) -> bool:
        return self.rollouts["default"].frozen

    @property
    def kept(self) -> frozenset[str]:
        """Earlier defaults, whose sets stay at zero replicas as the way back."""
        return frozenset(self.rollouts["default"].ways_back) - {"", self.completed}

    @property
    def routing_is_overdue(self) -> bool:
        since = self.routing_pending_since
        return since is not None and self.now >= since.timestamp() + self.inputs.routing_timeout

    @property
    def moment(self) -> datetime:
        return to_datetime(self.now)

    @property
    def destination(self) -> str:
        """Where the default slot is headed: the spec's revision, or back if that is aborted."""
        return self.rollouts["default"].heading

    @property
    def default_members(self) -> list[str]:
        """The revisions that the default slot sizes."""
        sharing = (name for name, record in self.records.items() if record.shares_default)
        return list(filter(None, dict.fromkeys((self.completed, *sharing, self.destination))))

    @property
    def canary(self) -> str:
        """The spec's canary, unless it is aborted or the default slot sizes it."""
        rollout = self.rollouts.get("canary")
        if rollout is None or rollout.abort or rollout.target in self.default_members:
            return ""
        return rollout.target

    @property
    def retiring(self) -> list[str]:
        """Former canaries, which keep a share until the default slot can carry it."""
        placed = (*self.default_members, self.canary)
        return [name for name, x in self.records.items() if x.canary_percent and name not in placed]

    @property
    def active(self) -> list[str]:
        return [*self.default_members, *filter(None, [self.canary]), *self.retiring]

    @property
    def restarts(self) -> tuple[Restart, ...]:
        return tuple(each for name in self.active for each in self.observed(name).restarts)

    def set(self, name: str, /, **changes: Any) -> None:
        self.records[name] = replace(self.records[name], **changes)

    def wake(self, at: float | None) -> None:
        if at is not None and at > self.now:
            self.wake_at = at if self.wake_at is None else min(at, self.wake_at)

    def observed(self, name: str) -> ObservedRevision:
        return self.inputs.revisions.get(name, _ABSENT)

    def replicas(self, name: str) -> tuple[Replica, ...]:
        """The replicas that it should have, whether or not they exist yet."""
        return self.observed(name).best(self.records[name].replicas, self.counts)

    def replicas_of_set(self, name: str) -> tuple[Replica, ...]:
        """The same, with those that a drain adds and without those that it takes out."""
        if name in self.moving:
            return self.moving[name]
        return (*self.replicas(name), *self.warm.get(name, ()))

    def running(self, name: str) -> int:
        """Its replicas that count toward the ceiling: a draining one does, and a warm one not."""
        observed, record = self.observed(name), self.records[name]
        existing = len(observed.replicas) - record.warm_replicas
        return max(record.replicas, existing) + observed.draining

    def ready(self, name: str) -> int:
        return sum(replica.ready for replica in self.replicas(name))

    def counts(self, replica: Replica, *, new: bool = True) -> bool:
        counts_at = replica.counts_at(self.intent.rollout.min_ready_seconds if new else 0)
        if replica.ready:
            self.wake(counts_at)
        return self.now >= counts_at

    def available(self, name: str) -> int:
        return sum(map(self.counts, self.replicas(name)))

    def timeouts(self, name: str) -> Timeouts:
        template = self.observed(name).template
        cliques = template.cliques if template else ()
        return timeouts_for(self.intent.rollout, (each.spec.pod_spec for each in cliques))

    def budget(self, replicas: int) -> Budget:
        return slot_budget(
            self.intent, replicas, without_surge=bool(self.rollouts["default"].without_surge)
        )

    def is_overdue(self, name: str, replica: Replica) -> bool:
        """It is not ready, and too old for that to be a slow start."""
        if replica.ready or replica.placed_at is None:
            return False
        due = replica.placed_at + self.timeouts(name).ready
        self.wake(due)
        return self.now >= due

    def scaling(self, name: str) -> Scaling:
        record, intent = self.records[name], self.intent
        maximum = record.max_replicas or MAX_REPLICAS
        unbounded = not record.max_replicas
        return Scaling(
            record.min_replicas, maximum, intent.target, intent.window_seconds, unbounded
        )

    def autoscaled(self, name: str, *, current: int, also: tuple[str, ...] = ()) -> int:
        """The count for the load on `name` and `also` together, within the bounds of `name`."""
        load: Load = sum((self.observed(each).load for each in also), self.observed(name).load)
        if any(each.revision in (name, *also) for each in self.inputs.previous.direct_backends):
            load = load.incomplete()  # the routers don't see what a gateway sends straight to pods
        replicas = [replica for each in (name, *also) for replica in self.replicas(each)]
        times = (replica.ready_since for replica in replicas)
        scale = autoscale(
            self.scaling(name),
            load,
            current=current,
            placed=sum(replica.placed for replica in replicas),
            ready_since=tuple(time for time in times if time is not None),
            routed_at=to_seconds(self.records[name].routed_at),
            now=self.now,
        )
        if scale.panicked_at is not None:
            self.panics[name] = scale.panicked_at
        self.wake(scale.recheck_at)
        return scale.replicas

    def follow(self, slot: Slot, **observed: Any) -> bool:
        """Gives the slot's rollout these `Facts`. Returns whether it has ended."""
        rollout = self.rollouts[slot]
        probation = probation_for(self.intent.rollout) if slot == "default" else math.inf
        timed = slot == "default" and rollout.probation is not None
        idle = timed and not self.records[rollout.completed].replicas
        # The default that a canary would return to may have been replaced since.
        available = self.available(rollout.heading) if rollout.heading in self.records else 0
        facts = Facts(probation, idle, available=available, **observed)
        self.rollouts[slot] = follow_facts(rollout, facts, self.now)
        return not self.rollouts[slot].moving

    def roll(self, slot: Slot, strategy: Strategy, **fields: Any) -> None:
        """Records how the slot is moving."""
        rollout = self.rollouts[slot]
        started_at = rollout.started_at or self.moment
        self.moves[slot] = Move(slot, strategy, rollout.heading, started_at, **fields)

    def take_over(self, slot: Slot) -> None:
        """Once the slot's rollout has ended. The revision's idle clock starts now."""
        self.moves.pop(slot, None)
        self.set(self.rollouts[slot].heading, verified=True, routed_at=self.moment)
        if slot == "default":
            for each in self.records:
                self.set(each, shares_default=False, step_percent=None)
