"""What counts as a revision's content, and the pods that it gets."""

from base64 import b64decode, b64encode
from pathlib import Path

import msgspec
import pytest
import yaml

from controller.api.kfservice.catalog import Catalog
from controller.api.kfservice.credentials import SECRET_KEYS
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import ServiceStatus
from controller.modelserver.storage.credentials import locate, web_headers
from controller.planning.serving.credentials import credentials_from
from controller.planning.serving.events import events_between
from controller.planning.serving.revisions import inherited_by_children, intent_of, revision_name
from controller.planning.serving.templates import template_of
from tests.harness.serving import custom, framework, gang, kfservice

RUNTIMES = Path(__file__).parents[2] / "manifests" / "base" / "runtimes.yaml"
CATALOG = msgspec.convert(yaml.safe_load(RUNTIMES.read_text()), Catalog)
IRIS = framework("scikitlearn", "s3://models/iris", resources={"limits": {"cpu": 2}})
T4 = {"serving.kubeflow.org/gke-accelerator": "t4"}


def parsed(model, **options):
    service = msgspec.convert(kfservice(model, **options), KFService)
    return service.metadata, service.spec.default


def name_of(model, **options):
    return revision_name(*parsed(model, **options))


def pods_of(model, *secrets, **options):
    found = [SECRET_KEYS.decode(msgspec.json.encode(each)) for each in secrets]
    template = template_of(*parsed(model, **options), CATALOG, credentials_from(found))
    return [clique["spec"]["podSpec"] for clique in template["cliques"]]


def variables(container):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in container["env"]}


def test_revision_names_never_change():
    """They name sets in live clusters: a change here would restart every model on upgrade."""
    names = [name_of(each) for each in (IRIS, custom("m:v1"), gang("m:v1"))]
    assert names == ["model-q8f7g6vq", "model-bkcgf84g", "model-5k8p9fkr"]


def test_bounds_labels_and_spelling_are_not_content():
    same = framework("sklearn", "s3://models/iris", (2, 9), resources={"limits": {"cpu": "2000m"}})
    assert name_of(same, labels={"a": "b"}, annotations={"c": "d"}) == name_of(IRIS)
    other_key = {"cloud.google.com/gke-accelerator": "t4"}
    assert name_of(IRIS, annotations=T4) == name_of(IRIS, annotations=other_key) != name_of(IRIS)
    assert name_of(IRIS | {"serviceAccountName": "reader"}) != name_of(IRIS)


def test_long_names_are_shortened_and_stay_distinct():
    first, second = (name_of(IRIS, name="m" * 55 + last) for last in "ab")
    assert (len(first), first != second) == (45 - len("model"), True)
    assert len(name_of(gang("m"), name="m" * 56)) == 45 - len("shard" + "leader")


@pytest.mark.parametrize(
    ("given", "requests", "limits"),
    [
        ({}, ("1", "2Gi"), ("1", "2Gi")),
        ({"limits": {"cpu": "500m", "memory": "8Gi"}}, ("500m", "2Gi"), ("500m", "8Gi")),
        ({"requests": {"cpu": 4, "memory": "1Gi"}}, (4, "1Gi"), (4, "2Gi")),
    ],
)
def test_a_default_never_contradicts_a_given_value(given, requests, limits):
    for model in (framework("xgboost", "/m", resources=given), custom("m", resources=given)):
        resources = pods_of(model)[0]["containers"][0]["resources"]
        for part, (cpu, memory) in (("requests", requests), ("limits", limits)):
            assert resources[part] == {"cpu": cpu, "memory": memory}


def test_a_gpu_picks_tensorflows_gpu_image():
    model = framework("tensorflow", "/m", resources={"limits": {"nvidia.com/gpu": 1}})
    assert pods_of(model)[0]["containers"][0]["image"].endswith("-gpu")


def test_placement_fields_reach_every_pod_of_a_gang():
    placement = {
        "nodeSelector": {"pool": "big"},
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "high",
        "serviceAccountName": "reader",
        "affinity": {"podAntiAffinity": {}},
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
        "imagePullSecrets": [{"name": "pull"}],
        "runtimeClassName": "nvidia",
        "terminationGracePeriodSeconds": 0,
    }
    selector = {"pool": "big", "cloud.google.com/gke-accelerator": "t4"}
    expected = placement | {"nodeSelector": selector, "enableServiceLinks": False}
    pods = pods_of(gang("m") | placement, annotations=T4)
    assert [{key: pod[key] for key in expected} for pod in pods] == [expected, expected]


@pytest.mark.parametrize(
    ("given", "own", "bounds", "ignored"),
    [
        ({"min-scale": "2", "maxScale": "5", "metric": "concurrency"}, {}, (2, 5), []),
        ({"min-scale": "2", "max-scale": "5"}, {"minReplicas": 0}, (0, 5), ["min-scale"]),
        ({"min-scale": "9"}, {"maxReplicas": 3}, (3, 3), ["min-scale"]),
        ({"max-scale": "1"}, {"minReplicas": 3}, (3, 3), ["max-scale"]),
        ({"min-scale": "two", "metric": "rps"}, {}, (0, 0), ["metric", "min-scale"]),
    ],
)
def test_knatives_annotations_are_obeyed_or_warned_of(given, own, bounds, ignored):
    annotations = {f"autoscaling.knative.dev/{key}": text for key, text in given.items()}
    body = kfservice({"custom": {"container": {"image": "m"}}} | own, annotations=annotations)
    intent = intent_of(msgspec.convert(body, KFService))
    assert (intent.default.min_replicas, intent.default.max_replicas) == bounds
    assert [each.split()[0].split("/")[1] for each in intent.ignored] == ignored
    events = events_between(ServiceStatus(), ServiceStatus(accepted=intent))
    assert tuple(each.message for each in events) == intent.ignored


def test_storage_uri_is_downloaded_for_a_custom_container():
    [pod] = pods_of(custom("m", env=[{"name": "STORAGE_URI", "value": "pvc://store/a/b"}]))
    [server], [download] = pod["containers"], pod["initContainers"]
    assert download["args"] == ["file:///mnt/pvc/a/b", "/mnt/models"]
    assert pod["volumes"][1]["persistentVolumeClaim"] == {"claimName": "store", "readOnly": True}
    assert variables(server) == {"STORAGE_URI": "/mnt/models", "PORT": "8080"}
    assert [(each["mountPath"], each["readOnly"]) for each in server["volumeMounts"]] == [
        ("/mnt/models", True)
    ]


def test_credentials_are_referenced_and_given_only_to_the_download():
    settings = {"s3-endpoint": "store:9000", "s3-usehttps": "0", "s3-region": "eu-west-1"}
    annotations = {f"serving.kubeflow.org/{key}": value for key, value in settings.items()}
    s3 = {
        "metadata": {"name": "s3", "annotations": annotations},
        "data": {"awsAccessKeyID": "aWQ=", "awsSecretAccessKey": "a2V5"},
    }
    gcs = {"metadata": {"name": "gcs"}, "data": {"gcloud-application-credentials.json": "e30="}}
    [pod] = pods_of(IRIS, s3, gcs)
    env = variables(pod["initContainers"][0])
    assert env["AWS_SECRET_ACCESS_KEY"] == {
        "secretKeyRef": {"name": "s3", "key": "awsSecretAccessKey"}
    }
    assert (env["AWS_ENDPOINT_URL"], env["AWS_DEFAULT_REGION"]) == (
        "http://store:9000",
        "eu-west-1",
    )
    assert env["GOOGLE_APPLICATION_CREDENTIALS"].startswith("/var/secrets/")
    assert {"name": "user-gcp-sa", "secret": {"secretName": "gcs"}} in pod["volumes"]
    assert set(variables(pod["containers"][0])) == {"TIDEGATE_HOST", "TIDEGATE_GRPC_PORT"}


def test_children_inherit_neither_our_keys_nor_those_of_deployment_tools():
    keys = [
        "tidegate.io/paused",
        "kubectl.kubernetes.io/last-applied-configuration",
        "helm.sh/chart",
        "kustomize.toolkit.fluxcd.io/name",
        "argocd.argoproj.io/tracking-id",
        "app.kubernetes.io/instance",
        "app.kubernetes.io/managed-by",
        "app.kubernetes.io/version",
    ]
    metadata, _ = parsed(IRIS, annotations=dict.fromkeys(keys, "x"))
    assert list(inherited_by_children(metadata)["annotations"]) == ["app.kubernetes.io/version"]


def secret(name, data=(), **settings):
    annotations = {f"serving.kserve.io/s3-{key}": value for key, value in settings.items()}
    encoded = {key: b64encode(value.encode()).decode() for key, value in dict(data).items()}
    return {"metadata": {"name": name, "annotations": annotations}, "data": encoded}


def download_env(*secrets):
    """With each reference replaced by its value, as the kubelet does."""
    data = {each["metadata"]["name"]: each["data"] for each in secrets}
    env = variables(pods_of(IRIS, *secrets)[0]["initContainers"][0])
    for name, source in env.items():
        if isinstance(source, dict):
            reference = source["secretKeyRef"]
            env[name] = b64decode(data[reference["name"]][reference["key"]]).decode()
    return env


@pytest.mark.parametrize(
    ("secrets", "endpoint"),
    [
        ([secret("a", {"S3_ENDPOINT": "key", "S3_USE_HTTPS": "0"})], "http://key"),
        ([secret("a", {"AWS_ENDPOINT_URL": "https://key"}, endpoint="note")], "https://note"),
        ([secret("a", {"S3_USE_HTTPS": "0"}, endpoint="note")], "http://note"),
        ([secret("a", {"S3_ENDPOINT": "first"}), secret("b", endpoint="second")], "https://first"),
        ([secret("a", useaccelerate="true")], "https://b.s3-accelerate.amazonaws.com"),
    ],
)
def test_kserves_s3_keys_and_annotations_reach_the_client(secrets, endpoint):
    assert locate("s3://b/k", download_env(*secrets)).config["endpoint"] == endpoint


def test_kserves_azure_and_https_keys_reach_the_client():
    legacy = {"AZ_CLIENT_ID": "c", "AZ_CLIENT_SECRET": "s", "AZ_TENANT_ID": "t"}
    env = download_env(
        secret("azure", legacy | {"AZURE_ACCOUNT_NAME": "acme"}),
        *(secret(host, {"https-host": host, "headers": f'{{"K": "{host}"}}'}) for host in "ab"),
    )
    expected = {"client_id": "c", "client_secret": "s", "tenant_id": "t", "account_name": "acme"}
    assert locate("az://models/iris", env).config == expected
    assert [web_headers(host, env) for host in "abc"] == [{"K": "a"}, {"K": "b"}, {}]


@pytest.mark.parametrize(
    ("found", "file"),
    [
        (secret("a", **{"cabundle-configmap": "trust"}), "cabundle.crt"),
        (secret("a", {"AWS_CA_BUNDLE_CONFIGMAP": "trust\n"}, cabundle="/certs/ca.pem"), "ca.pem"),
    ],
)
def test_a_ca_bundle_is_mounted_from_its_config_map(found, file):
    [pod] = pods_of(IRIS, found)
    [download], volume = pod["initContainers"], pod["volumes"][-1]
    [folder] = [m["mountPath"] for m in download["volumeMounts"] if m["name"] == volume["name"]]
    assert volume["configMap"] == {"name": "trust"}
    assert variables(download)["AWS_CA_BUNDLE"] == f"{folder}/{file}"


def test_only_images_that_default_to_root_are_given_a_user():
    ours = [framework(kind, "/m") for kind in ("sklearn", "xgboost", "pytorch")]
    ours.append(framework("tensorflow", "/m", runtimeVersion="tidegate"))
    theirs = pods_of(framework("tensorrt", "/m"))[0]["containers"][0]["securityContext"]
    assert theirs.pop("runAsUser") == 1000
    for [pod] in map(pods_of, ours):
        for container in pod["initContainers"] + pod["containers"]:
            assert container["securityContext"] == theirs


@pytest.mark.parametrize(
    ("limits", "told"),
    [
        ({"nvidia.com/gpu": 1}, True),
        ({"nvidia.com/mig-1g.5gb": "1"}, True),
        ({"nvidia.com/gpu": "0"}, False),
        ({"cpu": 1}, False),
    ],
)
def test_the_server_is_told_that_it_has_a_gpu(limits, told):
    [pod] = pods_of(framework("pytorch", "/m", resources={"limits": limits}))
    assert ("TIDEGATE_GPU" in variables(pod["containers"][0])) == told


def own_server(*args):
    return custom("m", args=list(args), env=[{"name": "STORAGE_URI", "value": "/m"}])


@pytest.mark.parametrize(
    ("model", "arranged"),
    [
        (framework("tensorflow", "/m"), True),
        (framework("tensorflow", "/m", runtimeVersion="tidegate"), False),
        (framework("tensorrt", "/m"), False),
        (own_server("--model_base_path=/mnt/models/"), True),
        (own_server("--model_base_path=/mnt/models/iris"), False),
        (own_server("--model_base_path=/mnt/models", "--model_config_file=/mnt/models/c"), False),
    ],
)
def test_the_download_arranges_versions_for_tensorflow_serving(model, arranged):
    env = pods_of(model)[0]["initContainers"][0].get("env", [])
    assert ({"name": "TIDEGATE_LAYOUT", "value": "tensorflow-serving"} in env) == arranged
