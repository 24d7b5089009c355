"""Turns a ServiceAccount and its Secrets into the environment that storage clients read."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import urlsplit

from controller.api.kfservice.credentials import SecretKeys, ServiceAccount, storage_settings
from controller.api.kfservice.validation import STORAGE_CONFIG
from controller.kube.objects import Json, ObjectMeta

_GCS_KEY = "gcloud-application-credentials.json"
_GCS_VOLUME = "user-gcp-sa"
_GCS_FOLDER = "/var/secrets"
_CA_KEY = "cabundle.crt"
_CA_VOLUME = "cabundle-cert"
_CA_FOLDER = "/etc/ssl/custom-certs"
_OWN_NAMES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_ACCESS_TOKEN",
    "AZURE_CLIENT_ID",
    "AZURE_CLIENT_SECRET",
    "AZURE_STORAGE_ACCESS_KEY",
    "AZURE_STORAGE_ACCOUNT_NAME",
    "AZURE_STORAGE_ENDPOINT",
    "AZURE_STORAGE_SAS_TOKEN",
    "AZURE_TENANT_ID",
    "HF_TOKEN",
    "S3_ENDPOINT",
    "S3_USE_ACCELERATE",
    "S3_USE_HTTPS",
    "S3_USER_VIRTUAL_BUCKET",
    "S3_VERIFY_SSL",
    "TIDEGATE_WORKLOAD_IDENTITY",
    "awsAnonymousCredential",
)
# Within one Secret, a variable's own name wins over another spelling.
_VARIABLE_OF_KEY = {
    "awsAccessKeyID": "AWS_ACCESS_KEY_ID",
    "awsSecretAccessKey": "AWS_SECRET_ACCESS_KEY",
    "AZ_CLIENT_ID": "AZURE_CLIENT_ID",
    "AZ_CLIENT_SECRET": "AZURE_CLIENT_SECRET",
    "AZ_TENANT_ID": "AZURE_TENANT_ID",
    "AZURE_ACCOUNT_NAME": "AZURE_STORAGE_ACCOUNT_NAME",
    "AZURE_SERVICE_URL": "AZURE_STORAGE_ENDPOINT",
} | {name: name for name in _OWN_NAMES}
_VARIABLES_OF_SETTING = {
    "s3-cabundle": ("AWS_CA_BUNDLE",),
    "s3-endpoint": ("S3_ENDPOINT",),
    "s3-usehttps": ("S3_USE_HTTPS",),
    "s3-region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "s3-verifyssl": ("S3_VERIFY_SSL",),
    "s3-useaccelerate": ("S3_USE_ACCELERATE",),
    "s3-useanoncredential": ("awsAnonymousCredential",),
    "s3-usevirtualbucket": ("S3_USER_VIRTUAL_BUCKET",),
}
# Each group is one setting, so a later Secret must not add another spelling of it.
_SYNONYMS = ({"AWS_ENDPOINT_URL", "S3_ENDPOINT"}, {"AWS_REGION", "AWS_DEFAULT_REGION"})


@dataclass(frozen=True)
class Credentials:
    env: tuple[Json, ...] = ()
    mounts: tuple[Json, ...] = ()
    volumes: tuple[Json, ...] = ()


class StorageEntry(NamedTuple):
    name: str  # of the Secret
    key: str


def storage_entry(service: ObjectMeta, uri: str) -> StorageEntry | None:
    """Where a `storage-config://KEY/PATH` URI's endpoint, bucket and keys are."""
    if not uri.startswith(f"{STORAGE_CONFIG}://"):
        return None
    name = storage_settings(service).get("storageSecretName") or STORAGE_CONFIG
    return StorageEntry(name, urlsplit(uri).netloc)


def secrets_to_read(service: ObjectMeta, account: ServiceAccount) -> dict[str, str]:
    """Each Secret's name, and what asks for it."""
    if name := storage_settings(service).get("storageSecretName"):
        return {name: "named by the annotation storageSecretName"}
    listed = f"listed by ServiceAccount {account.metadata.key}"
    return {each.name: listed for each in account.secrets if each.name}


def account_settings(account: ServiceAccount) -> SecretKeys:
    """An account with a cloud role needs no Secret, so it carries the annotations itself."""
    return SecretKeys(account.metadata, settings=storage_settings(account.metadata))


def credentials_from(secrets: Iterable[SecretKeys]) -> Credentials:
    """Where two Secrets set the same variable, the first wins."""
    secrets = list(secrets)
    env: dict[str, Json] = {}
    for secret in secrets:
        taken = {name for group in _SYNONYMS if group & env.keys() for name in group}
        env = {name: each for name, each in _variables(secret).items() if name not in taken} | env
    for number, secret in enumerate(each for each in secrets if "https-host" in each.keys):
        env[f"TIDEGATE_HTTPS_HOST_{number}"] = _reference(secret, "https-host")
        if "headers" in secret.keys:
            env[f"TIDEGATE_HTTPS_HEADERS_{number}"] = _reference(secret, "headers")
    volumes: dict[str, Json] = {}  # by mount path
    if name := next((each.metadata.name for each in secrets if _GCS_KEY in each.keys), ""):
        env["GOOGLE_APPLICATION_CREDENTIALS"] = {"value": f"{_GCS_FOLDER}/{_GCS_KEY}"}
        volumes[_GCS_FOLDER] = {"name": _GCS_VOLUME, "secret": {"secretName": name}}
    if name := _first_setting(secrets, "s3-cabundle-configmap"):
        key = PurePosixPath(_first_setting(secrets, "s3-cabundle")).name or _CA_KEY
        env["AWS_CA_BUNDLE"] = {"value": f"{_CA_FOLDER}/{key}"}
        volumes[_CA_FOLDER] = {"name": _CA_VOLUME, "configMap": {"name": name}}
    return Credentials(
        tuple({"name": name} | source for name, source in sorted(env.items())),
        tuple({"name": v["name"], "mountPath": at, "readOnly": True} for at, v in volumes.items()),
        tuple(volumes.values()),
    )


def _first_setting(secrets: list[SecretKeys], setting: str) -> str:
    return next(filter(None, (each.settings.get(setting) for each in secrets)), "")


def _reference(secret: SecretKeys, key: str) -> Json:
    return {"valueFrom": {"secretKeyRef": {"name": secret.metadata.name, "key": key}}}


def _variables(secret: SecretKeys) -> dict[str, Json]:
    """An annotation wins over a key."""
    env = {
        variable: _reference(secret, key)
        for key, variable in _VARIABLE_OF_KEY.items()
        if key in secret.keys
    }
    for setting, value in secret.settings.items():
        env |= {variable: {"value": value} for variable in _VARIABLES_OF_SETTING.get(setting, ())}
    if endpoint := secret.settings.get("s3-endpoint"):
        https = env.get("S3_USE_HTTPS", {"value": ""})
        if "://" in endpoint:
            env["AWS_ENDPOINT_URL"] = {"value": endpoint}
        elif "value" in https:
            scheme = "http" if https["value"].lower() in ("0", "false") else "https"
            env["AWS_ENDPOINT_URL"] = {"value": f"{scheme}://{endpoint}"}
        else:  # only the pod can read the scheme
            env.pop("AWS_ENDPOINT_URL", None)
    return env
