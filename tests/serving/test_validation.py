"""A KFService that is refused without a cluster is told which field, and why."""

import msgspec
import pytest

from controller.api.kfservice.service import TARGET, WINDOW, KFService
from controller.api.kfservice.validation import InvalidField, validate
from tests.harness.serving import custom, framework, gang, kfservice

V1 = "model:v1"
GOOD = custom(V1)


def fault_in(manifest):
    try:
        validate(msgspec.convert(manifest, KFService))
    except InvalidField as error:
        return str(error)
    return None


def test_good_specs_pass():
    annotations = {TARGET: "0.5", WINDOW: "6s"}
    for model in (GOOD, framework("sklearn", "s3://models/iris"), gang(V1, (1, 2))):
        assert fault_in(kfservice(model, annotations=annotations)) is None


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (custom(V1, env=[{"name": "N", "value": 4}]), "custom.container.env[0].value: Expected"),
        (custom(V1, ports=[{"containerPort": n} for n in (1, 2)]), "custom.container.ports: list"),
        (
            custom(V1, ports=[{"containerPort": 1, "name": x} for x in ("grpc", "h2c")]),
            "custom.container.ports: list only",
        ),
        (custom(V1, resources=[]), "custom.container.resources: Expected"),
        (GOOD | {"serviceAccountName": "../x"}, "serviceAccountName: must be a lower-case DNS"),
        (framework("xgboost", "ftp://host/m"), "xgboost.modelUri: the scheme must be one of"),
        (
            framework("tensorflow", "/m", runtimeVersion="1.13.0-gpu"),
            "tensorflow.runtimeVersion: a -gpu version and nvidia.com/gpu",
        ),
        (
            framework("sklearn", "/m", resources={"limits": {"cpu": "lots"}}),
            "sklearn.resources.limits[cpu]: 'lots' is not a quantity",
        ),
        (gang(V1, (1, 2)), f"maxReplicas: a gang that autoscales needs the annotation {TARGET}"),
    ],
)
def test_a_bad_model_names_its_slot_and_field(model, words):
    assert fault_in(kfservice(model)).startswith(f"spec.default.{words}")
    assert fault_in(kfservice(GOOD, model, 50)).startswith(f"spec.canary.{words}")


@pytest.mark.parametrize("key", [TARGET, WINDOW])
def test_a_bad_annotation_is_named(key):
    fault = fault_in(kfservice(GOOD, annotations={key: "0"}))
    assert fault.startswith(f"metadata.annotations[{key}]: ")
