"""S3 against a real server, SeaweedFS."""

import json
import re
import shutil
import ssl
import urllib.request
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import quote

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from controller.failure import Failure
from controller.local.addresses import free_port
from controller.local.children import Child
from controller.local.tools import Package, fetch
from controller.modelserver.storage import download_model
from tests.modelserver.running import until
from tests.modelserver.trees import MODEL, read_tree, write_tree

SEAWEEDFS = Package("seaweedfs", "4.18")
KEYS = {"AWS_ACCESS_KEY_ID": "trainer", "AWS_SECRET_ACCESS_KEY": "trainer-secret"}
IDENTITIES = [
    {
        "name": "trainer",
        "credentials": [{"accessKey": "trainer", "secretKey": "trainer-secret"}],
        "actions": ["Admin", "Read", "List", "Write"],
    },
    {
        "name": "reader",
        "credentials": [{"accessKey": "reader", "secretKey": "reader-secret"}],
        "actions": ["Read:private"],
    },
    {"name": "anonymous", "actions": ["Read:public", "List:public", "Write:public"]},
]


def start_seaweedfs(folder, s3_port, filer_port):
    (folder / "s3.json").write_text(json.dumps({"identities": IDENTITIES}))
    ports = [f"-{part}.port.grpc={free_port()}" for part in ("master", "volume", "filer", "s3")]
    ports += [f"-{part}.port={free_port()}" for part in ("master", "volume")]
    command = [fetch(SEAWEEDFS) / "weed", "server", "-ip=127.0.0.1", "-master.telemetry=false"]
    command += [f"-dir={folder}", "-volume.minFreeSpace=10MiB", *ports]
    command += ["-master.electionTimeout=1s"]
    command += ["-s3", f"-s3.port={s3_port}", "-s3.port.iceberg=0", "-s3.config=s3.json"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    # Small files stay in the filer, which spares a wait of 20 s for a new master's volumes.
    command += [f"-filer.port={filer_port}", "-filer.saveToFilerLimit=65536"]
    return Child(command, folder / "weed.log", cwd=folder, env={"HOME": str(folder)})


def put(url, content=b""):
    urllib.request.urlopen(urllib.request.Request(url, content, method="PUT"), timeout=30).close()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The server's address. Buckets `private` and `public` each hold MODEL under iris/."""
    folder, port, filer_port = tmp_path_factory.mktemp("seaweedfs"), free_port(), free_port()
    server, url = start_seaweedfs(folder, port, filer_port), f"http://127.0.0.1:{port}"

    def answers():
        assert server.running, server.output()
        with suppress(OSError), urllib.request.urlopen(f"{url}/status", timeout=5):
            return True
        return False

    archive = shutil.make_archive(folder / "iris", "gztar", write_tree(folder / "model", MODEL))
    objects = {f"iris/{name}": content for name, content in MODEL.items()}
    objects |= {"iris-2/other": b"other", "iris.tar.gz": Path(archive).read_bytes()}
    objects |= {"odd names/50% #1+é?.bst": b"odd"}
    try:
        until(answers)
        for bucket in ("private", "public"):
            for key, content in objects.items():
                put(f"http://127.0.0.1:{filer_port}/buckets/{bucket}/{quote(key)}", content)
        for marker in ("iris/", "iris/1/", "iris/1/assets/"):
            put(f"{url}/public/{marker}")
        yield url.removeprefix("http://")
    finally:
        server.kill()
        # No flag moves these out of /tmp.
        for path in re.findall(r"listening on Unix socket (/tmp/seaweedfs-\S+)", server.output()):
            Path(path).unlink(missing_ok=True)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("key", "files"),
    [
        ("iris", MODEL),
        ("iris/", MODEL),
        ("iris.tar.gz", MODEL),
        ("iris/1/saved_model.pb", {"saved_model.pb": b"graph"}),
        ("odd names", {"50% #1+é?.bst": b"odd"}),
        ("odd names/50% #1+é?.bst", {"50% #1+é?.bst": b"odd"}),
    ],
)
def test_a_prefix_or_an_object_is_downloaded(s3, cloud_env, out, key, files):
    cloud_env(AWS_ENDPOINT_URL=f"http://{s3}", AWS_DEFAULT_REGION="eu-west-1", **KEYS)
    download_model(f"s3://private/{key}", out)
    assert read_tree(out) == files


def test_the_variables_of_2019_and_a_secret_that_ends_in_a_newline(s3, cloud_env, out):
    keys = {name: f"{value}\n" for name, value in KEYS.items()}
    cloud_env(S3_ENDPOINT=s3, S3_USE_HTTPS="0", AWS_REGION="eu-west-1", **keys)
    download_model("s3://private/iris", out)
    assert read_tree(out) == MODEL


def test_an_entry_of_storage_config_and_a_parameter_that_replaces_its_bucket(s3, cloud_env, out):
    entry = {"type": "s3", "endpoint_url": f"http://{s3}", "bucket": "other", "region": ""}
    entry |= {"access_key_id": "trainer", "secret_access_key": "trainer-secret", "anonymous": False}
    cloud_env(STORAGE_CONFIG=json.dumps(entry))
    download_model("storage-config://minio/odd%20names?bucket=private", out)
    assert read_tree(out) == {"50% #1+é?.bst": b"odd"}


def test_a_public_bucket_with_folder_markers_needs_no_credentials(s3, cloud_env, out):
    cloud_env(AWS_ENDPOINT_URL=f"http://{s3}")
    download_model("s3://public/iris", out)
    assert read_tree(out) == MODEL


def test_one_object_needs_no_right_to_list(s3, cloud_env, out):
    keys = {"AWS_ACCESS_KEY_ID": "reader", "AWS_SECRET_ACCESS_KEY": "reader-secret"}
    cloud_env(AWS_ENDPOINT_URL=f"http://{s3}", **keys)
    download_model("s3://private/iris.tar.gz", out)
    assert read_tree(out) == MODEL


def test_the_gs_client_reads_a_public_bucket_over_the_same_xml_api(s3, cloud_env, out):
    cloud_env(GOOGLE_BASE_URL=f"http://{s3}")
    download_model("gs://public/iris", out)
    assert read_tree(out) == MODEL


@pytest.mark.parametrize(
    ("path", "keys", "cause"),
    [
        ("private/iris", {}, "AccessDenied.*no credentials were given"),
        ("private/iris", KEYS | {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ("private/iri", KEYS, "there are no files there"),
        ("missing/iris", KEYS, "NoSuchBucket"),
    ],
)
def test_a_refusal_is_explained(s3, cloud_env, out, path, keys, cause):
    cloud_env(AWS_ENDPOINT_URL=f"http://{s3}", **keys)
    with pytest.raises(Failure, match=cause):
        download_model(f"s3://{path}", out)


@pytest.mark.parametrize("key", ["iris/../../../escaped", "iris/..\\..\\..\\escaped"])
def test_no_key_reaches_outside(site, cloud_env, out, key):
    """Clients tidy such a key before they upload it, so a fixed listing offers it."""
    item = f"<Key>{key}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
    listing = f"<ListBucketResult><Contents>{item}</Contents></ListBucketResult>"
    site.pages["/models"] = (200, {}, listing.encode())
    cloud_env(AWS_ENDPOINT_URL=site.url, **KEYS)
    with pytest.raises(Failure, match="escaped"):
        download_model("s3://models/iris", out)
    assert read_tree(out.parent) == {}


@pytest.mark.parametrize(
    ("env", "signed_as"),
    [
        ({}, ""),
        ({"AZURE_STORAGE_ACCESS_KEY": "c2VjcmV0"}, "SharedKey acme"),
        ({"AZURE_ACCESS_TOKEN": "token"}, "Bearer token"),
    ],
)
def test_the_azure_client_takes_our_settings(site, cloud_env, out, env, signed_as):
    site.pages["/models"] = (403, {}, b"<Code>AuthorizationFailure</Code><Message>No.</Message>")
    cloud_env(AZURE_STORAGE_ENDPOINT=site.url, **env)
    with pytest.raises(Failure, match="AuthorizationFailure"):
        download_model("az://models@acme/", out)
    ((_, headers),) = site.requests
    assert headers.get("Authorization", "").partition(":")[0] == signed_as


def test_a_private_authority_is_trusted_once_it_is_given(site, cloud_env, out, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=store")
    now, day = datetime.now(UTC), timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, SHA256())
    bundle, key_file = tmp_path / "cabundle.crt", tmp_path / "key.pem"
    bundle.write_bytes(certificate.public_bytes(Encoding.PEM))
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(bundle, key_file)
    site.socket = tls.wrap_socket(site.socket, server_side=True)
    site.pages["/models"] = (403, {}, b"<Code>Reached</Code><Message>No.</Message>")
    cloud_env(AWS_ENDPOINT_URL=site.url.replace("http", "https"), AWS_CA_BUNDLE=str(bundle), **KEYS)
    with pytest.raises(Failure, match="Reached"):
        download_model("s3://models", out)
