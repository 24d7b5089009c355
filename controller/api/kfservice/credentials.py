"""ServiceAccounts and Secrets, cut down to what says where storage credentials are."""

import msgspec

from controller.kube.objects import Model, ObjectMeta, Resource

_ANNOTATION_PREFIXES = ("serving.kserve.io/", "serving.kubeflow.org/")  # the last one wins


class _Reference(Model, frozen=True):
    name: str = ""


class ServiceAccount(Model, frozen=True):
    metadata: ObjectMeta
    secrets: tuple[_Reference, ...] = ()


class SecretKeys(Model, frozen=True):
    """A Secret without its values. Pods get those by reference."""

    metadata: ObjectMeta
    keys: frozenset[str] = frozenset()
    settings: dict[str, str] = {}  # our annotations, without their prefix


class _WireSecret(Model, frozen=True):
    metadata: ObjectMeta
    data: dict[str, msgspec.Raw] = {}


def _decode_secret(raw: bytes | msgspec.Raw) -> SecretKeys:
    wire = msgspec.json.decode(raw, type=_WireSecret)
    settings = {
        key.removeprefix(prefix): value
        for prefix in _ANNOTATION_PREFIXES
        for key, value in wire.metadata.annotations.items()
        if key.startswith(prefix)
    }
    # kubectl's last-applied annotation repeats the values.
    metadata = msgspec.structs.replace(wire.metadata, annotations={})
    return SecretKeys(metadata, frozenset(wire.data), settings)


SERVICE_ACCOUNT = Resource(
    "v1", "ServiceAccount", "serviceaccounts", msgspec.json.Decoder(ServiceAccount).decode
)
SECRET_KEYS = Resource("v1", "Secret", "secrets", _decode_secret)
