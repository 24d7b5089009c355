"""Settings only: nothing here makes a client or a request."""

import pytest

from controller.failure import Failure
from controller.modelserver.storage.credentials import locate

AZURE = "https://acme.blob.core.windows.net/models/iris/v%201"
APPLICATION = {"AZURE_CLIENT_ID": "client", "AZURE_TENANT_ID": "tenant"}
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
        ("gs://b/k", {"GOOGLE_APPLICATION_CREDENTIALS": "/key.json"}, "application_credentials"),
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
        ("s3://b/k", {"S3_VERIFY_SSL": "maybe"}, "S3_VERIFY_SSL is 'maybe'"),
        (AZURE, {"AZURE_CLIENT_SECRET": "s"}, "AZURE_CLIENT_ID and AZURE_TENANT_ID must be set"),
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
