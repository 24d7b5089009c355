"""What one pass knows, and the next status while the phases of that pass are writing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from controller.api import labels
from controller.api.kfservice.status import (
    DirectBackend,
    Intent,
    Rollout,
    ServiceStatus,
    Slot,
    Strategy,
)
from controller.api.limits import MAX_REPLICAS
from controller.api.times import to_datetime, to_seconds
from controller.planning.rollout.budget import Timeouts, timeouts_for
from controller.planning.serving.autoscaling import Load, Scaling, autoscale
from controller.planning.serving.gateway_routes import GatewayView
from controller.planning.serving.observed import Replica, Revision

_ABSENT = Revision()


class Steering(NamedTuple):
    paused: bool = False
    abort: str = ""
    retry: str = ""

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> "Steering":
        paused = annotations.get(labels.PAUSED) == "true"
        return cls(paused, annotations.get(labels.ABORT, ""), annotations.get(labels.RETRY, ""))


@dataclass(frozen=True)
class ServicePlanInput:
    """All that a decision depends on."""

    intent: Intent  # the spec or, while that is invalid, the last valid one
    previous: ServiceStatus
    revisions: Mapping[str, Revision]
    now: float
    steering: Steering = field(default_factory=Steering)
    routing_obeyed: bool = True  # whether `previous.routing` is in force everywhere
    routing_timeout: float = 300.0  # after this, a router that can't be asked is not waited for
    ahead: str = ""  # the KFService whose rollout has its turn before `previous`'s default one
    generation: int = 1
    invalid: str = ""  # why the spec is not the intent
    conflict: str = ""  # why a Service of ours can't be made
    url: str = ""
    canary_url: str = ""
    gateway: GatewayView | None = None


class ServiceState:
    def __init__(self, inputs: ServicePlanInput) -> None:
        previous = inputs.previous
        self.inputs = inputs
        self.intent, self.now = inputs.intent, inputs.now
        self.records = {record.name: record for record in previous.revisions}
        self.rollouts: dict[Slot, Rollout] = {each.slot: each for each in previous.rollouts}
        self.completed = previous.completed_revision
        self.observed_abort = previous.observed_abort
        self.routing_pending_since = previous.routing_pending_since
        self.direct_backends: tuple[DirectBackend, ...] = ()
        self.panics: dict[str, float] = {}
        self.wake_at: float | None = None

    @property
    def moment(self) -> datetime:
        return to_datetime(self.now)

    @property
    def destination(self) -> str:
        """Where the default slot is headed: the spec's revision, or back if that is aborted."""
        wanted = self.intent.default.revision
        return self.completed if self.records[wanted].abort else wanted

    @property
    def default_members(self) -> list[str]:
        """The revisions that the default slot sizes."""
        sharing = (name for name, record in self.records.items() if record.shares_default)
        return list(filter(None, dict.fromkeys((self.completed, *sharing, self.destination))))

    @property
    def canary(self) -> str:
        """The spec's canary, unless it is aborted or the default slot sizes it."""
        name = self.intent.canary.revision if self.intent.canary else ""
        return "" if not name or self.records[name].abort or name in self.default_members else name

    @property
    def waiting_for(self) -> str:
        """A new target starts by trying for room, and joins the line only if it finds none."""
        rollout = self.rollouts.get("default")
        same = rollout is not None and rollout.to_revision == self.destination
        return self.inputs.ahead if same and not self.records[self.destination].verified else ""

    @property
    def active(self) -> list[str]:
        return [*self.default_members, *filter(None, [self.canary])]

    def set(self, name: str, /, **changes: Any) -> None:
        self.records[name] = replace(self.records[name], **changes)

    def wake(self, at: float | None) -> None:
        if at is not None and at > self.now:
            self.wake_at = at if self.wake_at is None else min(at, self.wake_at)

    def observed(self, name: str) -> Revision:
        return self.inputs.revisions.get(name, _ABSENT)

    def replicas(self, name: str) -> tuple[Replica, ...]:
        """The replicas that it should have, whether or not they exist yet."""
        return self.observed(name).best(self.records[name].replicas)

    def ready(self, name: str) -> int:
        return sum(replica.ready for replica in self.replicas(name))

    def counts(self, replica: Replica) -> bool:
        return replica.counts(self.intent.rollout.min_ready_seconds, self.now)

    def available(self, name: str) -> int:
        return sum(map(self.counts, self.replicas(name)))

    def timeouts(self, name: str) -> Timeouts:
        return timeouts_for(self.intent.rollout, self.observed(name).pod_specs)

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
        return Scaling(record.min_replicas, maximum, intent.target, intent.window_seconds)

    def autoscaled(self, name: str, *, current: int, also: tuple[str, ...] = ()) -> int:
        """The count for the load on `name` and `also` together, within the bounds of `name`."""
        load: Load = sum((self.observed(each).load for each in also), self.observed(name).load)
        if any(each.revision in (name, *also) for each in self.inputs.previous.direct_backends):
            load = load.incomplete()  # the routers don't see what a gateway sends straight to pods
        times = (replica.ready_since for each in (name, *also) for replica in self.replicas(each))
        scale = autoscale(
            self.scaling(name),
            load,
            current=current,
            ready_since=tuple(time for time in times if time is not None),
            routed_at=to_seconds(self.records[name].routed_at),
            now=self.now,
        )
        if scale.panicked_at is not None:
            self.panics[name] = scale.panicked_at
        self.wake(scale.recheck_at)
        return scale.replicas

    def roll(self, slot: Slot, strategy: Strategy, to: str, **changes: Any) -> None:
        """Records the slot's rollout. One to the same revision keeps its clocks."""
        rollout = self.rollouts.get(slot)
        if rollout is None or rollout.to_revision != to:
            rollout = Rollout(slot, strategy, to, self.moment)
        if (available := self.available(to)) > rollout.most_ready:
            changes |= {"most_ready": available, "last_progressed_at": self.moment}
        self.rollouts[slot] = replace(rollout, strategy=strategy, **changes)

    def prove(self, slot: Slot, name: str) -> None:
        """Ends the slot's rollout. The revision's idle clock starts now."""
        self.rollouts.pop(slot, None)
        self.set(name, verified=True, routed_at=self.moment)
        if slot == "default":
            self.completed = name
            for each in self.records:
                self.set(each, shares_default=False)
