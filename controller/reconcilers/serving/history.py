"""Keeps each model that has been a KFService's default, since its set goes when it is retired."""

from contextlib import suppress

import msgspec

from controller.api import labels
from controller.api.core.builtin import CONTROLLER_REVISION
from controller.api.core.stable_json import stable_json
from controller.api.kfservice.history import StoredModel
from controller.api.kfservice.service import KFSERVICE, KFService
from controller.api.limits import REVISION_HISTORY
from controller.kube.errors import Forbidden, Foreign, Invalid
from controller.kube.objects import Json
from controller.kube.writer import Writer
from controller.planning.serving.revisions import accelerator_of
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.revisions import renumber


async def remember_default(
    cluster: Cluster, writer: Writer, service: KFService, revision: str, completed: str
) -> None:
    """`revision` is that of the spec's default. It gets the highest number, also if it is back."""
    owned = cluster.owned(CONTROLLER_REVISION, service.metadata)
    newest_first = sorted(owned, key=lambda each: -each.revision)
    stored = {each.metadata.labels.get(labels.REVISION): each for each in newest_first}
    if next(iter(stored), None) == revision:
        return
    number = newest_first[0].revision + 1 if newest_first else 1
    with suppress(Forbidden, Foreign, Invalid):  # only `undo` needs it, so no rollout waits for it
        if returning := stored.pop(revision, None):
            await renumber(cluster, writer, returning, number)
        else:
            await writer.create(cluster.revisions, _body(service, revision, number))
        for name in list(stored)[REVISION_HISTORY - 1 :]:
            if name != completed:
                await writer.delete(cluster.revisions, stored[name])


def _body(service: KFService, revision: str, number: int) -> Json:
    metadata = service.metadata
    model = StoredModel(msgspec.to_builtins(service.spec.default), accelerator_of(metadata))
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
