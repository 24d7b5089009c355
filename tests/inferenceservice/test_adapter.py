"""From an InferenceService to its KFServices and their pods, with no cluster."""

from datetime import UTC, datetime

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from controller.api import labels
from controller.api.core.overlay import overlay
from controller.api.kfservice.catalog import Catalog
from controller.api.kfservice.history import StoredModel
from controller.api.kfservice.knative import replica_bounds
from controller.api.kfservice.routing import Routing
from controller.api.kfservice.service import TARGET, KFService
from controller.api.kfservice.status import ServiceStatus
from controller.api.kfservice.validation import InvalidField, validate
from controller.api.kserve.runtime import ServingRuntime
from controller.api.kserve.service import InferenceService
from controller.kube.objects import ObjectMeta
from controller.local.control_plane import manifests_folder
from controller.planning.kinds.inferenceservice import InferenceInput, wanted_services
from controller.planning.kserve.paths import in_own_terms
from controller.planning.serving.credentials import Credentials
from controller.planning.serving.revisions import revision_name
from controller.planning.serving.templates import template_of
from tests.inferenceservice.support import containers, isvc, model, runtime

CATALOG = msgspec.convert(
    yaml.safe_load((manifests_folder() / "base" / "runtimes.yaml").read_text()), Catalog
)
URI = "s3://models/iris"
MIN_SCALE, MAX_SCALE = "autoscaling.knative.dev/min-scale", "autoscaling.knative.dev/max-scale"
MODE = "serving.kserve.io/deploymentMode"


def typed_runtime(manifest, day=1):
    namespace = "team" if manifest["kind"] == "ServingRuntime" else ""
    made = datetime(2026, 1, day, tzinfo=UTC)
    metadata = ObjectMeta(manifest["metadata"]["name"], namespace, creation_timestamp=made)
    return replace(msgspec.convert(manifest, ServingRuntime), metadata=metadata)


def typed(*components, **options):
    return msgspec.convert(isvc(*components, namespace="team", **options), InferenceService)


def children(*components, runtimes=(), live=(), history=(), **options):
    given = [each if isinstance(each, ServingRuntime) else typed_runtime(each) for each in runtimes]
    inputs = InferenceInput(typed(*components, **options), given, dict(live), dict(history))
    return {
        name: KFService(ObjectMeta(each.name, "team", **each.keys.for_create()), each.spec)
        for name, each in wanted_services(inputs).items()
    }


def predictor(*components, **options):
    return children(*components, **options)["predictor"]


def pod_of(service):
    validate(service)
    template = template_of(service.metadata, service.spec.default, CATALOG, Credentials())
    return template["cliques"][0]["spec"]["podSpec"]


def with_status(service, **fields):
    return replace(service, status=ServiceStatus(**fields))


def revision(service):
    return revision_name(service.metadata, service.spec.default)


def test_the_catalog_serves_a_format_under_the_services_own_name_however_it_is_written():
    fields = {"storageUri": URI, "args": ["--workers=2"], "env": [{"name": "A", "value": "b"}]}
    spellings = [
        {"sklearn": fields | {"name": ""}},
        model("SKLearn", **fields, protocolVersion="v2"),
        model("sklearn", **fields, runtime="kserve-sklearnserver"),
    ]
    services = [predictor(each) for each in spellings]
    assert len({revision(each) for each in services}) == 1
    pod = pod_of(services[0])
    [server] = pod["containers"]
    assert (server["name"], server["image"]) == ("kserve-container", "tidegate-sklearn:0.1.0")
    assert server["args"][2:4] + server["args"][-1:] == ["--model-name", "iris", "--workers=2"]
    assert server["readinessProbe"]["httpGet"]["path"] == "/v1/models/iris"
    assert [each["name"] for each in server["env"]] == ["TIDEGATE_HOST", "TIDEGATE_GRPC_PORT", "A"]
    assert pod["initContainers"][0]["args"] == [URI, "/mnt/models"]


def test_pod_fields_sidecars_and_mounts_reach_the_pod():
    fields = {
        "serviceAccountName": "reader",
        "securityContext": {"fsGroup": 7},
        "hostIPC": True,
        "automountServiceAccountToken": False,
        "enableServiceLinks": True,
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
        "initContainers": [{"name": "prepare", "image": "prepare:v1"}],
        "containers": [{"name": "agent", "image": "agent:v1"}],
    }
    server = {"storageUri": URI, "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}
    accelerator = {"serving.kserve.io/gke-accelerator": "t4"}
    pod = pod_of(predictor({"xgboost": server} | fields, annotations=accelerator))
    for key in list(fields)[:5]:
        assert pod[key] == fields[key]
    assert pod["nodeSelector"] == {"cloud.google.com/gke-accelerator": "t4"}
    assert pod["volumes"][0] == fields["volumes"][0]
    assert [each["name"] for each in pod["containers"]] == ["kserve-container", "agent"]
    assert [each["name"] for each in pod["initContainers"]] == ["prepare", "storage-initializer"]
    mounts = [each["mountPath"] for each in pod["containers"][0]["volumeMounts"]]
    assert mounts == ["/dev/shm", "/mnt/models"]


def test_a_model_is_merged_over_its_runtime():
    container = {
        "image": "registry:5000/engine:v1@sha256:ab",
        "args": ["--model_name={{.Name}}", '--team={{ index .Labels "team" }}'],
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "{{ .Namespace }}"}],
        "resources": {"limits": {"cpu": "2", "memory": "4Gi"}},
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 3},
    }
    engine = runtime("engine", "llm", container=container, nodeSelector={"a": "1", "b": "1"})
    engine["spec"]["containers"].append({"name": "proxy", "image": "proxy:v1"})
    engine["spec"]["annotations"] = {"prometheus.io/port": "8080"}
    own = model(
        "llm",
        storageUri=URI,
        runtimeVersion="v2",
        args=["--chat-template={{ message }}"],
        env=[{"name": "A", "value": "2"}],
        resources={"limits": {"cpu": "3"}},
        readinessProbe={"httpGet": {"path": "/health", "port": 8080}},
    )
    own |= {"nodeSelector": {"b": "2"}, "containers": [{"name": "proxy", "args": ["-v"]}]}
    service = predictor(own, runtimes=[engine], labels={"team": "search"})
    pod = pod_of(service)
    server, proxy = pod["containers"]
    assert server["image"] == "registry:5000/engine:v2"
    assert server["args"] == ["--model_name=iris", "--team=search", "--chat-template={{ message }}"]
    assert [(x["name"], x["value"]) for x in server["env"][:2]] == [("A", "2"), ("B", "team")]
    assert server["resources"]["limits"] == {"cpu": "3", "memory": "4Gi"}
    assert server["readinessProbe"].keys() == {"httpGet", "periodSeconds"}
    assert proxy == {"name": "proxy", "image": "proxy:v1", "args": ["-v"]}
    assert pod["nodeSelector"] == {"a": "1", "b": "2"}
    assert pod["initContainers"][0]["args"][0] == URI
    assert service.metadata.annotations["prometheus.io/port"] == "8080"
    assert engine["spec"]["containers"][0]["image"] == container["image"]


def test_runtimes_are_chosen_in_kserves_order_and_the_catalog_comes_last():
    never = [
        runtime("manual", "sklearn", auto=False, priority=9),
        runtime("disabled", "sklearn", priority=9, disabled=True),
        runtime("mesh", "sklearn", priority=9, multiModel=True),
        runtime("v1-only", "sklearn", priority=9, protocolVersions=["v1"]),
        runtime("other", "xgboost", priority=9),
    ]
    ranked = [
        typed_runtime(runtime("priority", "sklearn", priority=2)),
        typed_runtime(runtime("newer", "sklearn", priority=1), day=2),
        typed_runtime(runtime("a-name", "sklearn", priority=1)),
        typed_runtime(runtime("b-name", "sklearn", priority=1, protocolVersions=["v2"])),
        typed_runtime(runtime("shared", "sklearn", priority=9, cluster=True)),
    ]
    wanted = {"sklearn": {"storageUri": URI, "protocolVersion": "v2"}}
    chosen = [
        pod_of(predictor(wanted, runtimes=[*never, *reversed(ranked[left:])]))["containers"][0]
        for left in range(6)
    ]
    expected = [*(f"{each.metadata.name}:v1" for each in ranked), "tidegate-sklearn:0.1.0"]
    assert [each["image"] for each in chosen] == expected
    shared = runtime("manual", "sklearn", cluster=True, container={"image": "shared:v1"})
    named = predictor(model("sklearn", runtime="manual"), runtimes=[shared, *never])
    assert pod_of(named)["containers"][0]["image"] == "manual:v1"


@pytest.mark.parametrize(
    ("component", "cause"),
    [
        ({"lightgbm": {"storageUri": URI}}, "lightgbm: no ServingRuntime or Cluster"),
        ({"sklearn": {}}, "sklearn.storageUri: is required"),
        (model("a", runtime="absent"), "model.runtime: there is no ServingRuntime"),
        (model("a", runtime="off"), "model.runtime: ServingRuntime off is disabled"),
        (model("b", runtime="good"), "model.runtime: ServingRuntime good does not support"),
        (model("a", runtime="loop"), "model with ServingRuntime loop: {{range .Labels}} is not"),
        (model("a", runtime="label"), "needs modelClass in metadata.labels"),
        (model("a", runtime="unnamed"), "has no container named kserve-container"),
        (model("a") | containers("x"), "containers: kserve-container is the server"),
        (model("a") | {"containers": [{"name": "transformer-container"}]}, "spec.transformer"),
        (model("a", storageUri="gs://b/k", storage={"key": "k"}), "storageUri: beside storage"),
        (model("a", storage={"parameters": {"access_key_id": "x"}}), "[access_key_id]: only"),
        # As stored under KServe's own CRD.
        (containers("x", logger={"mode": "all"}), "logger: Tidegate does not implement"),
        (model("a", storage={"schemaPath": "x"}), "model.storage.schemaPath: Tidegate does not"),
        (containers("x", scaleMetric="cpu"), "scaleMetric: Tidegate scales only"),
        (containers("x", containerConcurrency=1), "containerConcurrency: Tidegate does not cap"),
        ({"sklearn": {}, "xgboost": {}}, "xgboost: a component needs containers, or exactly one"),
        (model("a", runtime="nodes"), "ServingRuntime nodes has workerSpec, which"),
        (containers("x", scaleTarget=80, annotations={MODE: "Standard"}), "scaleTarget: in this"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(component, cause):
    runtimes = [
        runtime("good", "a", priority=2),
        runtime("nodes", "a", workerSpec={"size": 2}),
        runtime("off", "a", disabled=True),
        runtime("loop", "a", container={"args": ["{{range .Labels}}"]}),
        runtime("label", "a", container={"args": ["{{.Labels.modelClass}}"]}),
        runtime("unnamed", "a", container={"name": "server"}),
    ]
    with pytest.raises(InvalidField, match=r"^spec\.predictor\.") as refusal:
        predictor(component, runtimes=runtimes)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("component", "path"),
    [
        ({"sklearn": {"storageUri": "oci://x"}}, "sklearn.storageUri"),
        (model("a", storageUri="oci://x"), "model.storageUri"),
        (model("sklearn", storageUri=URI, runtimeVersion="9"), "model.runtimeVersion"),
        (model("sklearn", storageUri=URI, ports=[{"containerPort": "x"}]), "model.ports[0]"),
        ({"sklearn": {"storageUri": URI, "env": [{"value": "x"}]}}, "sklearn.env[0]"),
        ({"containers": [{"name": "a"}, {"name": "kserve-container"}]}, "containers[1]"),
        ({"containers": [{"image": "x", "env": 7}]}, "containers[0].env"),
    ],
)
def test_a_kfservices_refusal_names_the_field_that_the_user_wrote(component, path):
    service = predictor(component, runtimes=[runtime("good", "a")])
    with pytest.raises(InvalidField) as refusal:
        pod_of(service)
    error = refusal.value
    said = str(error if error.path.startswith("spec.") else error.under("spec.default"))
    written = typed(component).spec.predictor
    assert in_own_terms(said, "predictor", written, service.spec).startswith(
        f"spec.predictor.{path}"
    )


@pytest.mark.parametrize(
    ("fields", "uri"),
    [
        ({"storage": {"path": "/a b/"}}, "storage-config://default/a%20b/"),
        (
            {"storage": {"key": "minio"}, "storageUri": URI},
            "storage-config://minio/iris?bucket=models",
        ),
    ],
)
def test_an_entry_of_storage_config_reaches_the_download_by_reference(fields, uri):
    pod = pod_of(predictor({"sklearn": fields}))
    [download] = pod["initContainers"]
    reference = {"name": "storage-config", "key": fields["storage"].get("key", "default")}
    assert download["args"][0] == uri
    assert download["env"] == [{"name": "STORAGE_CONFIG", "valueFrom": {"secretKeyRef": reference}}]


@pytest.mark.parametrize(
    ("fields", "annotations", "expected"),
    [
        ({}, {}, (1, 0, "100")),
        ({"minReplicas": 0, "maxReplicas": 3, "scaleTarget": 5}, {TARGET: "2"}, (0, 3, "5")),
        ({"minReplicas": 2}, {MODE: "RawDeployment", TARGET: "2"}, (2, 2, "2")),
        ({"annotations": {TARGET: "7"}}, {TARGET: "2"}, (1, 0, "7")),
        ({}, {MIN_SCALE: "0"}, (0, 0, "100")),
        ({}, {MIN_SCALE: "many"}, (1, 0, "100")),
        ({"minReplicas": 1}, {MIN_SCALE: "3"}, (1, 0, "100")),
        ({"maxReplicas": 2}, {MIN_SCALE: "3"}, (2, 2, "100")),
        ({}, {MODE: "Standard", MIN_SCALE: "2", MAX_SCALE: "5"}, (2, 5, "100")),
    ],
)
def test_bounds_and_targets_have_kserves_defaults(fields, annotations, expected):
    service = predictor(containers("m:v1", **fields), annotations=annotations)
    spec = service.spec.default
    keys = service.metadata.annotations
    assert (*replica_bounds(keys, spec), keys[TARGET]) == expected
    assert revision(service) == revision(predictor(containers("m:v1")))


def test_a_canarys_rest_goes_to_the_last_revision_that_had_all_traffic():
    def split(image, percent, live=None, history=()):
        fields = {} if percent is None else {"canaryTrafficPercent": percent}
        live = {"predictor": live} if live else {}
        spec = predictor(containers(image, **fields), live=live, history=history).spec
        images = [each.custom.container["image"] for each in spec.slots.values()]
        return *images, spec.canary_traffic_percent

    first, second = predictor(containers("v1")), predictor(containers("v2"))
    serving = with_status(first, completed_revision=revision(first))
    assert split("v2", 10) == split("v2", 10, first) == ("v2", 0)  # nothing has served yet
    assert split("v2", 10, serving) == ("v1", "v2", 10)
    assert split("v2", 0, serving) == ("v1", "v2", 0)
    assert split("v2", 100, serving) == split("v2", None, serving) == ("v2", 0)
    assert split("v1", 10, serving) == ("v1", 0)

    halfway = with_status(second, completed_revision=revision(first))
    history = {revision(first): StoredModel(msgspec.to_builtins(first.spec.default))}
    assert split("v3", 10, halfway, history) == ("v1", "v3", 10)
    with pytest.raises(InvalidField, match="canaryTrafficPercent: the stored copy"):
        split("v3", 10, halfway)


def test_a_transformer_is_told_of_the_predictor_unless_it_says_otherwise():
    def args(**fields):
        transformer = {"containers": [{"image": "t:v1", **fields}]}
        service = children(containers("m:v1"), transformer)["transformer"]
        return " ".join(pod_of(service)["containers"][0]["args"])

    assert args() == "--model_name iris --predictor_host iris-predictor.team --http_port 8080"
    own = args(args=["--predictor_host=other", "--model_name", "m"], ports=[{"containerPort": 81}])
    assert own == "--predictor_host=other --model_name m --http_port 81"


def test_some_component_answers_to_the_name_at_every_moment_of_adding_a_transformer():
    def entries(**live):
        made = children(containers("m:v1"), containers("t:v1"), live=live)
        return made, [name for name, x in made.items() if labels.ENTRY in x.metadata.annotations]

    assert entries()[1] == ["transformer"]  # made together, the predictor never gets raw requests
    alone = predictor(containers("m:v1"))
    made, holders = entries(predictor=alone)
    assert holders == ["predictor"]
    serving = with_status(made["transformer"], completed_revision="t")
    made, holders = entries(predictor=alone, transformer=serving)
    assert holders == ["predictor", "transformer"]
    routed = with_status(made["transformer"], completed_revision="t", routing=Routing(alias="iris"))
    assert entries(predictor=alone, transformer=routed)[1] == ["transformer"]


def test_overlay_takes_values_of_any_type():
    values = [None, 1, "a", [], [1], [{"name": ["x"]}], [{}], {}, {"env": 1}]
    for base in values:
        for over in values:
            merged = overlay({"env": base, "args": base}, {"env": over, "args": over})
            assert type(merged["env"]) is type(merged["args"]) is type(over)


def with_routing(routing, *components):
    manifest = isvc(*components, namespace="team")
    manifest["spec"]["routing"] = routing
    wanted = wanted_services(InferenceInput(msgspec.convert(manifest, InferenceService)))
    return [each.spec.routing for each in wanted.values()]


def test_its_model_has_its_own_name_and_its_keys_guard_every_component():
    [routing] = with_routing({"protocol": "OpenAI"}, containers("a:v1", timeout=9))
    assert (routing.models, routing.timeout_seconds) == (("iris",), 9)
    both = with_routing({"apiKeys": ["0" * 64]}, containers("a:v1"), containers("b:v1"))
    assert [each.api_keys for each in both] == [("0" * 64,)] * 2
