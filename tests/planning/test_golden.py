"""Names that live clusters hold. If one changes, upgrading the operator restarts every pod."""

import msgspec
import pytest

from controller.api import names
from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import Revision, with_defaults
from controller.api.kfservice.service import ModelSpec
from controller.kube.objects import ObjectMeta
from controller.planning.serving.revisions import revision_name

STORED = (
    b'{"cliques":{"leader":{"podSpec":{"containers":[{"name":"main","image":"llm:v1"}]},'
    b'"labels":{"tier":"gpu"},"annotations":{"note":"caf\xc3\xa9"}},'
    b'"worker":{"podSpec":{"containers":[{"name":"main","image":"llm:v1",'
    b'"resources":{"limits":{"nvidia.com/gpu":8}}}]}}},"priorityClassName":"high"}'
)
LEADER = {"containers": [{"name": "main", "image": "llm:v1"}]}
WORKER = {
    "containers": [
        {"name": "main", "image": "llm:v1", "resources": {"limits": {"nvidia.com/gpu": 8}}}
    ]
}


def template(worker=WORKER, **counts):
    notes = {"labels": {"tier": "gpu"}, "annotations": {"note": "café"}}
    cliques = [
        {"name": "leader", "spec": {"podSpec": LEADER}, **notes},
        {"name": "worker", "spec": {"podSpec": worker, **counts}},
    ]
    return {"cliques": cliques, "priorityClassName": "high"}


def revision_of(template):
    spec = with_defaults(msgspec.convert({"template": template}, SetSpec), None)
    return Revision.of(spec.template)


def test_a_sets_hashes():
    revision = revision_of(template())
    assert revision.hash == "xv82m48n4p"
    assert revision.clique_hashes == {"leader": "2nntwsgtgk", "worker": "zzh828sljx"}
    assert revision.unit_hash(["worker"]) == "zzh828sljx"
    assert revision.unit_hash(["leader", "worker"]) == "q2nwrrm79p"
    assert names.pod("uid", "llm-0-worker", 0, "zzh828sljx", ()) == "llm-0-worker-sj8m9"


def test_the_stored_controller_revision():
    revision = revision_of(template())
    assert msgspec.json.encode(revision.data) == STORED
    assert Revision.decode(STORED) == revision


def test_counts_budgets_nulls_and_order_are_no_new_revision():
    same = template(WORKER | {"volumes": None}, replicas=4, minAvailable=2)
    same["cliques"][1]["rollingUpdate"] = {"maxSurge": 1}
    same["cliques"].reverse()
    assert revision_of(same | {"terminationDelay": "1m"}).hash == "xv82m48n4p"


def test_a_change_to_one_clique_leaves_the_others_hash():
    changed = revision_of(template(LEADER)).clique_hashes
    assert changed["leader"] == "2nntwsgtgk"
    assert changed["worker"] != "zzh828sljx"


IRIS = {"modelUri": "gs://models/iris"}
GANG = {"template": template(), "serve": {"clique": "leader", "port": 8000}}
ON_T4 = {"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"}


def sized(cpu):
    return {"xgboost": IRIS | {"resources": {"limits": {"cpu": cpu}}}}


@pytest.mark.parametrize(
    ("model", "annotations", "expected"),
    [
        ({"sklearn": IRIS}, {}, "iris-kvpqlq2c"),
        ({"scikitlearn": IRIS, "minReplicas": 2, "maxReplicas": 5}, {"a": "b"}, "iris-kvpqlq2c"),
        ({"sklearn": IRIS}, ON_T4, "iris-vt5w4cv4"),
        (sized(1), {}, "iris-chtczjpj"),
        (sized("1000m"), {}, "iris-chtczjpj"),
        ({"pytorch": IRIS | {"modelClassName": "Net"}}, {}, "iris-h4sqz4kp"),
        ({"tensorflow": IRIS, "nodeSelector": {"zone": "a"}}, {}, "iris-5n5z4jlt"),
        ({"custom": {"container": {"image": "mine:v1"}}}, {}, "iris-qk7cj2ff"),
        ({"gang": GANG}, {}, "iris-zcr2bcb9"),
    ],
)
def test_a_kfservice_revisions_name(model, annotations, expected):
    service = ObjectMeta("iris", annotations=annotations)
    assert revision_name(service, msgspec.convert(model, ModelSpec)) == expected
