"""Kubernetes' own etcd, API server, scheduler and controller manager, run as the current user.

etcd listens only on a socket in a private folder. The API server listens on loopback and answers
only to this cluster's client certificates and tokens. Every method blocks.
"""

import json
import shutil
import ssl
import subprocess
import time
from collections.abc import Sequence
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Literal, Self, get_args

import yaml

from controller.failure import Failure
from controller.kube.objects import Json
from controller.local import tools
from controller.local.addresses import free_port
from controller.local.children import Child, private_folder
from controller.local.credentials import Authority, key_pem, new_key, write_private

Program = Literal["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"]

ADMINISTRATOR = "admin"
SYSTEM_NAMESPACE = "tidegate-system"
PACKAGES = (tools.ETCD, tools.KUBERNETES_SERVER, tools.KUBERNETES_CLIENT)
DEPLOYMENT_CONTROLLERS = ("deployment", "replicaset")

_CONTROLLERS = (
    "garbagecollector",
    "serviceaccount",
    "namespace",
    "resourcequota",
    "disruption",
    "resourceclaim-controller",
)
_START_TIMEOUT = 120
# etcd wants host:port even for a socket, and makes that the file's name in its working folder.
_ETCD_URL = "unix://etcd:2379"
_ETCD_PEER_URL = "unix://etcd:2380"


class KubectlFailed(Failure):
    """Its message is what kubectl wrote to stderr."""


def manifests_folder() -> Path:
    """Inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    packaged = package / "manifests"
    return packaged if packaged.is_dir() else package.parent / "manifests"


class ControlPlane:
    """A context manager. With `install`, it holds Tidegate's manifests except the Deployments.

    `manifests` is a folder to install in place of this version's.
    """

    def __init__(
        self,
        *,
        install: bool = True,
        manifests: Path | None = None,
        extra_controllers: Sequence[str] = (),
        audit_policy: Json | None = None,
    ) -> None:
        tools.require_supported_platform()
        self._install = install
        self._first_manifests = manifests
        self._controllers = (*_CONTROLLERS, *extra_controllers)
        self._audit_policy = audit_policy
        self._authority = Authority()
        self.warm_ups: list[tuple[float, float]] = []  # from each start until the API was ready
        self._children: dict[Program, Child] = {}
        self._port = free_port()
        self._etcd_folder = private_folder(in_memory=True)
        self.folder = private_folder()
        self.server = f"https://127.0.0.1:{self._port}"
        self.ca_file = write_private(self.folder / "ca.crt", self._authority.certificate)
        self.kubeconfig = self.administrator_kubeconfig(ADMINISTRATOR)
        self.audit_log = self.folder / "audit.log"
        self.kubectl_path = tools.KUBERNETES_CLIENT.prefix / "bin" / "kubectl"

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        for package in PACKAGES:
            tools.fetch(package)
        self._write_server_files()
        self._spawn("etcd")
        self.revive("kube-apiserver")
        self._spawn("kube-scheduler")
        if self._install:
            self.install_manifests(self._first_manifests)
        # Last, so that the garbage collector knows the CRDs now and not at its next discovery.
        self._spawn("kube-controller-manager")

    def stop(self) -> None:
        """All state is thrown away, so nothing is gained by a graceful shutdown."""
        for program in reversed(list(self._children)):
            self.kill(program)
        shutil.rmtree(self._etcd_folder, ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def serves_api(self) -> bool:
        return {"etcd", "kube-apiserver"} <= self._children.keys()

    def kill(self, program: Program) -> None:
        self._children.pop(program).kill()

    def revive(self, program: Program) -> None:
        """Starts a killed program on its old data and address, and waits for the API."""
        began = time.time()
        self._spawn(program)
        if self.serves_api:
            self._await_api()
            self.warm_ups.append((began, time.time()))

    def revive_all(self) -> None:
        for program in get_args(Program):
            if program not in self._children or not self._children[program].running:
                self.revive(program)

    def restart(self, program: Program) -> None:
        self.kill(program)
        self.revive(program)

    def pid(self, program: Program) -> int:
        return self._children[program].pid

    def check(self) -> None:
        """Fails if a program has ended by itself."""
        for program, child in self._children.items():
            if not child.running:
                raise Failure(f"{program} stopped: {child.last_line()}")

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        # Both flags keep kubectl out of ~/.kube.
        own = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}")
        done = subprocess.run(
            [self.kubectl_path, *own, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env={"HOME": str(self.folder)},
        )
        if done.returncode:
            raise KubectlFailed(done.stderr.strip() or f"kubectl exited with {done.returncode}")
        return done.stdout

    def manifests(self, folder: Path | None = None) -> list[Json]:
        """The objects that `kubectl apply -k manifests/` installs."""
        rendered = self.kubectl("kustomize", folder or manifests_folder())
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        return list(yaml.load_all(rendered, loader))

    def administrator_kubeconfig(self, user: str) -> Path:
        return self._write_kubeconfig(user, self._authority.administrator(user), "default")

    def token(self, account: str, namespace: str = SYSTEM_NAMESPACE) -> str:
        return self.kubectl("create", "token", account, "-n", namespace, "--duration=8760h").strip()

    def kubeconfig_for(self, account: str, namespace: str = SYSTEM_NAMESPACE) -> Path:
        """A kubeconfig with the rights of a ServiceAccount."""
        name = f"{namespace}.{account}"
        if (known := self.folder / f"{name}.kubeconfig").exists():
            return known
        return self._write_kubeconfig(name, {"token": self.token(account, namespace)}, namespace)

    def _write_kubeconfig(self, name: str, user: dict[str, str], namespace: str) -> Path:
        text = self._authority.kubeconfig(self.server, user, namespace)
        return write_private(self.folder / f"{name}.kubeconfig", text)

    def _write_server_files(self) -> None:
        certificate, key = self._authority.serving_pair()
        write_private(self.folder / "server.crt", certificate)
        write_private(self.folder / "server.key", key)
        write_private(self.folder / "tokens.key", key_pem(new_key()))
        if self._audit_policy:
            write_private(self.folder / "audit-policy.json", json.dumps(self._audit_policy))

    def install_manifests(self, folder: Path | None = None) -> None:
        # The controller and the router run as processes here, not as pods.
        items = [each for each in self.manifests(folder) if each["kind"] != "Deployment"]
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        self.kubectl("apply", "--server-side", "--validate=false", "-f-", stdin=listing)
        if any(each["kind"] == "CustomResourceDefinition" for each in items):
            self._await_crds()

    def _await_crds(self) -> None:
        established = '{.items[*].status.conditions[?(@.type=="Established")].status}'
        deadline = time.monotonic() + _START_TIMEOUT
        while time.monotonic() < deadline:
            output = self.kubectl("get", "crds", f"-ojsonpath={{.items[*].kind}}|{established}")
            kinds, _, statuses = output.partition("|")
            if statuses.split().count("True") == len(kinds.split()):
                return
        raise Failure(f"the CRDs were not established after {_START_TIMEOUT} s")

    def _await_api(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while not self._api_is_ready():
            self.check()
            if time.monotonic() > deadline:
                last = self._children["kube-apiserver"].last_line()
                raise Failure(f"kube-apiserver was not ready after {_START_TIMEOUT} s: {last}")
            time.sleep(0.1)

    def _api_is_ready(self) -> bool:
        context = ssl.create_default_context(cafile=self.ca_file)
        context.load_cert_chain(self._probe_certificate())
        connection = HTTPSConnection("127.0.0.1", self._port, timeout=5, context=context)
        try:
            # /readyz remembers etcd's health for a moment, so also read through to etcd.
            for path in ("/readyz", "/api/v1/namespaces/default"):
                connection.request("GET", path)
                response = connection.getresponse()
                response.read()
                if response.status != 200:
                    return False
            return True
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()

    def _probe_certificate(self) -> Path:
        path = self.folder / "probe.pem"
        if not path.exists():
            write_private(path, "".join(self._authority.client_pair("probe")))
        return path

    def _spawn(self, program: Program) -> None:
        if program == "etcd":
            for stale_socket in self._etcd_folder.glob("etcd:*"):
                stale_socket.unlink()
        package = tools.ETCD if program == "etcd" else tools.KUBERNETES_SERVER
        command = [str(package.prefix / "bin" / program), *self._flags(program)]
        # An empty environment: no proxy, and no ETCD_* or KUBERNETES_* meant for another cluster.
        log = self.folder / f"{program}.log"
        self._children[program] = Child(command, log, env={}, cwd=self._etcd_folder)

    def _flags(self, program: Program) -> list[str]:
        if program == "etcd":
            return _etcd_flags()
        if program == "kube-apiserver":
            return self._api_server_flags()
        flags = [
            f"--kubeconfig={self.administrator_kubeconfig(program)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=5000",
            "--kube-api-burst=5000",
        ]
        if program == "kube-controller-manager":
            flags.append(f"--controllers={','.join(self._controllers)}")
        return flags

    def _api_server_flags(self) -> list[str]:
        flags = [
            f"--etcd-servers={_ETCD_URL}",
            # This etcd can't report a watch's progress, so a watch that names no resourceVersion,
            # as those of the Python client, would end with a 504.
            "--feature-gates=WatchList=false",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--tls-cert-file={self.folder / 'server.crt'}",
            f"--tls-private-key-file={self.folder / 'server.key'}",
            f"--client-ca-file={self.ca_file}",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.folder / 'tokens.key'}",
            f"--service-account-signing-key-file={self.folder / 'tokens.key'}",
            "--allow-privileged=true",
            "--profiling=false",
            # As on OpenShift, so that the shipped RBAC is tried against the strictest rules.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            # Each adds a taint or finalizer that only a controller we don't run would remove.
            "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection",
        ]
        if self._audit_policy:
            flags += [
                f"--audit-policy-file={self.folder / 'audit-policy.json'}",
                f"--audit-log-path={self.audit_log}",
                "--audit-log-maxsize=100000",
            ]
        return flags


def _etcd_flags() -> list[str]:
    return [
        "--data-dir=data",
        f"--listen-client-urls={_ETCD_URL}",
        f"--advertise-client-urls={_ETCD_URL}",
        f"--listen-peer-urls={_ETCD_PEER_URL}",
        f"--initial-advertise-peer-urls={_ETCD_PEER_URL}",
        f"--initial-cluster=default={_ETCD_PEER_URL}",
        "--unsafe-no-fsync",
        # A lone member elects itself, and these set how long it waits before it does.
        "--heartbeat-interval=50",
        "--election-timeout=250",
        "--snapshot-count=10000",
        "--logger=zap",
        "--log-level=error",
    ]
