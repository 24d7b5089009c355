"""The variables by which the processes of a TPU slice find one another."""

from collections.abc import Sequence
from typing import NamedTuple

from controller.api.core.quantity import parse_milli
from controller.kube.objects import Json

_TPU = "google.com/tpu"
_PORT, _FIRST_PORT = "TPU_PROCESS_PORT", 8476
_HOSTNAMES, _ID = "TPU_WORKER_HOSTNAMES", "TPU_WORKER_ID"
_LISTS = ("containers", "initContainers")


class Slice(NamedTuple):
    name: str
    hosts: Sequence[str]
    position: int  # of this pod
    one_process: bool  # only a pod's first container with TPUs takes part


def are_requested(pod_spec: Json) -> bool:
    return bool(_processes(pod_spec))


def with_variables(pod_spec: Json, own: Slice) -> Json:
    """A user who sets the hostnames or the ID has taken charge of them all."""
    processes = _processes(pod_spec)[: 1 if own.one_process else None]
    written = [_variables(pod_spec[field][at]) for field, at in processes]
    if written[0].keys() & {_HOSTNAMES, _ID}:
        return pod_spec
    ports = [each.get(_PORT, str(_FIRST_PORT + at)) for at, each in enumerate(written)]
    peers = [(host, port) for host in own.hosts for port in ports]
    spec = pod_spec | {field: list(pod_spec[field]) for field, _ in processes}
    for number, (field, at) in enumerate(processes):
        values = {
            _HOSTNAMES: ",".join(host for host, _ in peers),
            _ID: str(own.position * len(processes) + number),
            "TPU_NAME": own.name,
            "TPU_PROCESS_ADDRESSES": ",".join(f"{host}:{port}" for host, port in peers),
        } | ({} if _PORT in written[number] else {_PORT: ports[number]})
        container = spec[field][at]
        theirs = [each for each in container.get("env", ()) if each["name"] not in values]
        ours = [{"name": name, "value": value} for name, value in values.items()]
        spec[field][at] = container | {"env": theirs + ours}
    return spec


def _processes(pod_spec: Json) -> list[tuple[str, int]]:
    return [
        (field, at)
        for field in _LISTS
        for at, container in enumerate(pod_spec.get(field) or ())
        for resources in [container.get("resources") or {}]
        if any(parse_milli((resources.get(x) or {}).get(_TPU, 0)) for x in ("limits", "requests"))
    ]


def _variables(container: Json) -> dict[str, str]:
    return {each["name"]: each.get("value", "") for each in container.get("env", ())}
