"""Whether a cluster's Tidegate serves an optional kind."""

from controller.api.core.builtin import CUSTOM_RESOURCE_DEFINITION
from controller.api.crds import is_served
from controller.api.schema import Crd
from controller.kube.client import Client
from controller.kube.errors import Forbidden, NotFound
from controller.kube.objects import Key


async def is_enabled(client: Client, crd: Crd) -> bool:
    """For a user who may not read CRDs, it is enough that the kind exists."""
    try:
        return is_served((await client.get(CUSTOM_RESOURCE_DEFINITION, Key("", crd.name))).metadata)
    except NotFound:
        return False
    except Forbidden:
        return await client.serves(crd.resource)
