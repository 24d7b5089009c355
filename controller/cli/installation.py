"""Where and how Tidegate is installed, as far as this process's surroundings tell."""

import os
import re
from pathlib import Path

from controller.api.core.pod import POD
from controller.failure import Failure
from controller.kube.client import Client, untyped
from controller.kube.errors import ApiError
from controller.kube.objects import Key

DEFAULT_NAMESPACE = "tidegate-system"
# The controller's Deployment sets both from its pod.
_NAMESPACE = "TIDEGATE_NAMESPACE"
_POD_NAME = "TIDEGATE_POD_NAME"
_CONTAINER = "controller"
_RESOLV_CONF = Path("/etc/resolv.conf")


def system_namespace() -> str:
    return os.environ.get(_NAMESPACE) or DEFAULT_NAMESPACE


async def own_image(client: Client) -> str:
    """Empty outside the controller's pod."""
    if not (name := os.environ.get(_POD_NAME)):
        return ""
    try:
        pod = await client.get(untyped(POD), Key(system_namespace(), name))
    except ApiError as error:
        raise Failure(f"cannot read the pod in {_POD_NAME}, so give --image: {error}") from None
    images = {each["name"]: str(each["image"]) for each in pod.body["spec"]["containers"]}
    return images.get(_CONTAINER) or next(iter(images.values()))


def own_cluster_domain() -> str:
    """Empty outside the controller's pod."""
    if _POD_NAME not in os.environ or not _RESOLV_CONF.exists():
        return ""
    return cluster_domain_in(_RESOLV_CONF.read_text(errors="replace"))


def cluster_domain_in(resolv_conf: str) -> str:
    """The kubelet gives a pod the search list `NAMESPACE.svc.DOMAIN svc.DOMAIN DOMAIN`."""
    found = re.search(r"^search\s+[^.\s]+\.svc\.(\S+)\s+svc\.\1(?!\S)", resolv_conf, re.MULTILINE)
    return found[1].rstrip(".").lower() if found else ""
