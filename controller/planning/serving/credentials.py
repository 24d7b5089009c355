"""Turns a ServiceAccount's Secrets into the environment that storage clients read."""

from collections.abc import Iterable
from dataclasses import dataclass

from controller.api.kfservice.credentials import SecretKeys
from controller.kube.objects import Json

_GCS_KEY = "gcloud-application-credentials.json"
_GCS_VOLUME = "user-gcp-sa"
_GCS_FOLDER = "/var/secrets"
_OWN_NAMES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_ID",
    "AZURE_CLIENT_SECRET",
    "AZURE_STORAGE_ACCESS_KEY",
    "AZURE_STORAGE_ACCOUNT_NAME",
    "AZURE_STORAGE_ENDPOINT",
    "AZURE_STORAGE_SAS_TOKEN",
    "AZURE_TENANT_ID",
    "HF_TOKEN",
    "TIDEGATE_WORKLOAD_IDENTITY",
)
_VARIABLE_OF_KEY = {
    "awsAccessKeyID": "AWS_ACCESS_KEY_ID",
    "awsSecretAccessKey": "AWS_SECRET_ACCESS_KEY",
} | {name: name for name in _OWN_NAMES}
_VARIABLES_OF_SETTING = {
    "s3-endpoint": ("S3_ENDPOINT",),
    "s3-usehttps": ("S3_USE_HTTPS",),
    "s3-region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "s3-verifyssl": ("S3_VERIFY_SSL",),
    "s3-useanoncredential": ("awsAnonymousCredential",),
    "s3-usevirtualbucket": ("S3_USER_VIRTUAL_BUCKET",),
}


@dataclass(frozen=True)
class Credentials:
    env: tuple[Json, ...] = ()
    mounts: tuple[Json, ...] = ()
    volumes: tuple[Json, ...] = ()


def credentials_from(secrets: Iterable[SecretKeys]) -> Credentials:
    """Where two Secrets set the same variable, the first wins."""
    env: dict[str, Json] = {}
    gcs_secret = ""
    for secret in secrets:
        env = _variables(secret) | env
        if _GCS_KEY in secret.keys and not gcs_secret:
            gcs_secret = secret.metadata.name
    if gcs_secret:
        env["GOOGLE_APPLICATION_CREDENTIALS"] = {"value": f"{_GCS_FOLDER}/{_GCS_KEY}"}
    variables = tuple({"name": name} | source for name, source in sorted(env.items()))
    if not gcs_secret:
        return Credentials(variables)
    mount = {"name": _GCS_VOLUME, "mountPath": _GCS_FOLDER, "readOnly": True}
    volume = {"name": _GCS_VOLUME, "secret": {"secretName": gcs_secret}}
    return Credentials(variables, (mount,), (volume,))


def _variables(secret: SecretKeys) -> dict[str, Json]:
    env: dict[str, Json] = {
        variable: {"valueFrom": {"secretKeyRef": {"name": secret.metadata.name, "key": key}}}
        for key, variable in _VARIABLE_OF_KEY.items()
        if key in secret.keys
    }
    for setting, value in secret.settings.items():
        env |= {variable: {"value": value} for variable in _VARIABLES_OF_SETTING.get(setting, ())}
    if endpoint := secret.settings.get("s3-endpoint"):
        plain = secret.settings.get("s3-usehttps", "").lower() in ("0", "false")
        scheme = "" if "://" in endpoint else "http://" if plain else "https://"
        env["AWS_ENDPOINT_URL"] = {"value": scheme + endpoint}
    return env
