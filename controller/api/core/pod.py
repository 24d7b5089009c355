"""The little that is kept of each pod, worked out once when its JSON arrives."""

from datetime import datetime

import msgspec

from controller.api import labels
from controller.api.core.demand import Demand, SchedulingSpec, demand_of
from controller.api.core.excerpt import excerpt
from controller.api.times import to_seconds
from controller.kube.objects import Model, ObjectMeta, Resource

CREATING = frozenset({"ContainerCreating", "PodInitializing"})
PULL_ERRORS = frozenset(
    {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed"}
)
# Waiting reasons that no amount of loading time cures.
LASTING_ERRORS = PULL_ERRORS | {
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ImageInspectError",
    "InvalidImageName",
    "PostStartHookError",
    "PreCreateHookError",
    "PreStartHookError",
    "RunContainerError",
}
PULLING = "Pulling"
STARTING = "Starting"
PROBE_FAILING = "ReadinessProbeFailing"
# The runtime could not run the command. Between tries, the waiting reason is CrashLoopBackOff.
_NEVER_RAN = frozenset({"ContainerCannotRun", "StartError"})
# The kubelet lost track of the container, as after a reboot of its node.
_NOT_CRASHES = frozenset({"ContainerStatusUnknown", "Unknown"})
_STEADY_MARGIN = 5.0  # timestamps are cut to the second, and run times vary
_STEADY_AT_MOST = 600.0  # a container that ran for days need not do so again


class Trouble(Model, frozen=True, gc=False):
    """Why a placed pod is not ready."""

    container: str
    reason: str
    message: str = ""
    exit_code: int | None = None
    failing: bool = False  # it crashed, or runs and does not pass its readiness probe
    lasting: bool = False  # no amount of loading time cures it

    @property
    def starting(self) -> bool:
        """Nothing has gone wrong. A model that is loading fails its probe, and is only starting."""
        return self.reason == STARTING or not (self.failing or self.lasting)


class Crash(Model, frozen=True, gc=False):
    """The last run of a container that ended, though it was meant to go on."""

    container: str
    count: int  # how many of its runs have ended
    started_at: float
    seconds: float
    exit_code: int | None
    message: str
    reason: str = "Error"


class Pod(Model, frozen=True, gc=False):
    metadata: ObjectMeta
    demand: Demand
    node: str = ""
    ip: str = ""
    gates: tuple[str, ...] = ()
    finished: bool = False  # Succeeded or Failed: it holds no resources and won't run again
    ready: bool = False
    ready_changed_at: float = 0.0
    scheduled_at: float = 0.0
    scheduler_message: str = ""  # why the scheduler could not place it
    trouble: Trouble | None = None
    last_crash: Crash | None = None
    steady_at: float = 0.0  # by when its restarted containers will have outlasted their last run
    nominated_node: str = ""  # where the scheduler is making room for it
    started: bool = False  # past the phase Pending
    ended_runs: int = 0  # of all its containers, other than an init container's that succeeded

    @property
    def created_at(self) -> float:
        return to_seconds(self.metadata.creation_timestamp)

    @property
    def healthy(self) -> bool:
        """Placed and either ready or still starting. A ready pod's earlier crashes are forgiven."""
        failing = self.finished or (self.trouble is not None and self.trouble.failing)
        return bool(self.node) and (self.ready or not failing)

    @property
    def loading(self) -> bool:
        """Placed and on its way to being ready for the first time, with nothing gone wrong."""
        unready = bool(self.node) and not (self.ready or self.finished)
        return unready and (self.trouble is None or self.trouble.starting)

    @property
    def rejected(self) -> bool:
        """The kubelet refused to run it, although the scheduler had chosen that node."""
        unrun = self.trouble is not None and self.trouble.lasting and not self.trouble.container
        return self.finished and unrun and bool(self.node)

    @property
    def held(self) -> bool:
        return labels.GATE in self.gates

    @property
    def other_gates(self) -> list[str]:
        return [gate for gate in self.gates if gate != labels.GATE]

    @property
    def draining(self) -> bool:
        return labels.DRAINING in self.metadata.annotations


class _Condition(Model, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class _Detail(Model, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _State(Model, frozen=True):
    waiting: _Detail | None = None
    running: _Detail | None = None
    terminated: _Detail | None = None


class _ContainerStatus(Model, frozen=True):
    name: str = ""
    ready: bool = False
    started: bool | None = None
    restart_count: int = 0
    state: _State = _State()
    last_state: _State = _State()


class _Status(Model, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    nominated_node_name: str = ""
    conditions: tuple[_Condition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class _Wire(Model, frozen=True):
    metadata: ObjectMeta
    spec: SchedulingSpec = SchedulingSpec()
    status: _Status = _Status()


_decode_wire = msgspec.json.Decoder(_Wire).decode
_ABSENT = _Condition()


def decode_pod(raw: bytes | msgspec.Raw) -> Pod:
    wire = _decode_wire(raw)
    conditions = {condition.type: condition for condition in wire.status.conditions}
    readiness = conditions.get("Ready", _ABSENT)
    scheduling = conditions.get("PodScheduled", _ABSENT)
    finished = wire.status.phase in ("Succeeded", "Failed")
    ready = readiness.status == "True" and not finished
    node = wire.spec.node_name or ""
    refused = scheduling.status == "False" and scheduling.reason != "SchedulingGated"
    last_crash, steady_at = _crashes(wire.status)
    if earlier := earlier_crash(wire.metadata.annotations.get(labels.EARLIER_CRASH, "")):
        last_crash, steady_at = _after(earlier, last_crash, steady_at, wire.status)
    return Pod(
        metadata=wire.metadata,
        demand=demand_of(wire.spec, pinned=labels.PINNED in wire.metadata.annotations),
        node=node,
        ip=wire.status.pod_ip,
        gates=tuple(gate.name for gate in wire.spec.scheduling_gates or ()),
        finished=finished,
        ready=ready,
        ready_changed_at=to_seconds(readiness.last_transition_time),
        scheduled_at=to_seconds(scheduling.last_transition_time) if node else 0.0,
        scheduler_message=scheduling.message if refused and not node else "",
        trouble=None if ready else _trouble(wire.status, conditions),
        last_crash=last_crash,
        steady_at=steady_at,
        nominated_node="" if node else wire.status.nominated_node_name,
        started=wire.status.phase not in ("", "Pending"),
        ended_runs=_ended_runs(wire.status),
    )


def earlier_crash(annotation: str) -> Crash | None:
    try:
        return msgspec.json.decode(annotation, type=Crash) if annotation else None
    except msgspec.DecodeError:
        return None


def _after(
    earlier: Crash, own: Crash | None, steady_at: float, status: _Status
) -> tuple[Crash, float]:
    """A group restart replaces the pod that crashed, so its successor counts as restarted."""
    if own:
        return msgspec.structs.replace(own, count=own.count + earlier.count), steady_at
    runs = (each.state.running for each in status.container_statuses)
    began = max((to_seconds(each.started_at) for each in runs if each), default=0.0)
    return earlier, began and began + _steady_after(earlier.seconds)


def _steady_after(last_run: float) -> float:
    return min(2 * last_run + _STEADY_MARGIN, _STEADY_AT_MOST)


def _ended_runs(status: _Status) -> int:
    """The same before and after the kubelet restarts a container that has ended."""
    done = [each for each in status.init_container_statuses if _has_finished(each)]
    return sum(
        each.restart_count
        + bool(each.state.terminated or (each.state.waiting and each.last_state.terminated))
        for each in (*status.init_container_statuses, *status.container_statuses)
    ) - len(done)


def _crashes(status: _Status) -> tuple[Crash | None, float]:
    """A container with no probe is Ready between crashes, so Ready alone proves little."""
    latest, steady_at = None, 0.0
    sidecars = (each for each in status.init_container_statuses if not _has_finished(each))
    for container in (*sidecars, *status.container_statuses):
        running = container.state.running
        ended = container.state.terminated or container.last_state.terminated
        if ended is None or ended.reason in _NOT_CRASHES:
            continue
        finished_at = to_seconds(ended.finished_at)
        started_at = to_seconds(ended.started_at) or finished_at  # none if it could not start
        seconds, count = finished_at - started_at, container.restart_count + (running is None)
        if running:
            steady_at = max(steady_at, to_seconds(running.started_at) + _steady_after(seconds))
        if latest is None or (count > 1, started_at) > (latest.count > 1, latest.started_at):
            how = ended.exit_code, _last_words(ended), ended.reason or "Error"
            latest = Crash(container.name, count, started_at, seconds, *how)
    return latest, steady_at


def _has_finished(init_container: _ContainerStatus) -> bool:
    ended = init_container.state.terminated
    return ended is not None and not ended.exit_code


def _last_words(ended: _Detail) -> str:
    """A container that is killed for its memory logs nothing about it, so the reason leads."""
    said = excerpt(ended.message)
    if said and ended.reason not in ("", "Error", "Completed"):
        return f"{ended.reason}: {said}"
    return said or ended.reason


def _trouble(status: _Status, conditions: dict[str, _Condition]) -> Trouble | None:
    if status.phase == "Failed" and status.reason:
        rejected = status.message.startswith("Pod was rejected") or not status.container_statuses
        return Trouble("", status.reason, excerpt(status.message), failing=True, lasting=rejected)
    readiness = conditions.get("Ready", _ABSENT)
    # Ready=False dates from the pod's first status, unless the pod has been ready since.
    changed_at = to_seconds(readiness.last_transition_time)
    initialized_at = to_seconds(conditions.get("Initialized", _ABSENT).last_transition_time)
    ready_until = changed_at if changed_at > initialized_at else 0.0
    found = [
        _container_trouble(container, ready_until, init=init)
        for init, containers in (
            (True, status.init_container_statuses),
            (False, status.container_statuses),
        )
        for container in containers
        if not container.ready
    ]
    if found:
        return max(found, key=lambda each: (each.lasting, not each.starting, each.failing))
    if status.container_statuses:  # the containers are fine: a lost node or a readiness gate
        return Trouble("", readiness.reason or "PodNotReady", readiness.message, failing=True)
    return None


def _container_trouble(container: _ContainerStatus, ready_until: float, *, init: bool) -> Trouble:
    name, waiting, running = container.name, container.state.waiting, container.state.running
    ended = container.state.terminated or container.last_state.terminated
    if ended and init and not ended.exit_code:
        ended = None
    if waiting and waiting.reason in LASTING_ERRORS:
        code, said = ended.exit_code if ended else None, excerpt(waiting.message)
        return Trouble(name, waiting.reason, said, code, failing=bool(ended), lasting=True)
    if ended:
        backing_off = waiting.reason if waiting and waiting.reason not in CREATING else ""
        reason, said = backing_off or ended.reason or "Error", _last_words(ended)
        lasting = ended.reason in _NEVER_RAN and not running
        return Trouble(name, reason, said, ended.exit_code, failing=True, lasting=lasting)
    if waiting:
        return Trouble(name, waiting.reason or "Waiting", excerpt(waiting.message))
    if container.started and not init:
        was_ready = ready_until > to_seconds(running.started_at if running else None)
        return Trouble(name, PROBE_FAILING if was_ready else STARTING, failing=True)
    return Trouble(name, STARTING)


POD = Resource("v1", "Pod", "pods", decode_pod)
