"""The environment and volumes of a container that runs as a process.

There is no mount namespace. Each volume is a folder, and mount paths are rewritten to it wherever
they appear in arguments and variables.
"""

import base64
import re
from pathlib import Path

from controller.kube.client import Client
from controller.kube.errors import NotFound
from controller.kube.objects import Json, Key
from controller.local.containers import CannotStart, LivePod
from controller.local.documents import CLAIM, STORES, VOLUME
from controller.local.pod_status import HOST_ADDRESS

_CONFIG_ERROR = "CreateContainerConfigError"
_MOUNT_ERROR = "ContainerCreating"  # all that a kubelet's status says of a volume it can't mount


def expand(text: str, variables: dict[str, str]) -> str:
    """Kubernetes' `$(NAME)`: an unknown name stays as written, and `$$` is a `$`."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)",
        lambda found: "$" if found[1] is None else variables.get(found[1], found[0]),
        text,
    )


def to_host_paths(text: str, mounts: dict[str, Path]) -> str:
    if not mounts:
        return text
    longest_first = "|".join(map(re.escape, sorted(mounts, key=len, reverse=True)))
    return re.sub(
        rf"^((?:--[\w-]+=)?(?:file://)?)({longest_first})(?=/|$)",
        lambda found: f"{found[1]}{mounts[found[2]]}",
        text,
    )


def to_container_paths(text: str, mounts: dict[str, Path]) -> str:
    for mount_path, folder in mounts.items():
        text = text.replace(str(folder), mount_path)
    return text


class Sandbox:
    """One pod's share of the host. `claims` holds a folder for each claim with no hostPath."""

    def __init__(self, client: Client, pod: LivePod, folder: Path, claims: Path) -> None:
        self.folder = folder
        self._client = client
        self._pod = pod
        self._claims = claims
        self._namespace = pod.body["metadata"]["namespace"]

    async def variables(self, container: Json) -> dict[str, str]:
        variables: dict[str, str] = {}
        for source in container.get("envFrom", ()):
            for store in STORES:
                if reference := source.get(f"{store}Ref"):
                    data = await self._read(store, reference, _CONFIG_ERROR)
                    prefix = source.get("prefix", "")
                    variables.update({prefix + key: _text(data[key]) for key in data})
        for variable in container.get("env", ()):
            if "valueFrom" not in variable:
                variables[variable["name"]] = expand(variable.get("value", ""), variables)
            elif (value := await self._value_from(variable["valueFrom"])) is not None:
                variables[variable["name"]] = value
        return variables

    async def mounts(self, container: Json) -> dict[str, Path]:
        """From each mount path to the host's folder."""
        volumes = {each["name"]: each for each in self._pod.body["spec"].get("volumes", ())}
        mounts = {}
        for mount in container.get("volumeMounts", ()):
            folder = await self._provide(volumes[mount["name"]])
            if mount_path := mount["mountPath"].rstrip("/"):
                mounts[mount_path] = folder / mount.get("subPath", "")
        return mounts

    async def _value_from(self, source: Json) -> str | None:
        for store in STORES:
            if reference := source.get(f"{store}KeyRef"):
                data = await self._read(store, reference, _CONFIG_ERROR)
                if reference["key"] in data:
                    return _text(data[reference["key"]])
                if reference.get("optional"):
                    return None
                where = f"{STORES[store].kind} {self._namespace}/{reference['name']}"
                raise CannotStart(_CONFIG_ERROR, f"couldn't find key {reference['key']} in {where}")
        return self._field(source["fieldRef"]["fieldPath"]) if "fieldRef" in source else None

    def _field(self, path: str) -> str:
        body = self._pod.body
        if keyed := re.fullmatch(r"metadata\.(labels|annotations)\['(.+)'\]", path):
            return str(body["metadata"].get(keyed[1], {}).get(keyed[2], ""))
        section, _, field = path.partition(".")
        if section == "status":
            return self._pod.address if field.startswith("pod") else HOST_ADDRESS
        return str(body[section].get(field, ""))

    async def _read(self, store: str, reference: Json, reason: str) -> dict[str, bytes]:
        name = reference.get("secretName") or reference["name"]
        try:
            body = (await self._client.get(STORES[store], Key(self._namespace, name))).body
        except NotFound:
            if reference.get("optional"):
                return {}
            raise CannotStart(reason, f'{store.lower()} "{name}" not found') from None
        encoded = body.get("data" if store == "secret" else "binaryData", {})
        plain = {} if store == "secret" else body.get("data", {})
        return {
            **{key: value.encode() for key, value in plain.items()},
            **{key: base64.b64decode(value) for key, value in encoded.items()},
        }

    async def _provide(self, volume: Json) -> Path:
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        if "persistentVolumeClaim" in volume:
            return await self._claimed(volume["persistentVolumeClaim"]["claimName"])
        folder: Path = self.folder / "volumes" / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        for store in STORES.keys() & volume.keys():
            data = await self._read(store, volume[store], _MOUNT_ERROR)
            items = volume[store].get("items") or [{"key": key, "path": key} for key in data]
            for item in items:
                if item["key"] in data:
                    (folder / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                    (folder / item["path"]).write_bytes(data[item["key"]])
        return folder

    async def _claimed(self, name: str) -> Path:
        try:
            claim = await self._client.get(CLAIM, Key(self._namespace, name))
            bound_to = claim.body["spec"].get("volumeName")
            volume = (await self._client.get(VOLUME, Key("", bound_to))).body if bound_to else {}
        except NotFound as error:
            raise CannotStart(_MOUNT_ERROR, str(error)) from None
        if host_path := volume.get("spec", {}).get("hostPath"):
            return Path(host_path["path"])
        folder = self._claims / claim.metadata.uid
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _text(value: bytes) -> str:
    return value.decode(errors="replace")
