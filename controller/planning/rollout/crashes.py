"""When crashes are evidence against a revision that has already been ready."""

from collections.abc import Iterable, Sequence

from controller.api.conditions import CRASH_LOOPING
from controller.api.core.pod import Pod
from controller.api.rolling_update import RollingUpdate
from controller.api.rollout import Abort, AbortKind, Phase, Rollout, Stopwatch
from controller.api.times import format_duration, to_datetime, to_seconds
from controller.planning.diagnosis import describe_crash
from controller.planning.rollout.budget import Budget, probation_for
from controller.planning.rollout.clocks import elapsed
from controller.planning.rollout.lifecycle import abort_now


def looping_pod(rollout: Rollout, pods: Sequence[Pod], now: float) -> Pod | None:
    """Among one unit's pods, one whose container has crashed twice since the watch began.

    The run that crashed last must itself be a restart, begun after that time. So a single restart
    is no loop, even in a pod that needed several tries to start.
    """
    if rollout.watched_since is None:
        return None
    since = int(to_seconds(rollout.watched_since))
    for pod in pods:
        crash = pod.last_crash
        recovered = pod.ready and now >= pod.steady_at
        if crash and crash.count > 1 and crash.started_at > since and not recovered:
            return None if any(_is_disrupted(each, pod) for each in pods) else pod
    return None


def crash_abort(
    rollout: Rollout,
    component: str,
    units: Iterable[Sequence[Pod]],
    *,
    settings: RollingUpdate,
    budget: Budget,
    planned: int,
    now: float,
) -> Abort | None:
    """An abort if crash loops alone take the component below its floor.

    `units` are the pods of each whole unit on the target. `planned` is how many units of any
    revision the component should have now, so one that is missing counts as healthy.
    """
    if not _is_watched(rollout, settings, now):
        return None
    looping = [pod for pods in units if (pod := looping_pod(rollout, pods, now))]
    floor = max(1, budget.floor)
    if not looping or planned - len(looping) >= floor:
        return None
    when = "during the update"
    if rollout.probation:
        since = format_duration(now - to_seconds(rollout.watched_since))
        when = f"{since} after revision {rollout.target} took over"
    message = (
        f"crash loops took {component} below its floor of {floor}, {when}: "
        f"{describe_crash(looping[0])}"
    )
    kind = AbortKind.CRASHED
    return abort_now(kind, CRASH_LOOPING, message, now, settings="", component=component)


def stable_on_probation(rollout: Rollout, now: float) -> Rollout | None:
    """To judge a stable revision whose probation was cut short as if that had gone on."""
    if rollout.stable_watched_since is None:
        return None
    watch = rollout.probation if rollout.abort else None
    return Rollout(
        Phase.PROBATION,
        rollout.stable,
        rollout.previous,
        watched_since=rollout.stable_watched_since,
        probation=watch or Stopwatch(to_datetime(now)),
    )


def _is_watched(rollout: Rollout, settings: RollingUpdate, now: float) -> bool:
    allowed = probation_for(settings)
    if rollout.probation:
        return elapsed(rollout.probation, now) < allowed
    updating = rollout.phase is Phase.PROGRESSING and rollout.watched_since is not None
    return updating and bool(allowed) and settings.on_ready_timeout != "Wait"


def _is_disrupted(peer: Pod, looping: Pod) -> bool:
    """Workers often crash until their leader is back from an eviction or a lost node."""
    if peer.ready:
        return False
    lost = not peer.node or (peer.trouble is not None and not peer.trouble.container)
    restarting = peer.created_at > looping.scheduled_at and peer.last_crash is None
    return lost or restarting
