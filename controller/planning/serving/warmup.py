"""Under `routing.warmup`, a replica is ready only once a router has warmed it.

The results are stored in `status.routing`. So no restart of a router or of the controller warms a
pod again, and a revision that fails its warm-up never replaces one that serves.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from controller.api.core.pod import Pod
from controller.api.kfservice.routing import WarmupResult
from controller.api.times import to_datetime, to_seconds
from controller.planning.diagnosis import NOT_READY, Cause
from controller.planning.serving.observed import ObservedRevision, Replica, place_in_gang
from controller.planning.serving.state import ServicePlanInput


def with_warmups(inputs: ServicePlanInput) -> ServicePlanInput:
    if inputs.intent.routing.warmup is None or inputs.warmups is None:
        return inputs
    revisions = with_cold_replicas(inputs.revisions, results(inputs))
    return dataclasses.replace(inputs, revisions=revisions)


def results(inputs: ServicePlanInput) -> tuple[WarmupResult, ...]:
    """For the pods that exist. Those that served before the setting was made need no warm-up."""
    if inputs.intent.routing.warmup is None:
        return ()
    routing, reported = inputs.previous.routing, inputs.warmups or {}
    stored = {each.pod: each for each in routing.warmups}

    def result(pod: Pod) -> WarmupResult | None:
        uid = pod.metadata.uid
        if routing.warmup is None:
            return WarmupResult(uid) if pod.ready else None
        known = stored.get(uid)
        if uid not in reported or (known and not known.problem):
            return known
        problem = reported[uid]
        return WarmupResult(uid, problem, None if problem else to_datetime(inputs.now))

    pods = (pod for each in inputs.revisions.values() for pod in _serving(each, each.pods))
    return tuple(sorted(filter(None, map(result, pods)), key=lambda each: each.pod))


def with_cold_replicas(
    revisions: Mapping[str, ObservedRevision], found: Sequence[WarmupResult]
) -> dict[str, ObservedRevision]:
    by_pod = {each.pod: each for each in found}
    return {
        name: dataclasses.replace(
            revision, replicas=tuple(_checked(revision, x, by_pod) for x in revision.replicas)
        )
        for name, revision in revisions.items()
    }


def _checked(
    revision: ObservedRevision, replica: Replica, found: Mapping[str, WarmupResult]
) -> Replica:
    pods = [pod.metadata for pod in _serving(revision, replica.pods) if pod.ready]
    if replica.ready_since is None or not pods:
        return replica
    own = {pod.name: found[pod.uid] for pod in pods if pod.uid in found}
    if times := [to_seconds(each.at) for each in own.values() if not each.problem]:
        return dataclasses.replace(replica, ready_since=max(replica.ready_since, min(times)))
    cause = Cause(NOT_READY, f"pod {pods[0].name} is being warmed up", expected=True)
    for name, result in own.items():
        cause = Cause(NOT_READY, f"pod {name} fails its warm-up: {result.problem}")
    return dataclasses.replace(replica, ready_since=None, cause=cause)


def _serving(revision: ObservedRevision, pods: Sequence[Pod]) -> Iterator[Pod]:
    serving, template = revision.serving, revision.template
    group = template.group_of(serving.clique) if template else None
    for pod in pods:
        name, copy = place_in_gang(pod)
        wanted = f"{group.name}-{copy}-{serving.clique}" if group else serving.clique
        if not serving.gang or name == wanted:
            yield pod
