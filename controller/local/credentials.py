"""The certificates, keys and kubeconfigs of one local cluster."""

import base64
import json
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_LIFETIME = timedelta(days=365)
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


def write_private(path: Path, text: str) -> Path:
    path.touch(mode=0o600)
    path.write_text(text)
    return path


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_pem(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    ).decode()


def _name(common: str, group: str = "") -> x509.Name:
    parts = {NameOID.ORGANIZATION_NAME: group, NameOID.COMMON_NAME: common}
    return x509.Name([x509.NameAttribute(oid, value) for oid, value in parts.items() if value])


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class Authority:
    """A certificate authority whose key exists only in memory."""

    def __init__(self) -> None:
        self._key = new_key()
        self._subject = _name("tidegate-local-ca")
        self.certificate = self._sign(
            self._subject,
            self._key,
            x509.BasicConstraints(ca=True, path_length=0),
            _SIGNS_CERTIFICATES,
        )

    def serving_pair(self) -> tuple[str, str]:
        """The API server's certificate and key."""
        key = new_key()
        names = [x509.IPAddress(IPv4Address("127.0.0.1")), x509.DNSName("localhost")]
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        certificate = self._sign(
            _name("kube-apiserver"), key, x509.SubjectAlternativeName(names), usage
        )
        return certificate, key_pem(key)

    def client_pair(self, user: str) -> tuple[str, str]:
        """The certificate and key of a user who may do anything."""
        key = new_key()
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._sign(_name(user, "system:masters"), key, usage), key_pem(key)

    def administrator(self, user: str) -> dict[str, str]:
        """The same, as a kubeconfig's `user` entry."""
        certificate, key = self.client_pair(user)
        return {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(key)}

    def kubeconfig(self, server: str, user: dict[str, str], namespace: str) -> str:
        name = "tidegate-local"
        cluster = {"server": server, "certificate-authority-data": _encoded(self.certificate)}
        context = {"cluster": name, "user": name, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": context}],
        }
        return json.dumps(config, indent=2)

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> str:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._subject,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + _LIFETIME,
        )
        # Python 3.13 verifies strictly, and then insists on both key identifiers.
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension in (*extensions, *identifiers):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        certificate = builder.sign(self._key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM).decode()
