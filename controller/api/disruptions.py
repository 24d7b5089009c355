"""The stored records of node drains and group restarts. They are the same for both kinds."""

from datetime import datetime
from typing import Annotated

from controller.api.rollout import TimedUnit
from controller.api.schema import doc
from controller.kube.objects import Model


class Displaced(Model, frozen=True):
    """A unit that was deleted from a draining node, until its successor counts."""

    index: Annotated[int, doc("The index of the pod or group replica.")]
    revision: Annotated[str, doc("The revision that its successor keeps.")]
    attempt: Annotated[str, doc("The annotation of that name on a group replica's old pods.")] = ""
    names_free_at: Annotated[
        datetime | None, doc("For a LeaderWorkerSet: when new pods may take the old ones' names.")
    ] = None


class Drain(Model, frozen=True):
    """A component's move off nodes that are being drained."""

    name: Annotated[str, doc("Its PodClique or scaling group, or a KFService's revision.")]
    component: Annotated[str, doc("A standalone clique, a scaling group, or a KFService's slot.")]
    since: Annotated[datetime, doc("When it began, which is its place in the queue for room.")]
    nodes: Annotated[tuple[str, ...], doc("Draining nodes that its ready units are still on.")] = ()
    surge: Annotated[tuple[int, ...], doc("The surge units that serve this move.")] = ()
    displaced: Annotated[tuple[Displaced, ...], doc("Units that are being made again.")] = ()
    without_surge: Annotated[bool, doc("Whether ContinueWithoutSurge has applied.")] = False
    timed: Annotated[tuple[TimedUnit, ...], doc("The clocks of the units that it waits for.")] = ()
    waits_for: Annotated[str, doc("What it is waiting for, for people.")] = ""
    blocked: Annotated[bool, doc("That wait is overdue, and holds up the drain.")] = False


class RestartCause(Model, frozen=True):
    """The pod that failed first."""

    pod: Annotated[str, doc("Its name.")]
    node: Annotated[str, doc("Its node.")]
    reason: Annotated[str, doc("Deleted, or the kubelet's, such as Error or OOMKilled.")]
    message: Annotated[str, doc("All of this, with the container's last words.")]
    container: Annotated[str, doc("The container that ended, if one did.")] = ""
    exit_code: Annotated[int | None, doc("Its exit code.")] = None


class Restart(Model, frozen=True):
    """A replica that its `restartPolicy` has restarted whole."""

    name: Annotated[str, doc("The group replica or set replica.")]
    count: Annotated[int, doc("Its restarts on this revision.")]
    in_a_row: Annotated[int, doc("Those since it last stayed ready for 10 minutes.")]
    at: Annotated[datetime, doc("When the latest began.")]
    cause: RestartCause
    not_before: Annotated[datetime, doc("When its back-off ends.")]
    stamp: Annotated[str, doc("The attempt or epoch of the pods that it ended.")]
    digest: Annotated[str, doc("A hash of its pod templates. Others end this record.")]
    revisions: Annotated[
        dict[str, str], doc("By COMPONENT/INDEX: what its outdated units return on.")
    ] = {}
    crashes: Annotated[
        dict[str, str], doc("By hostname: the crash that a new pod carries over, for probation.")
    ] = {}
    recovered_at: Annotated[datetime | None, doc("Set once it counts as ready again.")] = None


class OpenRequests(Model, frozen=True):
    """What keeps pods that take no new request from being deleted."""

    pods: Annotated[int, doc("The pods that are waiting.")]
    requests: Annotated[int, doc("The requests that routers report on them.")]
    until: Annotated[datetime, doc("When the last is deleted in any case.")]


Drains = Annotated[tuple[Drain, ...], doc("Moves off draining nodes that are under way.")]
Restarts = Annotated[tuple[Restart, ...], doc("Replicas that have been restarted whole.")]
