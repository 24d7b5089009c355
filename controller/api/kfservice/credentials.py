"""ServiceAccounts and Secrets, cut down to what says where storage credentials are."""

import base64

import msgspec

from controller.kube.objects import Model, ObjectMeta, Resource

_ANNOTATION_PREFIXES = ("serving.kserve.io/", "serving.kubeflow.org/")  # the last one wins
# Keys that shape the pod, so their values are needed here. They name files and hold no secret.
_SETTING_OF_KEY = {
    "AWS_CA_BUNDLE": "s3-cabundle",
    "AWS_CA_BUNDLE_CONFIGMAP": "s3-cabundle-configmap",
}


def storage_settings(metadata: ObjectMeta) -> dict[str, str]:
    """Our annotations and KServe's, without their prefix."""
    return {
        key.removeprefix(prefix): value
        for prefix in _ANNOTATION_PREFIXES
        for key, value in metadata.annotations.items()
        if key.startswith(prefix)
    }


class _Reference(Model, frozen=True):
    name: str = ""


class ServiceAccount(Model, frozen=True):
    metadata: ObjectMeta
    secrets: tuple[_Reference, ...] = ()


class SecretKeys(Model, frozen=True):
    """A Secret without its values. Pods get those by reference."""

    metadata: ObjectMeta
    keys: frozenset[str] = frozenset()
    settings: dict[str, str] = {}  # see storage_settings


class _WireSecret(Model, frozen=True):
    metadata: ObjectMeta
    data: dict[str, msgspec.Raw] = {}


def _decode_secret(raw: bytes | msgspec.Raw) -> SecretKeys:
    wire = msgspec.json.decode(raw, type=_WireSecret)
    settings = {
        setting: _text(wire.data[key])
        for key, setting in _SETTING_OF_KEY.items()
        if key in wire.data
    } | storage_settings(wire.metadata)
    # kubectl's last-applied annotation repeats the values.
    metadata = msgspec.structs.replace(wire.metadata, annotations={})
    return SecretKeys(metadata, frozenset(wire.data), settings)


def _text(value: msgspec.Raw) -> str:
    return base64.b64decode(msgspec.json.decode(value) or "").decode(errors="replace").strip()


SERVICE_ACCOUNT = Resource(
    "v1", "ServiceAccount", "serviceaccounts", msgspec.json.Decoder(ServiceAccount).decode
)
SECRET_KEYS = Resource("v1", "Secret", "secrets", _decode_secret)
