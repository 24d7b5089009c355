"""A KFService's status: what is in force, and every decision that must outlive the controller."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

from controller.api.conditions import Conditions, LastErrors, ObservedGeneration, StateName
from controller.api.disruptions import Drains, Restarts
from controller.api.failures import Failures
from controller.api.kfservice.groups import GroupCounts
from controller.api.kfservice.rollout import ServiceRollout
from controller.api.kfservice.routing import Routing
from controller.api.kfservice.routing_spec import RoutingSpec
from controller.api.kfservice.trial import Trial
from controller.api.rollout import Clocks, Rollout
from controller.api.schema import doc
from controller.kube.objects import Model

CONTAINERS_HEALTHY = "ContainersHealthy"
MODELS_ROUTED = "ModelsRouted"
RESOURCES_PROVISIONED = "ResourcesProvisioned"

Slot = Literal["default", "canary"]
Strategy = Literal["Create", "BlueGreen", "HandOver", "Canary"]

_Revision = Annotated[str, doc("The revision, which is also the name of its PodCliqueSet.")]
_Why = Annotated[str, doc("Unschedulable, GangIncomplete, NotReady or the like.")]
_Detail = Annotated[str, doc("The shortfall, or the pod and container at fault.")]
_Minimum = Annotated[int, doc("Its fewest replicas.")]
_Maximum = Annotated[int, doc("Its most replicas. 0: no limit.")]


class SlotStatus(Model, frozen=True):
    """The revision that fills a slot now. During a rollout it may not be the spec's."""

    name: _Revision
    ready: Annotated[bool, doc("Whether it serves, or rests at zero replicas and can wake.")]
    replicas: Annotated[int, doc("The slot's ready replicas.")]
    traffic: Annotated[int, doc("The percentage of shared traffic that the routers give it.")]
    url: Annotated[str, doc("The canary's own address.")] = ""


class SlotSpec(Model, frozen=True):
    """A slot of the spec."""

    revision: _Revision
    min_replicas: _Minimum = 0
    max_replicas: _Maximum = 0


class AcceptedSpec(Model, frozen=True):
    """The last valid spec, which runs on while a later one is invalid."""

    default: SlotSpec
    canary: SlotSpec | None = None
    canary_traffic_percent: Annotated[int, doc("As in the spec.")] = 0
    rollout: ServiceRollout = ServiceRollout()
    target: Annotated[float, doc("Requests in flight for each replica.")] = 1.0
    window_seconds: Annotated[float, doc("The autoscaler's stable window.")] = 60.0
    routing: RoutingSpec = RoutingSpec()
    ignored: Annotated[tuple[str, ...], doc("The annotations that have no effect, and why.")] = ()
    group_counts: Annotated[tuple[GroupCounts, ...], doc("Of the slots that have groups.")] = ()


class RevisionAbort(Model, frozen=True):
    """Why the revision was aborted."""

    reason: _Why
    message: _Detail
    at: Annotated[datetime, doc("When it was aborted.")]


class RevisionStatus(Model, frozen=True):
    """A revision that is in the spec, serves, or is on its way out."""

    name: _Revision
    min_replicas: _Minimum = 0
    max_replicas: _Maximum = 0
    replicas: Annotated[int, doc("The replicas that it should have.")] = 0
    ready_replicas: Annotated[int, doc("Those that take requests.")] = 0
    lost_replicas: Annotated[int, doc("Those that were ready and no longer are.")] = 0
    verified: Annotated[bool, doc("Whether its first replicas have been ready.")] = msgspec.field(
        default=False, name="proven"
    )
    failing: Annotated[bool, doc("It failed or could not wake, and is not ready again.")] = False
    shares_default: Annotated[bool, doc("Whether it is part of a hand-over.")] = False
    canary_percent: Annotated[
        int, doc("Its share as a canary, which it keeps until another revision can carry it.")
    ] = 0
    routed: Annotated[bool, doc("Whether a routing that may be in force names it.")] = False
    routed_at: Annotated[datetime | None, doc("When its idle clock last started afresh.")] = None
    traffic: Annotated[int, doc("Its percentage of shared traffic in the routing in force.")] = 0
    remake: Annotated[bool, doc("Its PodCliqueSet is to be made anew, for a retry.")] = False
    abort: RevisionAbort | None = None
    step_percent: Annotated[
        int | None, doc("Its share of the default slot, if steps and not its replicas set that.")
    ] = None
    warm_replicas: Annotated[int, doc("Further ready replicas, which keepPrevious keeps.")] = 0
    warm_until: Annotated[datetime | None, doc("Set once another has taken over.")] = None


class TimedReplica(Model, frozen=True):
    """A replica that a rollout waits for."""

    index: Annotated[int, doc("The index of its pod, or of its set replica for a gang.")]
    clocks: Clocks


class Blocker(Model, frozen=True):
    """Of the replicas that a rollout waits for, the one whose deadline comes first."""

    replica: Annotated[int, doc("Its index.")]
    clock: Annotated[Literal["Schedule", "Ready"], doc("Which timeout applies.")]
    on_deadline: Annotated[str, doc("Abort, ContinueWithoutSurge or Wait.")]
    deadline: Annotated[datetime | None, doc("Absent while the clock stands still.")] = None
    expired: Annotated[bool, doc("Whether the deadline has passed.")] = False
    reason: _Why = ""
    message: _Detail = ""


class Move(Model, frozen=True):
    """A slot's move to another revision."""

    slot: Annotated[Slot, doc("The slot.")]
    strategy: Annotated[Strategy, doc("How traffic moves. Create has nothing to go back to.")]
    to_revision: Annotated[str, doc("The revision that it moves to.")]
    started_at: Annotated[datetime, doc("When it began.")]
    from_revision: Annotated[str, doc("The revision that serves meanwhile.")] = ""
    rollback: Annotated[bool, doc("Whether it undoes an aborted hand-over.")] = False
    replicas: Annotated[int, doc("Ready replicas of `toRevision` that complete it.")] = 0
    most_ready: Annotated[int, doc("The most of them that have counted at once.")] = 0
    last_progressed_at: Annotated[datetime | None, doc("When `mostReady` last rose.")] = None
    without_surge: Annotated[bool, doc("Whether ContinueWithoutSurge has applied.")] = False
    yielded_replicas: Annotated[int, doc("Broken old replicas that gave up their room.")] = 0
    waiting_for: Annotated[
        str, doc("The workload whose update holds the room that this one needs.")
    ] = ""
    timed: Annotated[tuple[TimedReplica, ...], doc("The replicas that it waits for.")] = ()
    blocker: Blocker | None = None


class DirectBackend(Model, frozen=True):
    """A revision that the Gateway may send requests to without the router."""

    revision: _Revision
    leaving: Annotated[bool, doc("Whether the routes are to stop naming it.")] = False
    kept_until: Annotated[
        datetime | None, doc("Set once routes without it are accepted: its pods stay until then.")
    ] = None


class ServiceStatus(Model, frozen=True):
    """What is being served."""

    observed_generation: ObservedGeneration = -1
    state: StateName = ""
    rollout: Annotated[Rollout | None, doc("Where spec.default's rollout stands.")] = None
    canary_rollout: Annotated[Rollout | None, doc("Where spec.canary's rollout stands.")] = None
    conditions: Conditions = ()
    last_errors: LastErrors = ()
    url: Annotated[str, doc("The shared address.")] = ""
    default: SlotStatus | None = None
    canary: SlotStatus | None = None
    completed_revision: Annotated[str, doc("The last default that took over.")] = ""
    previous_revision: Annotated[str, doc("The default that completed before that one.")] = ""
    aborted_revision: Annotated[str, doc("Set while a revision in the spec is aborted.")] = ""
    rollouts: Annotated[tuple[Move, ...], doc("Those under way.", keyed_by="slot")] = ()
    revisions: Annotated[tuple[RevisionStatus, ...], doc("All of them.", keyed_by="name")] = ()
    group_counts: Annotated[
        tuple[GroupCounts, ...], doc("Also of the latest retired revisions.", keyed_by="revision")
    ] = ()
    routing: Annotated[Routing, doc("What the routers are told to do.")] = Routing()
    routing_pending_since: Annotated[
        datetime | None, doc("Set until `routing` is known to be in force.")
    ] = None
    direct_backends: Annotated[
        tuple[DirectBackend, ...], doc("Only with a Gateway.", keyed_by="revision")
    ] = ()
    accepted: AcceptedSpec | None = None
    observed_retry: Annotated[str, doc("The last tidegate.io/retry value acted on.")] = ""
    observed_abort: Annotated[str, doc("The tidegate.io/abort value that was acted on.")] = ""
    observed_promote: Annotated[str, doc("The last tidegate.io/promote value acted on.")] = ""
    trials: Annotated[
        tuple[Trial, ...], doc("How each slot's new revision compares.", keyed_by="slot")
    ] = ()
    failures: Failures = ()
    drains: Drains = ()
    restarts: Restarts = ()

    def revision(self, name: str) -> RevisionStatus | None:
        return next((each for each in self.revisions if each.name == name), None)

    def trial(self, slot: Slot) -> Trial | None:
        return next((each for each in self.trials if each.slot == slot), None)

    def move(self, slot: Slot) -> Move | None:
        return next((each for each in self.rollouts if each.slot == slot), None)
