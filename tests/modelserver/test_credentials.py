"""Settings only: nothing here makes a client or a request."""

import pytest

from controller.failure import Failure
from controller.modelserver.storage.credentials import locate, web_headers

AZURE = "https://acme.blob.core.windows.net/models/iris/v%201"
APPLICATION = {"AZURE_CLIENT_ID": "client", "AZURE_TENANT_ID": "tenant"}
GOOGLE_KEY = "GOOGLE_APPLICATION_CREDENTIALS"
AWS_KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}


@pytest.mark.parametrize("uri", ["s3://models/iris", "gs://models/iris", AZURE])
def test_access_is_anonymous_unless_workload_identity_is_asked_for(uri):
    assert locate(uri, {}).anonymous
    assert locate(uri, {"AWS_ACCESS_KEY_ID": "", "AWS_ROLE_ARN": "role"} | APPLICATION).anonymous
    assert not locate(uri, {"TIDEGATE_WORKLOAD_IDENTITY": "true"}).anonymous


@pytest.mark.parametrize(
    ("uri", "env", "setting"),
    [
        ("s3://b/k", {"AWS_WEB_IDENTITY_TOKEN_FILE": "/t", "AWS_ROLE_ARN": "r"}, "role_arn"),
        (AZURE, APPLICATION | {"AZURE_CLIENT_SECRET": "s"}, "client_secret"),
        (AZURE, APPLICATION | {"AZURE_FEDERATED_TOKEN_FILE": "/t"}, "federated_token_file"),
        (f"{AZURE}?sv=1&sig=x", {}, "sas_key"),
    ],
)
def test_credentials_are_used(uri, env, setting):
    location = locate(uri, env)
    assert setting in location.config
    assert not location.anonymous


def test_anonymous_access_can_be_forced():
    assert locate("s3://b/k", AWS_KEYS | {"awsAnonymousCredential": "True"}).anonymous


@pytest.mark.parametrize(
    ("uri", "env", "cause"),
    [
        ("s3://b/k", {"AWS_ACCESS_KEY_ID": "id"}, "AWS_SECRET_ACCESS_KEY must be set"),
        ("s3://b/k", {"AWS_WEB_IDENTITY_TOKEN_FILE": "/t"}, "AWS_ROLE_ARN must be set"),
        ("storage-config://minio/k", {"STORAGE_CONFIG": "{"}, "must hold the entry minio"),
        ("storage-config://minio/k", {"STORAGE_CONFIG": '{"type": "hdfs"}'}, "type is 'hdfs'"),
        ("storage-config://minio/k", {"STORAGE_CONFIG": '{"type": "s3"}'}, "names no bucket"),
        ("s3://b/k", {"S3_VERIFY_SSL": "maybe"}, "S3_VERIFY_SSL is 'maybe'"),
        (AZURE, {"AZURE_CLIENT_SECRET": "s"}, "AZURE_CLIENT_ID and AZURE_TENANT_ID must be set"),
        ("s3://b/k", {"S3_USE_ACCELERATE": "1", "S3_ENDPOINT": "store"}, "only with Amazon's"),
        ("az://models/iris", {}, "AZURE_STORAGE_ACCOUNT_NAME"),
        ("s3:///iris", {}, "names no bucket"),
    ],
)
def test_what_is_missing_is_named(uri, env, cause):
    with pytest.raises(Failure, match=cause):
        locate(uri, env)


@pytest.mark.parametrize(
    ("env", "endpoint"),
    [
        ({"S3_ENDPOINT": "store:9000"}, "https://store:9000"),
        ({"S3_ENDPOINT": "store:9000", "S3_USE_HTTPS": "0"}, "http://store:9000"),
        ({"AWS_ENDPOINT_URL": "https://store/", "S3_USER_VIRTUAL_BUCKET": "1"}, "https://b.store"),
    ],
)
def test_s3_endpoints(env, endpoint):
    location = locate("s3://b/k", env)
    assert location.config["endpoint"] == endpoint
    assert not location.client_options["allow_invalid_certificates"]


@pytest.mark.parametrize(
    "uri", [AZURE, "abfss://models@acme.dfs.core.windows.net/iris/v 1", "az://models/iris/v 1/"]
)
def test_azure_spellings_name_the_same_place(uri):
    location = locate(uri, {"AZURE_STORAGE_ACCOUNT_NAME": "acme"})
    assert location.config["account_name"] == "acme"
    assert (location.bucket, location.key) == ("models", "iris/v 1")


def test_s3_acceleration_uses_the_buckets_own_host():
    config = locate("s3://b/k", {"S3_USE_ACCELERATE": "true"}).config
    assert config["endpoint"] == "https://b.s3-accelerate.amazonaws.com"
    assert config["virtual_hosted_style_request"]


def test_a_google_key_is_used(tmp_path):
    (key := tmp_path / "key.json").write_text('{"type": "service_account"}')
    location = locate("gs://b/k", {"GOOGLE_APPLICATION_CREDENTIALS": str(key)})
    assert location.config == {"application_credentials": str(key)}


@pytest.mark.parametrize(
    ("uri", "variable", "content", "cause"),
    [
        (
            "gs://b/k",
            GOOGLE_KEY,
            '{"type": "external_account"}',
            "'external_account', which is not",
        ),
        ("gs://b/k", GOOGLE_KEY, "[]", "is not a JSON key"),
        ("gs://b/k", GOOGLE_KEY, None, "can't be read"),
        ("s3://b/k", "AWS_CA_BUNDLE", "text", "no PEM certificate"),
        ("s3://b/k", "AWS_CA_BUNDLE", None, "can't be read"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, uri, variable, content, cause):
    if content:
        (tmp_path / "file").write_text(content)
    with pytest.raises(Failure, match=f"{variable}.*{cause}"):
        locate(uri, {variable: str(tmp_path / "file")})


@pytest.mark.parametrize("text", ["", "Key: secret", '{"Key": ["secret"]}', '{"K": "secret\\n"}'])
def test_bad_headers_are_refused_unquoted_and_only_for_their_host(text):
    env = {"TIDEGATE_HTTPS_HOST_0": "Store.example\n", "TIDEGATE_HTTPS_HEADERS_0": text}
    assert web_headers("other.example", env) == {}
    with pytest.raises(Failure, match="`headers` for the https-host") as failure:
        web_headers("store.example", env)
    assert "secret" not in str(failure.value)
