"""The status of a PodClique, a scaling group or a PodGang, from its own spec and its pods."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from controller.api import conditions, labels
from controller.api.conditions import MIN_AVAILABLE_BREACHED, UPDATE_IN_PROGRESS, Finding
from controller.api.core.pod import Pod
from controller.api.grove.indices import first_indices
from controller.api.grove.podclique import CliqueProgress, PodClique, PodCliqueStatus
from controller.api.grove.podgang import GangStatus, PodGang, PodGroup, PodReference
from controller.api.grove.progress import Progress, Surge
from controller.api.grove.scalinggroup import GroupProgress, GroupStatus, ScalingGroup
from controller.api.times import to_datetime
from controller.kube.objects import ObjectMeta
from controller.planning.rollout.report import DEADLINE_EXCEEDED, PROGRESSING
from controller.planning.workload.metadata import selector
from controller.planning.workload.observed import index_label
from controller.planning.workload.status import WAITING

P = TypeVar("P", bound=Progress)


class CliqueWithPods(NamedTuple):
    """A PodClique and its pods that are not terminating."""

    clique: PodClique
    pods: Sequence[Pod]

    @property
    def complete(self) -> bool:
        return len(self.pods) >= self.clique.spec.replicas

    @property
    def placed(self) -> bool:
        return sum(bool(pod.node) for pod in self.pods) >= self.clique.spec.minimum

    @property
    def healthy(self) -> bool:
        return sum(pod.healthy for pod in self.pods) >= self.clique.spec.minimum

    @property
    def ready(self) -> bool:
        return sum(pod.ready for pod in self.pods) >= self.clique.spec.minimum


def clique_status(with_pods: CliqueWithPods, now: float) -> PodCliqueStatus:
    (clique, pods), own = with_pods, with_pods.clique.metadata.labels
    metadata, before, standalone = clique.metadata, clique.status, labels.GROUP not in own
    # In a group the surge unit is a whole replica, and its cliques are like any other.
    surge = [pod for pod in pods if standalone and labels.SURGE in pod.metadata.labels]
    ordinary = [pod for pod in pods if not (standalone and labels.SURGE in pod.metadata.labels)]
    target, revision = own.get(labels.TEMPLATE_HASH, ""), own.get(labels.REVISION, "")
    updated = sum(pod.metadata.labels.get(labels.TEMPLATE_HASH) == target for pod in ordinary)
    current = updated == len(ordinary) and labels.UPDATE not in metadata.annotations
    if not with_pods.placed:
        breach = Finding(MIN_AVAILABLE_BREACHED, True, "ScheduledReplicasBelowMinAvailable")
    else:
        breach = _either(
            MIN_AVAILABLE_BREACHED,
            not with_pods.healthy,
            "InsufficientReadyPods",
            "SufficientReadyPods",
        )
    found = [
        _either(
            "PodCliqueScheduled",
            with_pods.placed,
            "SufficientScheduledPods",
            "InsufficientScheduledPods",
        ),
        *_update_conditions(metadata, breach),
    ]
    arrived = standalone and current and before.current_pod_template_hash not in ("", target)
    progress = _progress(metadata, before.update_progress, CliqueProgress, now, arrived=arrived)
    if progress and (not progress.update_ended_at or progress != before.update_progress):
        progress = replace(
            progress, pod_template_hash=target, pod_clique_set_generation_hash=revision
        )
    return PodCliqueStatus(
        observed_generation=metadata.generation,
        conditions=conditions.stamp(found, before.conditions, metadata.generation, now),
        replicas=len(ordinary),
        ready_replicas=sum(pod.ready for pod in ordinary),
        scheduled_replicas=sum(bool(pod.node) for pod in ordinary),
        schedule_gated_replicas=sum(bool(pod.gates) for pod in ordinary),
        updated_replicas=updated,
        surge=_surge([(bool(pod.node), pod.ready) for pod in surge]),
        hpa_pod_selector=selector(own.get(labels.PART_OF, ""), labels.CLIQUE, metadata.name)
        if standalone
        else "",
        current_pod_template_hash=target if current else before.current_pod_template_hash,
        current_pod_clique_set_generation_hash=revision
        if current
        else before.current_pod_clique_set_generation_hash,
        update_progress=progress,
    )


class _GroupReplica(NamedTuple):
    surge: bool
    placed: bool
    healthy: bool
    ready: bool
    updated: bool


def group_status(group: ScalingGroup, members: Sequence[CliqueWithPods], now: float) -> GroupStatus:
    metadata, before, size = group.metadata, group.status, len(group.spec.clique_names)
    revision = metadata.labels.get(labels.REVISION, "")
    replicas = _group_replicas(group, members)
    ordinary = [each for each in replicas if not each.surge]
    epochs = {
        pod.metadata.annotations.get(labels.EPOCH, "") for each in members for pod in each.pods
    }
    available = sum(each.ready for each in replicas) >= group.spec.minimum
    healthy_epoch = max(epochs) if available and epochs else before.healthy_epoch
    breached = sum(each.healthy for each in replicas) < group.spec.minimum
    reason = "AvailablePodCliqueScalingGroupReplicas"
    found = _update_conditions(
        metadata,
        _either(MIN_AVAILABLE_BREACHED, breached, f"Insufficient{reason}", f"Sufficient{reason}"),
    )
    if (
        breached
        and healthy_epoch
        and healthy_epoch not in epochs
        and labels.UPDATE not in metadata.annotations
    ):
        found.append(Finding("GangTerminationInProgress", True, "GangTerminationActive"))
    updated = sum(each.updated for each in ordinary)
    current = updated == len(ordinary) and labels.UPDATE not in metadata.annotations
    arrived = current and before.current_pod_clique_set_generation_hash not in ("", revision)
    progress = _progress(metadata, before.update_progress, GroupProgress, now, arrived=arrived)
    if progress:
        progress = replace(
            progress,
            pod_clique_set_generation_hash=revision,
            updated_pod_cliques_count=updated * size,
            total_pod_cliques_count=group.spec.replicas * size,
        )
    return GroupStatus(
        observed_generation=metadata.generation,
        conditions=conditions.stamp(found, before.conditions, metadata.generation, now),
        replicas=group.spec.replicas,
        scheduled_replicas=sum(each.placed for each in ordinary),
        available_replicas=sum(each.ready for each in ordinary),
        updated_replicas=sum(each.ready and each.updated for each in ordinary),
        surge=_surge([(each.placed, each.ready) for each in replicas if each.surge]),
        selector=_first_pods(metadata),
        current_pod_clique_set_generation_hash=revision
        if current
        else before.current_pod_clique_set_generation_hash,
        healthy_epoch=healthy_epoch,
        update_progress=progress,
    )


def pod_groups(members: Sequence[CliqueWithPods]) -> tuple[PodGroup, ...]:
    return tuple(
        PodGroup(
            clique.metadata.name,
            clique.spec.minimum,
            tuple(PodReference(*key) for key in sorted(pod.metadata.key for pod in pods)),
        )
        for clique, pods in sorted(members, key=lambda each: each.clique.metadata.name)
    )


def gang_status(gang: PodGang, members: Sequence[CliqueWithPods], now: float) -> GangStatus:
    before = gang.status.conditions
    with_pods = any(each.pods for each in members)
    initialized = conditions.is_true(before, "Initialized") or (
        with_pods and all(each.complete for each in members)
    )
    placed = with_pods and all(each.placed for each in members)
    ready = with_pods and all(each.ready for each in members)
    found = [
        _either("Initialized", initialized, "PodGangPodsCreated", "PodGangPodsCreationPending"),
        _either("Scheduled", placed, "SufficientScheduledPods", "InsufficientScheduledPods"),
        _either("Ready", ready, "SufficientReadyPods", "InsufficientReadyPods"),
    ]
    phase = "Running" if ready else "Starting" if placed else "Pending"
    # The generation is left out: it rises with each change of pod references, costing a write.
    return GangStatus(phase, conditions.stamp(found, before, 0, now))


def _first_pods(group: ObjectMeta) -> str:
    """Selects one pod of each replica: an HPA multiplies its usage ratio by the number of pods.

    Surge replicas are included. They carry a share of the load, which would otherwise go unseen.
    """
    own = selector(group.labels.get(labels.PART_OF, ""), labels.GROUP, group.name)
    return f"{own},{labels.GROUP_POD_INDEX}=0"


def _group_replicas(group: ScalingGroup, members: Sequence[CliqueWithPods]) -> list[_GroupReplica]:
    by_index: dict[int, list[CliqueWithPods]] = {}
    for member in members:
        by_index.setdefault(index_label(member.clique.metadata, labels.GROUP_REPLICA), []).append(
            member
        )
    target = group.metadata.labels.get(labels.UNIT_HASH)
    wanted = first_indices(group.metadata.annotations.get(labels.INDICES, ""), group.spec.replicas)
    replicas = []
    for index, own in by_index.items():
        pods = [pod for member in own for pod in member.pods]
        surge = index not in wanted
        if surge and not any(labels.SURGE in pod.metadata.labels for pod in pods):
            continue
        whole = len(own) == len(group.spec.clique_names)
        replicas.append(
            _GroupReplica(
                surge,
                placed=whole and all(each.placed for each in own),
                healthy=whole and all(each.healthy for each in own),
                ready=whole and all(each.ready for each in own),
                updated=bool(pods)
                and all(pod.metadata.labels.get(labels.UNIT_HASH) == target for pod in pods),
            )
        )
    return replicas


def _either(kind: str, holds: bool, if_so: str, if_not: str) -> Finding:
    return Finding(kind, holds, if_so if holds else if_not)


def _surge(units: Sequence[tuple[bool, bool]]) -> Surge | None:
    return Surge(len(units), *map(sum, zip(*units, strict=True))) if units else None


def _update_conditions(metadata: ObjectMeta, breach: Finding) -> list[Finding]:
    state = metadata.annotations.get(labels.UPDATE)
    if state is None:
        return [breach, Finding(UPDATE_IN_PROGRESS, False, "NoActiveUpdate")]
    if state == DEADLINE_EXCEEDED:
        return [breach, Finding(UPDATE_IN_PROGRESS, None, DEADLINE_EXCEEDED)]
    if state != WAITING:
        breach = Finding(MIN_AVAILABLE_BREACHED, None, "UpdateInProgress")
    return [breach, Finding(UPDATE_IN_PROGRESS, True, PROGRESSING)]


def _progress(
    metadata: ObjectMeta, before: P | None, kind: type[P], now: float, *, arrived: bool
) -> P | None:
    """`arrived` says that it has reached another revision since its last status."""
    moment = to_datetime(int(now))
    running = before is not None and before.update_ended_at is None
    if labels.UPDATE in metadata.annotations:
        return before if running else kind(update_started_at=moment)
    if before and running:
        return replace(before, update_ended_at=moment)
    # A whole update can fall between two status writes. It is then shown as begun and ended now.
    return kind(update_started_at=moment, update_ended_at=moment) if arrived else before
