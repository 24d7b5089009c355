"""A control plane that a real kubelet can join, and that pods can reach."""

import secrets
from ipaddress import IPv4Address

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from controller.local.control_plane import DEPLOYMENT_CONTROLLERS, ControlPlane
from controller.local.credentials import key_pem, new_key, write_private
from tests.harness.audit import POLICY
from tests.node import machine

_CONTROLLERS = ("endpointslice", "persistentvolume-binder", "root-ca-cert-publisher")
_KUBERNETES_SERVICE = "10.96.0.1"
# As lines of a token file have them: name, uid and groups.
_USERS = {
    "kubelet": f"system:node:{machine.NAME},kubelet,system:nodes",
    "kube-proxy": "system:kube-proxy,kube-proxy",
}


class NodePlane(ControlPlane):
    def __init__(self):
        controllers = (*DEPLOYMENT_CONTROLLERS, *_CONTROLLERS)
        super().__init__(extra_controllers=controllers, audit_policy=POLICY)
        self._tokens = {program: secrets.token_hex(16) for program in _USERS}

    def guest_files(self):
        server = self.server.replace("127.0.0.1", machine.HOST_ADDRESS)
        return {"ca.crt": self._authority.certificate} | {
            f"{program}.kubeconfig": self._authority.kubeconfig(server, {"token": token}, "default")
            for program, token in self._tokens.items()
        }

    def _write_server_files(self):
        super()._write_server_files()
        addresses = ("127.0.0.1", machine.HOST_ADDRESS, _KUBERNETES_SERVICE)
        key = new_key()
        certificate = self._authority._sign(
            x509.Name.from_rfc4514_string("CN=kube-apiserver"),
            key,
            x509.SubjectAlternativeName([x509.IPAddress(IPv4Address(each)) for each in addresses]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        )
        write_private(self.folder / "server.crt", certificate)
        write_private(self.folder / "server.key", key_pem(key))
        write_private(self.folder / "client.pem", "".join(self._authority.client_pair("api")))
        lines = (f"{token},{_USERS[program]}\n" for program, token in self._tokens.items())
        write_private(self.folder / "tokens.csv", "".join(lines))

    def _flags(self, program):
        changes = {
            "kube-apiserver": {
                "--advertise-address": machine.HOST_ADDRESS,
                "--endpoint-reconciler-type": "lease",
                "--authorization-mode": "Node,RBAC",
                "--token-auth-file": self.folder / "tokens.csv",
                "--kubelet-preferred-address-types": "InternalIP",
                "--kubelet-client-certificate": self.folder / "client.pem",
                "--kubelet-client-key": self.folder / "client.pem",
            },
            "kube-controller-manager": {"--root-ca-file": self.ca_file},
        }.get(program, {})
        kept = [flag for flag in super()._flags(program) if flag.partition("=")[0] not in changes]
        return kept + [f"{flag}={value}" for flag, value in changes.items()]
