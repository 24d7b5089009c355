"""Restarts a group replica or a set replica whole, once one of its pods has failed.

The record is stored first. Then the pods with its stamp go, and new ones are made behind the gate,
where they keep the room. The gate lifts once the old pods have stopped and the back-off is over.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.core.pod import Crash, Pod, earlier_crash
from controller.api.disruptions import Restart, RestartCause
from controller.api.hashing import content_hash
from controller.api.times import to_datetime, to_seconds
from controller.planning.diagnosis import NOT_READY, Cause, failure_of, last_crash_of
from controller.planning.rollout.steps import Because
from controller.planning.workload.awaited import unit_hash
from controller.planning.workload.components import ReplicaPlan
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.observed import (
    Children,
    ComponentView,
    ReplicaView,
    SetView,
    UnitView,
)
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.roster import Enrolled, roster_of

MAX_RESTARTS = 128  # bounds the status
# A broken gang's requests are unlikely to end well, so they get only this long to.
DRAIN_SECONDS = 5.0
STOP_MARGIN = 5.0  # past its grace period; a pod on a lost node never stops
_STREAK_ENDS_AFTER = 600.0


@dataclass(frozen=True, slots=True)
class _Scope:
    """What restarts together."""

    name: str
    stamp_key: str
    units: Sequence[tuple[ComponentView, UnitView]]

    def stamp(self, children: Children) -> str:
        """If all of its pods were deleted at once, those that have yet to stop tell."""
        live = (unit.annotation(self.stamp_key) for _, unit in self.units)
        if found := next(filter(None, live), ""):
            return found
        stopping = {pod.metadata.annotations.get(self.stamp_key) for pod in children.terminating}
        members = (member for _, unit in self.units for member in unit.members)
        rosters = (roster_of(children, each.clique) for each in members)
        return next((each.stamp for each in rosters if each and each.stamp in stopping), "")


class _Failure(NamedTuple):
    at: float
    hostname: str
    cause: RestartCause
    crash: Crash | None


def find_restarts(view: SetView, revisions: Revisions, inputs: SetPlanInput) -> dict[str, Restart]:
    """The stored records and any new ones, by name. Marks the units that they end."""
    records = {each.name: each for each in inputs.status.restarts}
    if not (records or inputs.spec.template.restarts_whole):
        return records
    under_way = sum(each.recovered_at is None for each in records.values())
    for scope, policy in (each for replica in view.replicas for each in _scopes(replica, inputs)):
        record, stamp = records.get(scope.name), scope.stamp(inputs.children)
        ended = any(unit.replace_because for _, unit in scope.units)
        may_begin = policy != "None" and not (ended or inputs.unsaved or inputs.cannot_place)
        has_room = under_way < MAX_RESTARTS or record is not None
        if may_begin and has_room and stamp and not (record and record.stamp == stamp):
            failures = _failures(scope, inputs)
            if first := min(failures, key=lambda each: each[:2], default=None):
                under_way += record is None
                record = records[scope.name] = _begin(scope, first, record, revisions, inputs)
        for _, unit in scope.units if record else ():
            if record and unit.annotation(scope.stamp_key) == record.stamp:
                unit.replace_because = Because.MEMBER_LOST
    return records


def keep_revisions(
    replica: ReplicaPlan, records: Mapping[str, Restart], revisions: Revisions
) -> None:
    for component in replica.components if records else ():
        view = component.view
        for index, unit in view.units.items():
            record = _under_way(records, replica.view.name, view, index)
            if record and (index in component.steps.remake or not unit.placed):
                own = unit.label(labels.REVISION) or record.revisions.get(f"{view.name}/{index}")
                usual = revisions.stable if index in component.steps.fallback else None
                revision = own or (usual or revisions.heading).hash
                component.kept[index] = revisions.to_keep(revision, view.clique_names)


def follow_restarts(
    records: Mapping[str, Restart], layouts: Sequence[Layout], now: float, wake_at: list[float]
) -> dict[str, Restart]:
    """Notes who has recovered, and drops the records of what is gone or runs other pods now."""
    scopes: dict[str, list[PlannedUnit]] = {}
    for layout in layouts if records else ():
        for unit in layout.units:
            scopes.setdefault(layout.name, []).append(unit)
            scopes.setdefault(_group_replica(unit.component.view, unit.index), []).append(unit)
    kept = {}
    for name, record in records.items():
        units = scopes.get(name, [])
        hashes = {(each.component.view.name, unit_hash(each)) for each in units}
        digest = content_hash([list(each) for each in sorted(hashes)])
        if not units or record.digest not in ("", digest):
            continue
        record = replace(record, digest=digest)
        for slot in (slot for unit in units for slot in unit.slots):
            unit = slot.unit
            crashed_on = record.revisions.get(f"{unit.component.view.name}/{unit.index}")
            same_pods = crashed_on in (None, unit.revision and unit.revision.hash)
            if record.recovered_at is None and same_pods:
                slot.earlier_crash = record.crashes.get(f"{slot.member.clique}-{slot.index}", "")
        if record.recovered_at is None and _has_recovered(units, now, wake_at):
            record = replace(record, recovered_at=to_datetime(int(now)), revisions={})
        kept[name] = record
    latest_first = sorted(kept.values(), key=lambda x: (bool(x.recovered_at), -x.at.timestamp()))
    return {each.name: each for each in latest_first[:MAX_RESTARTS]}


def why_held(
    unit: PlannedUnit, replica: str, records: Mapping[str, Restart], inputs: SetPlanInput
) -> tuple[Cause, float] | None:
    """Why a restarted unit's gates stay shut, and until when at the latest."""
    record = _under_way(records, replica, unit.component.view, unit.index)
    if record is None:
        return None
    stopping = [
        to_seconds(pod.metadata.deletion_timestamp) + STOP_MARGIN
        for pod in inputs.children.terminating
        if pod.node and not pod.finished and record.stamp in _stamps(pod)
    ]
    if unit.index in unit.component.steps.remake:
        stopping.append(inputs.now + DRAIN_SECONDS)
    backoff_ends, stopped_by = record.not_before.timestamp(), max(stopping, default=0.0)
    if inputs.now >= max(backoff_ends, stopped_by):
        return None
    waiting = "backs off" if backoff_ends > inputs.now else "waits for its old pods to stop"
    message = f"{record.name} is being restarted, and {waiting}: {record.cause.message}"
    until = backoff_ends if backoff_ends > inputs.now else stopped_by
    return Cause(NOT_READY, message, expected=record.in_a_row < 2), until


def is_ended(pod: Pod, restarts: Sequence[Restart]) -> bool:
    return any(each.stamp in _stamps(pod) for each in restarts)


def _stamps(pod: Pod) -> tuple[str | None, ...]:
    return pod.metadata.annotations.get(labels.EPOCH), pod.metadata.annotations.get(labels.ATTEMPT)


def _group_replica(view: ComponentView, index: int) -> str:
    return f"{view.object_name}-{index}" if view.group else ""


def _under_way(
    records: Mapping[str, Restart], replica: str, view: ComponentView, index: int
) -> Restart | None:
    own = (records.get(name) for name in (replica, _group_replica(view, index)))
    pending = (each for each in own if each and each.recovered_at is None)
    return max(pending, key=lambda each: each.at, default=None)


def _scopes(replica: ReplicaView, inputs: SetPlanInput) -> Iterator[tuple[_Scope, str]]:
    """The set replica first, as its restart takes its group replicas along."""
    units = [(each, unit) for each in replica.components for unit in each.units.values()]
    yield _Scope(replica.name, labels.EPOCH, units), inputs.spec.template.restart_policy
    for view, unit in units:
        if view.group:
            scope = _Scope(_group_replica(view, unit.index), labels.ATTEMPT, [(view, unit)])
            yield scope, view.group.restart_policy


def _failures(scope: _Scope, inputs: SetPlanInput) -> Iterator[_Failure]:
    stamp, children = scope.stamp(inputs.children), inputs.children
    for member in (member for _, unit in scope.units for member in unit.members):
        roster = roster_of(children, member.clique)
        for index in member.indices if roster and roster.stamp == stamp else ():
            enrolled, pod = roster.pods.get(index) if roster else None, member.pods.get(index)
            if enrolled is None or (pod and not _has_failed(pod, enrolled)):
                continue
            others = (*children.pods.get(member.clique, ()), *children.terminating)
            pod = pod or next((each for each in others if each.metadata.name == enrolled.pod), None)
            yield _failure(f"{member.clique}-{index}", enrolled, pod)


def _has_failed(pod: Pod, enrolled: Enrolled) -> bool:
    same = pod.metadata.name == enrolled.pod
    return same and (pod.finished or pod.ended_runs > enrolled.ended_runs)


def _failure(hostname: str, enrolled: Enrolled, pod: Pod | None) -> _Failure:
    """A pod that is gone comes first: its peers often crash for the lack of it."""
    name, node = enrolled.pod, enrolled.node
    if pod is None or pod.metadata.terminating:
        cause = RestartCause(name, node, "Deleted", f"pod {name} on node {node} was deleted")
        return _Failure(0.0, hostname, cause, None)
    ended = failure_of(pod) if pod.finished else None
    if ended and pod.trouble:
        how = pod.trouble.container, pod.trouble.exit_code
        return _Failure(0.0, hostname, RestartCause(name, node, *ended[:2], *how), None)
    if (crash := pod.last_crash) and crash != _carried_over(pod):
        cause = RestartCause(name, node, *last_crash_of(pod)[:2], crash.container, crash.exit_code)
        return _Failure(crash.started_at + crash.seconds, hostname, cause, crash)
    cause = RestartCause(name, node, "Restarted", f"pod {name} on node {node} was restarted")
    return _Failure(pod.ready_changed_at, hostname, cause, None)


def _carried_over(pod: Pod) -> Crash | None:
    return earlier_crash(pod.metadata.annotations.get(labels.EARLIER_CRASH, ""))


def _begin(
    scope: _Scope,
    first: _Failure,
    before: Restart | None,
    revisions: Revisions,
    inputs: SetPlanInput,
) -> Restart:
    now = inputs.now
    outdated = {
        f"{view.name}/{unit.index}": unit.label(labels.REVISION)
        for view, unit in scope.units
        if unit.label(labels.UNIT_HASH) not in ("", revisions.heading.unit_hash(view.clique_names))
    }
    recovered_at = to_seconds(before.recovered_at) if before else 0.0
    streak = before if not recovered_at or now < recovered_at + _STREAK_ENDS_AFTER else None
    in_a_row = streak.in_a_row + 1 if streak else 1
    # The first restart is immediate. After that it backs off as a gang's placement does.
    delay = inputs.placement.timeout / 6 * 2 ** min(in_a_row - 2, 5) if in_a_row > 1 else 0.0
    crashes = {}
    if first.crash:
        earlier = (earlier_crash(each) for each in (streak.crashes.values() if streak else ()))
        count = 1 + max((each.count for each in earlier if each), default=0)
        crashes[first.hostname] = msgspec.json.encode(replace(first.crash, count=count)).decode()
    return Restart(
        scope.name,
        before.count + 1 if before else 1,
        in_a_row,
        to_datetime(now),
        first.cause,
        not_before=to_datetime(now + delay),
        stamp=scope.stamp(inputs.children),
        digest="",  # known once its new pods are laid out
        revisions=outdated,
        crashes=crashes,
    )


def _has_recovered(units: list[PlannedUnit], now: float, wake_at: list[float]) -> bool:
    """A set replica needs only each component's minimum."""
    ready = [unit for unit in units if unit.ready]
    components = {id(unit.component): unit.component for unit in units}.values()
    whole = all(
        sum(unit.component is each for unit in ready) >= min(each.view.minimum, len(units))
        for each in components
    )
    steady_at = max((unit.view.steady_at for unit in ready), default=0.0)
    if ready and whole and now < steady_at:
        wake_at.append(steady_at)
    return bool(ready) and whole and now >= steady_at
