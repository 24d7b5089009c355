"""Keeps each model that has been a KFService's default, since its set goes when it is retired."""

from collections.abc import Container

import msgspec

from controller.api import labels
from controller.api.core.builtin import CONTROLLER_REVISION
from controller.api.core.stable_json import stable_json
from controller.api.kfservice.history import StoredModel, source_of
from controller.api.kfservice.service import KFSERVICE, KFService
from controller.api.limits import REVISION_HISTORY
from controller.kube.objects import Json
from controller.kube.writer import Writer
from controller.planning.serving.revisions import accelerator_of
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.refusals import RefusedWrites
from controller.reconcilers.revisions import renumber


async def remember_default(
    cluster: Cluster,
    writer: Writer,
    service: KFService,
    revision: str,
    keep: Container[str | None],
    refused: RefusedWrites,
) -> None:
    """`revision` is that of the spec's default. It gets the highest number, also if it is back."""
    owned = cluster.owned(CONTROLLER_REVISION, service.metadata)
    newest_first = sorted(owned, key=lambda each: -each.revision)
    stored = {each.metadata.labels.get(labels.REVISION): each for each in newest_first}
    if next(iter(stored), None) == revision:
        return
    number = newest_first[0].revision + 1 if newest_first else 1
    returning = stored.pop(revision, None)
    # Only `undo` needs these, so no rollout waits for them.
    with refused.noting(f"ControllerRevision{'Update' if returning else 'Create'}Failed"):
        if returning:
            await renumber(cluster, writer, returning, number)
        else:
            await writer.create(cluster.revisions, _body(service, revision, number))
    with refused.noting("ControllerRevisionDeleteFailed"):
        for name in list(stored)[REVISION_HISTORY - 1 :]:
            if name not in keep:
                await writer.delete(cluster.revisions, stored[name])


def _body(service: KFService, revision: str, number: int) -> Json:
    metadata = service.metadata
    model = StoredModel(
        msgspec.to_builtins(service.spec.default), accelerator_of(metadata), source_of(metadata)
    )
    return {
        "metadata": {
            "name": f"{revision}-model",
            "namespace": metadata.namespace,
            "ownerReferences": [KFSERVICE.owner_reference(metadata)],
            "labels": {
                labels.MANAGED_BY: labels.MANAGER,
                labels.KFSERVICE: metadata.name,
                labels.REVISION: revision,
            },
        },
        "revision": number,
        "data": stable_json(model),
    }
