"""Turns a URI and the environment into a storage client's settings.

Left to itself, a client with no credentials asks the cloud's metadata address. Here that takes a
sign of workload identity; otherwise requests go unsigned.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from controller.failure import Failure

Env = Mapping[str, str]

OPT_IN = "TIDEGATE_WORKLOAD_IDENTITY"
GOOGLE_KEY_TYPES = ("service_account", "authorized_user")
_VARIABLE_OF_ENTRY_KEY = {
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "endpoint_url": "AWS_ENDPOINT_URL",
    "region": "AWS_REGION",
    "ca_bundle": "AWS_CA_BUNDLE",
    "verify_ssl": "S3_VERIFY_SSL",
    "anonymous": "awsAnonymousCredential",
}


@dataclass(frozen=True)
class Location:
    cloud: Literal["s3", "gcs", "azure"]
    bucket: str
    key: str
    config: dict[str, Any]
    client_options: dict[str, Any] = field(default_factory=dict)

    @property
    def anonymous(self) -> bool:
        return bool(self.config.get("skip_signature"))


def locate(uri: str, env: Env) -> Location:
    scheme, _, rest = uri.partition("://")
    # Not urlsplit: `?` and `#` are ordinary letters in an object's key.
    bucket, _, key = rest.partition("/")
    match scheme.lower():
        case "s3":
            location = _s3(bucket, key.strip("/"), env)
        case "gs":
            location = _gcs(bucket, key.strip("/"), env)
        case "storage-config":
            location = _configured(uri, env)
        case _:
            location = _azure(uri, env)
    if not location.bucket:
        raise Failure("it names no bucket or container")
    return location


def web_headers(host: str, env: Env) -> dict[str, str]:
    """The `headers` of the first Secret whose `https-host` is this one."""
    for number in count():
        name = f"TIDEGATE_HTTPS_HOST_{number}"
        if name not in env:
            break
        if _first(env, name).lower() == host.lower():
            return _headers(host, _first(env, f"TIDEGATE_HTTPS_HEADERS_{number}"))
    return {}


def _headers(host: str, text: str) -> dict[str, str]:
    headers = _json_object(text)
    if not headers or not all(
        re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name)
        and isinstance(value, str)
        and value.isprintable()
        for name, value in headers.items()
    ):
        example = '{"Authorization": "Bearer ..."}'
        raise Failure(f"`headers` for the https-host {host} must be JSON, as in {example}")
    return headers


def _json_object(text: str | bytes) -> dict[str, Any]:
    """Empty for anything else. The parser's error is dropped, as it may quote a secret."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _file(env: Env, name: str) -> bytes:
    path = _first(env, name)
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Failure(f"{name} is {path}, which can't be read: {error.strerror}") from None


def _first(env: Env, *names: str) -> str:
    # A Secret made with `echo` ends in a newline.
    return next((value for name in names if (value := env.get(name, "").strip())), "")


def _flag(env: Env, name: str, default: bool = False) -> bool:
    value = _first(env, name).lower()
    if value in ("1", "true", "yes", "on"):
        return True
    if value in ("0", "false", "no", "off"):
        return False
    if value:
        raise Failure(f"{name} is {value!r}: it must be true or false")
    return default


def _together(env: Env, **variables: str) -> dict[str, Any]:
    """All of the settings or none: with only some, the client would try the metadata address."""
    values = {setting: _first(env, name) for setting, name in variables.items()}
    missing = [variables[setting] for setting, value in values.items() if not value]
    if missing and len(missing) < len(values):
        raise Failure(f"the credentials are incomplete: {' and '.join(missing)} must be set too")
    return {} if missing else values


def _without_credentials(env: Env) -> dict[str, Any]:
    return {"skip_signature": not _flag(env, OPT_IN)}


def _s3(bucket: str, key: str, env: Env) -> Location:
    config = _s3_credentials(env)
    config["region"] = _first(env, "AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
    endpoint = _first(env, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "S3_ENDPOINT")
    virtual_host = _flag(env, "S3_USER_VIRTUAL_BUCKET")
    if _flag(env, "S3_USE_ACCELERATE"):
        if endpoint and not endpoint.rstrip("/").endswith(".amazonaws.com"):
            raise Failure(f"S3_USE_ACCELERATE works only with Amazon's S3, not with {endpoint}")
        endpoint, virtual_host = "https://s3-accelerate.amazonaws.com", True
    config["virtual_hosted_style_request"] = virtual_host
    options = _s3_trust(env)
    if endpoint:
        scheme, _, host = endpoint.rstrip("/").rpartition("://")
        scheme = scheme or ("https" if _flag(env, "S3_USE_HTTPS", default=True) else "http")
        config["endpoint"] = f"{scheme}://{bucket}.{host}" if virtual_host else f"{scheme}://{host}"
        options |= _allow_http(config["endpoint"])
    return Location("s3", bucket, key, config, options)


def _configured(uri: str, env: Env) -> Location:
    """STORAGE_CONFIG holds an entry of KServe's Secret, and the URI's query replaces its values."""
    parts = urlsplit(uri)
    if not (entry := _json_object(_first(env, "STORAGE_CONFIG"))):
        raise Failure(f"STORAGE_CONFIG must hold the entry {parts.netloc}, as a JSON object")
    given = entry | dict(parse_qsl(parts.query))
    values = {key: str(value) for key, value in given.items() if value not in (None, "")}
    if values.get("type") != "s3":
        raise Failure(f"the entry's type is {values.get('type')!r}, and only 's3' is supported")
    own = {name: values[key] for key, name in _VARIABLE_OF_ENTRY_KEY.items() if key in values}
    bucket = values.get("bucket") or values.get("default_bucket", "")
    return _s3(bucket, unquote(parts.path).strip("/"), {**env, **own})


def _s3_trust(env: Env) -> dict[str, Any]:
    verify = _flag(env, "S3_VERIFY_SSL", default=True)
    options: dict[str, Any] = {"allow_invalid_certificates": not verify}
    if verify and (path := _first(env, "AWS_CA_BUNDLE")):
        options["root_certificate"] = _file(env, "AWS_CA_BUNDLE")
        if b"-----BEGIN CERTIFICATE-----" not in options["root_certificate"]:
            raise Failure(f"AWS_CA_BUNDLE is {path}, which holds no PEM certificate")
    return options


def _s3_credentials(env: Env) -> dict[str, Any]:
    if _flag(env, "awsAnonymousCredential"):
        return {"skip_signature": True}
    keys = _together(
        env, access_key_id="AWS_ACCESS_KEY_ID", secret_access_key="AWS_SECRET_ACCESS_KEY"
    )
    if keys:
        return keys
    if _first(env, "AWS_WEB_IDENTITY_TOKEN_FILE"):
        return _together(
            env, web_identity_token_file="AWS_WEB_IDENTITY_TOKEN_FILE", role_arn="AWS_ROLE_ARN"
        )
    if _first(env, "AWS_CONTAINER_CREDENTIALS_FULL_URI"):
        return _together(
            env,
            container_credentials_full_uri="AWS_CONTAINER_CREDENTIALS_FULL_URI",
            container_authorization_token_file="AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        )
    return _without_credentials(env)


def _gcs(bucket: str, key: str, env: Env) -> Location:
    keys = _together(env, application_credentials="GOOGLE_APPLICATION_CREDENTIALS")
    if keys:
        _check_google_key(env)
    config = keys or _without_credentials(env)
    config |= _together(env, base_url="GOOGLE_BASE_URL")
    return Location("gcs", bucket, key, config, _allow_http(config.get("base_url", "")))


def _check_google_key(env: Env) -> None:
    kind = _json_object(_file(env, "GOOGLE_APPLICATION_CREDENTIALS")).get("type")
    if kind not in GOOGLE_KEY_TYPES:
        found = f"has the type {kind!r}, which is not supported" if kind else "is not a JSON key"
        raise Failure(
            f"the file in GOOGLE_APPLICATION_CREDENTIALS {found}: give a "
            f"{' or '.join(GOOGLE_KEY_TYPES)} key, or on GKE set {OPT_IN}=true instead"
        )


def _allow_http(endpoint: str) -> dict[str, Any]:
    return {"allow_http": endpoint.startswith("http://")}


def _azure(uri: str, env: Env) -> Location:
    parts = urlsplit(uri)
    account, path = (parts.hostname or "").partition(".")[0], unquote(parts.path).strip("/")
    if parts.scheme == "https":
        container, _, path = path.partition("/")
    elif parts.username:
        container = parts.username
    else:
        container, account = parts.netloc, _first(env, "AZURE_STORAGE_ACCOUNT_NAME")
        if not account:
            raise Failure("it names no storage account: set AZURE_STORAGE_ACCOUNT_NAME")
    config = {"sas_key": parts.query} if parts.query else _azure_credentials(env)
    config |= {"account_name": account} | _together(env, endpoint="AZURE_STORAGE_ENDPOINT")
    return Location("azure", container, path, config, _allow_http(config.get("endpoint", "")))


def _azure_credentials(env: Env) -> dict[str, Any]:
    if key := _first(env, "AZURE_STORAGE_ACCESS_KEY"):
        return {"account_key": key}
    if signature := _first(env, "AZURE_STORAGE_SAS_TOKEN"):
        return {"sas_key": signature}
    if token := _first(env, "AZURE_ACCESS_TOKEN"):
        return {"token": token}
    application = {"client_id": "AZURE_CLIENT_ID", "tenant_id": "AZURE_TENANT_ID"}
    if _first(env, "AZURE_CLIENT_SECRET"):
        return _together(env, client_secret="AZURE_CLIENT_SECRET", **application)
    if _first(env, "AZURE_FEDERATED_TOKEN_FILE"):
        return _together(env, federated_token_file="AZURE_FEDERATED_TOKEN_FILE", **application)
    return _without_credentials(env)
