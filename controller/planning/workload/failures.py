"""Remembers how a set's pods failed, and decides when and where the next ones are tried."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.failures import PodFailure
from controller.api.times import to_datetime
from controller.kube.objects import Json
from controller.planning.diagnosis import failure_of

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MAX_FAILURES = 32  # bounds the status
_MAX_AVOIDED_NODES = 8  # for each index
_FIRST_DELAY = 5.0
_LONGEST_DELAY = 300.0

Place = tuple[str, int]  # a PodClique, and an index in it


@dataclass(frozen=True, slots=True)
class FailureLog:
    records: dict[Place, PodFailure]

    def replace_at(self, place: Place, pod: Pod) -> float:
        """When a pod that has ended makes way. This backs off, as the next may end at once too.

        A pod that the log had no room for waits as long as the worst that it holds.
        """
        own = self.records.get(place)
        counts = (each.failed_pods for each in ([own] if own else self.records.values()))
        return _replace_at(pod, max(counts, default=1))

    def latest(self, places: Iterable[Place]) -> PodFailure | None:
        found = filter(None, map(self.records.get, places))
        return max(found, key=lambda each: each.at, default=None)

    @property
    def avoided_nodes(self) -> list[str]:
        return sorted({node for each in self.records.values() for node in each.rejected_by})


def log_failures(
    stored: Iterable[PodFailure], pods: Mapping[str, Sequence[Pod]], now: float
) -> FailureLog:
    """Adds what the pods show, and drops the record wherever one has recovered."""
    records = {(each.clique, each.index): each for each in stored}
    for clique, own in pods.items():
        # Oldest first: for a moment, an index can have both a pod that ended and its successor.
        troubled = own if records else [pod for pod in own if pod.trouble]
        for pod in sorted(troubled, key=lambda each: each.created_at):
            index = pod.metadata.labels.get(labels.POD_INDEX, "")
            if not index.isdecimal():
                continue
            place = clique, int(index)
            if pod.ready and now >= pod.steady_at:
                records.pop(place, None)
            elif (place in records or len(records) < MAX_FAILURES) and (
                record := _record(place, pod, records.get(place), now)
            ):
                records[place] = record
    return FailureLog(records)


def avoiding(affinity: Json, nodes: Sequence[str]) -> Json:
    """Only a preference, as a node that rejected one pod may be the only one that can take it."""
    # A field requirement takes a single value.
    others = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    return with_preference(affinity, others, 100)


def with_preference(affinity: Json, fields: list[Json], weight: int) -> Json:
    node_affinity = affinity.get("nodeAffinity") or {}
    terms = [
        *(node_affinity.get(PREFERRED) or ()),
        {"weight": weight, "preference": {"matchFields": fields}},
    ]
    return {**affinity, "nodeAffinity": {**node_affinity, PREFERRED: terms}}


def _record(place: Place, pod: Pod, before: PodFailure | None, now: float) -> PodFailure | None:
    failure = failure_of(pod)
    if failure is None:
        return None
    uid, unit_hash = pod.metadata.uid, pod.metadata.labels.get(labels.UNIT_HASH, "")
    at, failed_pods, nodes = to_datetime(int(now)), int(pod.finished), tuple[str, ...]()
    if before and before.unit_hash == unit_hash:
        counted = before.uid == uid and before.replace_at is not None
        failed_pods = before.failed_pods + (pod.finished and not counted)
        at = before.at if (before.uid, before.reason) == (uid, failure.reason) else at
        nodes = before.rejected_by
    if pod.rejected:
        nodes = (*(each for each in nodes if each != pod.node), pod.node)[-_MAX_AVOIDED_NODES:]
    due = to_datetime(_replace_at(pod, failed_pods)) if pod.finished else None
    return PodFailure(
        *place, unit_hash, uid, failure.reason, failure.message, at, failed_pods, due, nodes
    )


def _replace_at(pod: Pod, failed_pods: int) -> float:
    """Counted from the pod's own times, so that it holds even if status can't be written."""
    released = pod.metadata.annotations.get(labels.RELEASED_AT, "")
    # A pod that was rejected has no conditions, and so no time of placement.
    began = pod.scheduled_at or max(pod.created_at, int(released) if released.isdecimal() else 0)
    return began + min(_FIRST_DELAY * 2.0 ** min(max(0, failed_pods - 1), 16), _LONGEST_DELAY)
