"""The Secrets and ConfigMaps that a kubelet must find before it starts any container of a pod."""

from collections.abc import Iterator

from controller.kube.client import Client
from controller.kube.errors import KubeError, NotFound
from controller.kube.objects import Json, Key
from controller.local.documents import STORES

# Every pod's token volume names it, and nothing publishes it in the local cluster.
_ROOT_CA = "kube-root-ca.crt"
_NO_KEY = {
    "secret": "references non-existent secret key",
    "configMap": "configmap references non-existent config key",
}


async def mount_failure(client: Client, pod: Json) -> str | None:
    """The message of the FailedMount Event, if a volume can't be set up."""
    for volume, store, source in _required(pod["spec"]):
        if cause := await _cause(client, pod["metadata"]["namespace"], store, source):
            return f'MountVolume.SetUp failed for volume "{volume}" : {cause}'
    return None


def _required(spec: Json) -> Iterator[tuple[str, str, Json]]:
    containers = (*spec.get("initContainers", ()), *spec["containers"])
    mounted = {mount["name"] for each in containers for mount in each.get("volumeMounts", ())}
    for volume in spec.get("volumes", ()):
        if volume["name"] not in mounted:
            continue
        for part in volume.get("projected", {}).get("sources") or [volume]:
            for store in STORES.keys() & part.keys():
                if not part[store].get("optional") and part[store].get("name") != _ROOT_CA:
                    yield volume["name"], store, part[store]


async def _cause(client: Client, namespace: str, store: str, source: Json) -> str | None:
    name = source.get("secretName") or source.get("name", "")
    try:
        body = (await client.get(STORES[store], Key(namespace, name))).body
    except NotFound:
        return f'{store.lower()} "{name}" not found'
    except KubeError as error:
        return str(error)
    keys = {*body.get("data", ()), *body.get("binaryData", ())}
    absent = [item["key"] for item in source.get("items", ()) if item["key"] not in keys]
    return f"{_NO_KEY[store]}: {absent[0]}" if absent else None
