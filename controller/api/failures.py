"""The record of a pod's failure, which outlives the pod in the status of both kinds."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from controller.api.schema import doc
from controller.kube.objects import Model

POD_FAILED = "PodFailed"  # the Event's reason


class PodFailure(Model, frozen=True):
    """The last failure at one index of a PodClique. It is kept until a pod there stays ready."""

    clique: Annotated[str, doc("The PodClique.")]
    index: Annotated[int, doc("The pod's index in it.")]
    unit_hash: Annotated[str, doc("The pod's label of that name, which tells its revision.")]
    uid: Annotated[str, doc("The pod's UID.")]
    reason: Annotated[str, doc("The kubelet's, such as Evicted or OOMKilled.")]
    message: Annotated[str, doc("The pod, its node, and what the kubelet or the log said.")]
    at: Annotated[datetime, doc("When this pod was first seen to fail for this reason.")]
    failed_pods: Annotated[int, doc("Pods in a row that ended here and had to be replaced.")] = 0
    replace_at: Annotated[
        datetime | None, doc("When the pod is replaced. Absent if its container restarts.")
    ] = None
    rejected_by: Annotated[
        tuple[str, ...], doc("Nodes whose kubelet refused a pod. New pods prefer others.")
    ] = ()


Failures = Annotated[tuple[PodFailure, ...], doc("Pods that failed and have yet to recover.")]


def new_failures(before: Iterable[PodFailure], after: Iterable[PodFailure]) -> list[PodFailure]:
    """A container that keeps crashing in the same way is news only once."""
    known = {(each.uid, each.reason) for each in before}
    return [each for each in after if (each.uid, each.reason) not in known]
