"""A pod's requests, counted as kube-scheduler counts them."""

import msgspec
import pytest

from controller.api.core.demand import SchedulingSpec, demand_of, is_accelerator


def asks(cpu, kind="requests", **more):
    return {"resources": {kind: {"cpu": cpu}}, **more}


def sidecar(cpu):
    return asks(cpu, restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "milli"),
    [
        ({"containers": [asks(1), asks("500m")]}, 1500),
        ({"containers": [asks(2, "limits")]}, 2000),
        ({"containers": [{"resources": {"requests": {"cpu": 1}, "limits": {"cpu": 2}}}]}, 1000),
        ({"containers": [{"resources": {"requests": {"cpu": 0}, "limits": {"cpu": 2}}}]}, None),
        ({"containers": [{"resources": None}], "initContainers": None}, None),
        ({"containers": [asks(1)], "initContainers": [asks(3), asks(2)]}, 3000),
        ({"containers": [asks(1)], "initContainers": [sidecar(2)]}, 3000),
        ({"containers": [asks(1)], "initContainers": [sidecar(2), asks(4)]}, 6000),
        ({"containers": [asks(1)], "initContainers": [asks(4), sidecar(2)]}, 4000),
        ({"containers": [asks(1)], "overhead": {"cpu": "250m"}}, 1250),
        ({"containers": [asks(1)], **asks(4)}, 4000),
        ({"containers": [asks(1)], **asks(4, "limits")}, 1000),
        ({"containers": [{}], **asks(4, "limits")}, 4000),
    ],
)
def test_requests(spec, milli):
    requests = dict(demand_of(msgspec.convert(spec, SchedulingSpec)).requests)
    assert (requests.get("cpu"), requests["pods"]) == (milli, 1000)


def test_only_a_vendors_resource_is_an_accelerator():
    names = ["nvidia.com/gpu", "cpu", "hugepages-2Mi", "kubernetes.io/batch-cpu"]
    assert list(filter(is_accelerator, names)) == ["nvidia.com/gpu"]
