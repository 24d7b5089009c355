"""Renumbers a ControllerRevision, a set's or a KFService's."""

from controller.api.core.builtin import CONTROLLER_REVISION, ControllerRevision
from controller.kube.client import untyped
from controller.kube.errors import Conflict, Invalid
from controller.kube.writer import Writer
from controller.reconcilers.cluster import Cluster


async def renumber(
    cluster: Cluster, writer: Writer, stored: ControllerRevision, number: int
) -> None:
    try:
        await writer.patch(cluster.revisions, stored, {"revision": number})
    except Invalid as error:
        if not any(cause.field == "data" for cause in error.causes):
            raise
        await _renumber_by_update(cluster, stored, number)


async def _renumber_by_update(cluster: Cluster, stored: ControllerRevision, number: int) -> None:
    """For a revision that was stored without `stable_json`, which the server may refuse to patch.

    An update is accepted if its `data` has the very bytes that were stored. The server returns
    the keys in their stored order, so encoding them with msgspec again gives those bytes.
    """
    resource, key = untyped(CONTROLLER_REVISION), stored.metadata.key
    live = await cluster.client.get(resource, key)
    if live.metadata.uid != stored.metadata.uid:
        raise Conflict(409, "Conflict", f"{key} is now another object")
    await cluster.client.replace(resource, live.body | {"revision": number})
