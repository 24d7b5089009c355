"""A LeaderWorkerSet's status, from its pods and its set's status."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from controller.api import conditions, labels
from controller.api.conditions import Finding, LastError
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import PodCliqueSet, SetStatus
from controller.api.lws import identity
from controller.api.lws.leaderworkerset import LeaderWorkerSet, LeaderWorkerSetStatus
from controller.api.rollout import Hold
from controller.planning.diagnosis import Cause
from controller.planning.kinds.leaderworkerset import in_own_terms
from controller.planning.rollout.report import State
from controller.planning.workload.observed import index_label

PROGRESSING = "Progressing"
_FROM_THE_SET = (conditions.READY, conditions.RECONCILING, conditions.STALLED)
_OWN_MEANING = (conditions.AVAILABLE, conditions.UPDATE_IN_PROGRESS)
_ALL_READY = "every group is ready"


def build_status(
    written: LeaderWorkerSet,
    owned: PodCliqueSet | None,
    pods: Iterable[Pod],
    refusal: Cause | None,
    errors: Sequence[LastError],
    now: float,
) -> LeaderWorkerSetStatus:
    """`owned` has this generation's spec, unless there is a `refusal` to say why not."""
    metadata, before = written.metadata, written.status
    status = owned.status if owned else SetStatus()
    seen = owned is not None and status.observed_generation == owned.metadata.generation
    generation = metadata.generation if seen or refusal else before.observed_generation
    groups: dict[int, list[Pod]] = defaultdict(list)
    for pod in pods:
        groups[index_label(pod.metadata, identity.GROUP_INDEX)].append(pod)
    ready = {index for index, own in groups.items() if _is_ready(own)}
    revisions = {i: own[0].metadata.labels.get(labels.REVISION) for i, own in groups.items()}
    found = _findings_of(status, written, refusal, errors)
    if None in revisions.values():  # another operator's pods, which go on serving as it left them
        updated = set(groups)
        found += _progress_before_adoption(written, ready)
    else:
        updated = {i for i, each in revisions.items() if each == status.current_generation_hash}
        found += _progress(written, status, found, set(groups), ready, updated)
    return LeaderWorkerSetStatus(
        generation,
        State.REFUSED.value if refusal else status.state,
        conditions.stamp(found, before.conditions, max(0, generation), now),
        replicas=len(groups),
        ready_replicas=len(ready),
        updated_replicas=len(updated),
        hpa_pod_selector=f"{identity.NAME}={metadata.name},{identity.WORKER_INDEX}=0",
        pod_clique_set=owned.metadata.name if owned else "",
        rollout=status.rollout,
        last_errors=(*errors, *status.last_errors),
        failures=status.failures,
        drains=status.drains,
        restarts=status.restarts,
    )


def _is_ready(pods: Sequence[Pod]) -> bool:
    size = pods[0].metadata.annotations.get(identity.SIZE)
    return str(len(pods)) == size and all(pod.ready for pod in pods)


def _findings_of(
    status: SetStatus, written: LeaderWorkerSet, refusal: Cause | None, errors: Sequence[LastError]
) -> list[Finding]:
    found = [
        Finding(
            each.type,
            {"True": True, "False": False}.get(each.status),
            each.reason,
            in_own_terms(each.message, written),
        )
        for each in status.conditions
        if each.type not in _OWN_MEANING
    ]
    cause = refusal or next((Cause(each.code, each.description) for each in errors), None)
    if cause is None:
        return found
    replaced = _FROM_THE_SET if refusal else (conditions.READY,)
    return [
        Finding(conditions.READY, False, *cause[:2]),
        *([Finding(conditions.STALLED, True, *cause[:2])] if refusal else []),
        *(each for each in found if each.type not in replaced),
    ]


def _progress(
    written: LeaderWorkerSet,
    status: SetStatus,
    found: Sequence[Finding],
    present: set[int],
    ready: set[int],
    updated: set[int],
) -> list[Finding]:
    """LeaderWorkerSet's own three. Available needs every group, updated from the partition up."""
    spec, rollout = written.spec, status.rollout
    partition = spec.rollout_strategy.rolling_update_configuration.partition
    outdated = {index for index in present - updated if index >= partition}
    stall = next((each for each in found if each.type == conditions.STALLED), None)
    moving = rollout is None or (rollout.moving and Hold.PARTITION not in rollout.holds)
    # At zero replicas a new revision stays untried, and there is nothing to wait for.
    settled = not (outdated or stall or (moving and spec.replicas))
    if settled and ready >= set(range(spec.replicas)):
        return _at_rest(True, _ALL_READY)
    counts = f"{len(ready)} of {spec.replicas} groups are ready, and {len(updated)} updated"
    updating = moving and status.update is not None and not status.update.creation
    return [
        Finding(conditions.AVAILABLE, False, "AllGroupsReady", counts),
        Finding(
            PROGRESSING, stall is None, "GroupsProgressing", stall.message if stall else counts
        ),
        Finding(conditions.UPDATE_IN_PROGRESS, updating, "GroupsUpdating"),
    ]


def _progress_before_adoption(written: LeaderWorkerSet, ready: set[int]) -> list[Finding]:
    wanted = written.spec.replicas
    if ready >= set(range(wanted)):
        return _at_rest(True, _ALL_READY)
    return _at_rest(False, f"{len(ready)} of {wanted} groups are ready")


def _at_rest(available: bool, message: str) -> list[Finding]:
    return [
        Finding(conditions.AVAILABLE, available, "AllGroupsReady", message),
        Finding(PROGRESSING, False, "GroupsProgressing"),
        Finding(conditions.UPDATE_IN_PROGRESS, False, "GroupsUpdating"),
    ]
