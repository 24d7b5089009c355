"""Warns when a revision reads its model from a claim that its pods can't share."""

from contextlib import suppress

from controller.api.core.volume_claim import VOLUME_CLAIM
from controller.api.kfservice.service import KFSERVICE
from controller.kube.errors import ApiError, Unavailable
from controller.kube.objects import Json, Key, ObjectMeta
from controller.planning.serving.templates import model_claim
from controller.reconcilers.cluster import Cluster


async def warn_of_single_node_claim(cluster: Cluster, service: ObjectMeta, body: Json) -> None:
    """Only a warning: such a claim works for as long as the pods share a node."""
    if not (name := model_claim(body["spec"]["template"])):
        return
    with suppress(ApiError, Unavailable):  # the pod reports a claim that is missing
        claim = await cluster.client.get(VOLUME_CLAIM, Key(service.namespace, name))
        if not {"ReadOnlyMany", "ReadWriteMany"}.intersection(claim.access_modes):
            message = (
                f"the claim {name} is {' and '.join(claim.access_modes)}, so a surge, a canary or "
                "another replica may be unable to mount it: use ReadOnlyMany or ReadWriteMany"
            )
            cluster.recorder.warning(KFSERVICE, service, "SingleNodeClaim", message)
