"""Where the API server is and who we are to it, as kubernetes-asyncio's loaders work it out."""

import asyncio
import logging
import os
import re
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import structlog
import yaml
from kubernetes_asyncio.config.incluster_config import InClusterConfigLoader
from kubernetes_asyncio.config.kube_config import ConfigNode, KubeConfigLoader

from controller.failure import Failure

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_REREAD_SECONDS = 60.0  # the kubelet replaces a token minutes before it expires
_PLUGIN_SECONDS = 600.0  # for a plug-in that names no expiry; running one can take seconds
_RETRY_SECONDS = 5.0
_LOAD_TIMEOUT = 120.0  # a plug-in may be waiting for a person to sign in

log = structlog.get_logger()
# The library logs a plug-in's error as well as raising it, and we report what it raises.
logging.getLogger(KubeConfigLoader.__module__).disabled = True


@dataclass
class _Settings:
    """What the loaders fill in. Unlike the library's own class it has no default host."""

    host: str = ""
    api_key: dict[str, str] = field(default_factory=dict, repr=False)
    ssl_ca_cert: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    verify_ssl: bool = True
    tls_server_name: str | None = None
    proxy: str | None = None
    namespace: str = "default"
    impersonation: list[tuple[str, str]] = field(default_factory=list)
    lifetime: float = _REREAD_SECONDS


_Source = Callable[[], Awaitable[_Settings]]


class Credentials:
    """The server's address is fixed at start. Tokens and client certificates are read again."""

    def __init__(self, source: _Source, settings: _Settings) -> None:
        self.server = settings.host
        self.namespace = settings.namespace
        self.proxy = settings.proxy
        self.server_name = settings.tls_server_name
        self.tls = _tls_context(settings) if self.server.startswith("https:") else None
        self.headers: list[tuple[str, str]] = []
        self._fresh_until = 0.0
        self._source = source
        self._lock = asyncio.Lock()
        self._adopt(settings)

    @property
    def stale(self) -> bool:
        return time.monotonic() >= self._fresh_until and not self._lock.locked()

    async def refresh(self) -> None:
        """Read them again, once for all who ask together. On failure the old ones stay in use."""
        seen = self._fresh_until
        async with self._lock:
            if self._fresh_until != seen:
                return
            try:
                async with asyncio.timeout(_LOAD_TIMEOUT):
                    self._adopt(await self._source())
            except Exception as error:  # the loaders raise many unrelated types
                log.warning("could not refresh the credentials", error=_describe(error))
                self._fresh_until = time.monotonic() + _RETRY_SECONDS

    def _adopt(self, settings: _Settings) -> None:
        if self.tls and settings.cert_file:
            self.tls.load_cert_chain(settings.cert_file, settings.key_file)
        token = settings.api_key.get("BearerToken", "").strip()
        self.headers = [*([("Authorization", token)] if token else []), *settings.impersonation]
        self._fresh_until = time.monotonic() + settings.lifetime


async def load_credentials(kubeconfig: Path | None, context: str | None = None) -> Credentials:
    """The given kubeconfig and nothing else; with none, the pod's account, else the usual files."""
    in_pod = kubeconfig is None and context is None and os.environ.get("KUBERNETES_SERVICE_HOST")
    paths = [] if in_pod else _kubeconfig_paths(kubeconfig)
    origin = "the pod's service account" if in_pod else f"kubeconfig {', '.join(map(str, paths))}"
    try:
        source = _in_cluster if in_pod else _kubeconfig_source(paths, context)
        async with asyncio.timeout(_LOAD_TIMEOUT):
            settings = await source()
        if not re.match(r"https?://[^/]", settings.host):
            raise ValueError("the cluster's `server` must be an http:// or https:// URL")
        return Credentials(source, settings)
    except Exception as error:  # the loaders raise many unrelated types
        raise Failure(f"cannot use {origin}: {_describe(error)}") from error


def _kubeconfig_paths(explicit: Path | None) -> list[Path]:
    listed = [Path(path) for path in os.environ.get("KUBECONFIG", "").split(os.pathsep) if path]
    wanted = [explicit] if explicit is not None else listed or [Path("~/.kube/config")]
    found = [path for each in wanted if os.access(path := each.expanduser(), os.F_OK)]
    if not found:
        hint = "" if explicit is not None else "; pass --kubeconfig or set KUBECONFIG"
        raise Failure(f"kubeconfig {', '.join(map(str, wanted))} does not exist{hint}")
    return found


def _kubeconfig_source(paths: list[Path], context: str | None) -> _Source:
    merged: dict[str, Any] = {"clusters": [], "contexts": [], "users": []}
    for path in paths:  # as in kubectl, the first file to set something wins
        document = yaml.safe_load(path.read_bytes()) or {}
        if not isinstance(document, dict):
            raise ValueError("it is not a kubeconfig")
        context = context or document.get("current-context")
        for section, entries in merged.items():
            taken = {entry["name"] for entry in entries}
            entries += [
                ConfigNode(f"{section}[{entry['name']}]", entry, str(path))
                for entry in document.get(section) or ()
                if entry["name"] not in taken
            ]
    if not context:
        raise ValueError("it has no current-context")
    if context not in (entry["name"] for entry in merged["contexts"]):
        raise ValueError(f"it has no context named {context!r}")

    async def load() -> _Settings:
        # A new loader each time, since a loader never reads a token file twice.
        loader = KubeConfigLoader(merged, context, config_base_path=None)
        chosen = cast(Any, loader.current_context)["context"]
        users = {entry["name"]: entry.value.get("user") for entry in merged["users"]}
        user = users.get(chosen.get("user")) or {}
        settings = _Settings(namespace=chosen.get("namespace") or "default")
        await loader.load_and_set(settings)
        if user.get("as"):  # the library ignores this, which would grant more than was meant
            groups = [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
            settings.impersonation = [("Impersonate-User", user["as"]), *groups]
        if expiry := getattr(loader, "exec_plugin_expiry", None):
            settings.lifetime = max(1.0, 0.8 * (expiry.timestamp() - time.time()))
        elif "exec" in user:
            settings.lifetime = _PLUGIN_SECONDS
        return settings

    return load


async def _in_cluster() -> _Settings:
    settings = _Settings()
    InClusterConfigLoader(
        str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt"), try_refresh_token=False
    ).load_and_set(cast(Any, settings))
    if (namespace := SERVICE_ACCOUNT / "namespace").exists():
        settings.namespace = namespace.read_text().strip() or "default"
    return settings


def _tls_context(settings: _Settings) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    # Python 3.13 refuses the CAs of older clusters, which kubectl accepts. The chain and the
    # host name are still verified.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not settings.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _describe(error: Exception) -> str:
    if isinstance(error, yaml.YAMLError):  # its text quotes the file, which holds secrets
        mark = getattr(error, "problem_mark", None)
        return "it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")
    if isinstance(error, KeyError | TypeError | AttributeError | AssertionError):
        return "its clusters, contexts and users are not laid out as a kubeconfig's are"
    return " ".join(str(error).split()) or type(error).__name__
