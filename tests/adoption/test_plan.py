"""Which pods are accounted for, and which templates mean the same."""

import copy
from collections import defaultdict

import msgspec
import pytest

from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.grove.revision import PodTemplate, with_defaults
from controller.cli.adopt.operators import GROVE
from controller.cli.adopt.workloads import unstorable
from controller.kube.client import untyped
from controller.kube.objects import Resource
from controller.planning.adoption.plan import plan_adoption
from controller.planning.adoption.templates import differences, edited_in_place
from controller.planning.kinds.leaderworkerset import set_for
from tests.adoption.left_behind import (
    HASH,
    LWS,
    MANAGED_BY,
    PART_OF,
    find,
    left_by_grove,
    left_by_leader_worker_set,
    made,
)
from tests.leaderworkerset.support import decoded, leader_worker_set


def as_found(objects):
    found = defaultdict(list)
    for obj in objects:
        resource = untyped(
            Resource(obj["apiVersion"], obj["kind"], f"{obj['kind'].lower()}s", None)
        )
        found[resource].append(resource.decode(msgspec.json.encode(obj)))
    return found


def plan_for(objects):
    owner = msgspec.convert(objects[0], PodCliqueSet)
    return plan_adoption(owner.metadata, with_defaults(owner.spec, None), as_found(objects))


def front(objects):
    return objects[0]["spec"]["template"]["cliques"][0]


def pod(objects):
    return find(objects, "Pod", "llm-0-front-2")


def twin(objects):
    objects.append(copy.deepcopy(pod(objects)))
    objects[-1]["metadata"] |= {"name": "twin", "uid": "twin"}


def users_service(objects):
    selector = {MANAGED_BY: "grove-operator", PART_OF: "llm"}
    objects.append(made("v1", "Service", "api", None, {}, spec={"selector": selector}))


REFUSALS = {
    "is of an earlier revision": lambda x: pod(x)["metadata"]["labels"].update({HASH: "0"}),
    "is llm-0-front-3, which is beyond": lambda x: pod(x)["spec"].update(hostname="llm-0-front-3"),
    "llm-0-front-x2 and twin are both": twin,
    "in containers[main].ports": lambda x: front(x)["spec"]["podSpec"]["containers"][0].pop(
        "ports"
    ),
    "in labels[team]": lambda x: front(x).update(labels={"team": "search"}),
    "in schedulerName": lambda x: pod(x)["spec"].update(schedulerName="kai-scheduler"),
    "in labels[grove.io/podgang]": lambda x: pod(x)["metadata"]["labels"].update(
        {"grove.io/podgang": "other"}
    ),
    "adopted before the spec was edited": lambda x: pod(x)["metadata"]["labels"].update(
        {"tidegate.io/unit-hash": "earlier"}
    ),
    "cliques[0].resourceSharing: pods that share": lambda x: front(x).update(
        resourceSharing=[{"name": "gpus", "scope": "AllReplicas"}]
    ),
    "PodClique llm-0-front is being deleted": lambda x: x[2]["metadata"].update(
        deletionTimestamp="2026-01-01T00:00:00Z"
    ),
    f"Service api would lose its pods, as it selects on {MANAGED_BY};": users_service,
}


@pytest.mark.parametrize("expected", REFUSALS)
def test_one_problem_stops_every_write(expected):
    objects = left_by_grove()
    assert len(plan_for(objects).pods) == 7
    REFUSALS[expected](objects)
    plan = plan_for(objects)
    assert expected in plan.refusal
    assert not (plan.owners or plan.before_pods or plan.pods or plan.after_pods or plan.last)


def test_a_pod_with_the_labels_but_another_owner_is_not_taken():
    objects = left_by_grove()
    twin(objects)
    del objects[-1]["metadata"]["ownerReferences"]
    assert "twin" not in {each.obj.metadata.name for each in plan_for(objects).pods}
    assert not plan_for(objects).problems


def test_a_field_that_our_crd_would_drop_is_named():
    objects = left_by_grove()
    objects[0]["spec"]["template"]["fromALaterGrove"] = True
    [[stored]] = as_found(objects[:1]).values()
    assert unstorable(GROVE, stored) == ["spec.template.fromALaterGrove: unknown field"]


def test_a_gang_loses_the_topology_fields_that_our_crd_refuses():
    objects, packed = left_by_grove(), {"topologyConstraint": {"packConstraint": {}}}
    members = {"name": "llm-0-front", "minReplicas": 2, "podReferences": []}
    find(objects, "PodGang", "llm-0")["spec"] = {"podgroups": [members | packed]} | packed
    owner = msgspec.convert(objects[0] | {"status": {}}, PodCliqueSet)
    plan = plan_adoption(owner.metadata, with_defaults(owner.spec, None), as_found(objects))
    specs = {x.obj.metadata.name: x.patch["spec"] for x in plan.last if "spec" in x.patch}
    assert specs == {"llm-0": {"topologyConstraint": None, "podgroups": [members]}}


def worker(objects):
    return find(objects, "Pod", "llm-1-1")["metadata"]["labels"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda x: None, ""),
        (lambda x: x[0]["spec"]["leaderWorkerTemplate"].update(restartPolicy="None"), ""),
        (lambda x: x[0]["spec"].update(replicas=3), ""),
        (lambda x: x[0]["spec"].update(replicas=1), "pod llm-1 is llm-1, which is beyond"),
        (lambda x: x[0]["spec"]["leaderWorkerTemplate"].update(size=3), "the spec in size"),
        (lambda x: x[0].update(leader_worker_set("model:v2", name="llm", replicas=2)), ".image"),
        (lambda x: worker(x).update({LWS + "template-revision-hash": "0"}), "earlier revision"),
        (lambda x: worker(x).pop(LWS + "worker-index"), "made while the webhook was off"),
    ],
)
def test_a_leader_worker_set_is_compared_with_the_revision_that_made_its_pods(change, expected):
    objects = left_by_leader_worker_set(leader_worker_set(name="llm", replicas=2))
    metadata = objects[0]["metadata"]
    change(objects)
    owner = set_for(decoded(objects[0] | {"metadata": metadata}))
    plan = plan_adoption(owner.metadata, with_defaults(owner.spec, None), as_found(objects))
    assert expected in plan.refusal
    assert (plan.pod_count, bool(plan.problems), bool(plan.owners)) == (
        4,
        bool(expected),
        not expected,
    )


@pytest.mark.parametrize("key", ["exclusive-topology", "subgroup-exclusive-topology"])
@pytest.mark.parametrize(
    ("made_with", "wanted"), [("rack", "rack"), ("rack", "zone"), ("", "rack"), ("rack", "")]
)
def test_exclusive_topology_is_read_from_the_pods(key, made_with, wanted):
    manifest = leader_worker_set(name="llm", subGroupPolicy={"subGroupSize": 1})
    manifest["metadata"]["annotations"] = {LWS + key: made_with} if made_with else {}
    objects = left_by_leader_worker_set(manifest)
    objects[0]["metadata"]["annotations"] = {LWS + key: wanted} if wanted else {}
    owner = set_for(decoded(objects[0]))
    plan = plan_adoption(owner.metadata, with_defaults(owner.spec, None), as_found(objects))
    assert plan.refusal == "" if made_with == wanted else "xclusiveTopology" in plan.refusal


@pytest.mark.parametrize(
    ("fields", "of_container", "same"),
    [
        ({"restartPolicy": "Always", "terminationGracePeriodSeconds": 30}, {}, True),
        ({"hostNetwork": False, "volumes": []}, {"env": []}, True),
        ({}, {"resources": {"limits": {"cpu": "500m"}, "requests": {}}}, True),
        ({}, {"resources": {"limits": {"cpu": "501m"}}}, False),
        ({"terminationGracePeriodSeconds": 0}, {}, False),
        ({"automountServiceAccountToken": False}, {}, False),
        ({"nodeSelector": {"value": ""}}, {}, False),
        ({}, {"securityContext": {"runAsUser": 0}}, False),
        ({}, {"restartPolicy": "Always"}, False),
    ],
)
def test_only_a_default_means_the_same_as_its_absence(fields, of_container, same):
    container = {"name": "main", "resources": {"limits": {"cpu": 0.5}}}
    written = PodTemplate({"containers": [container]})
    stored = PodTemplate({"containers": [container | of_container], **fields})
    assert (not list(differences(stored, written))) == same


@pytest.mark.parametrize(
    ("written", "running", "same"),
    [
        ("org/model:v1", "mirror.example.com:5000/org/model:v1@sha256:aa", True),
        ("model", "docker.io/library/model:latest", True),
        ("model@sha256:aa", "model@sha256:bb", False),
        ("model:v1", "model:v10", False),
    ],
)
def test_admission_may_move_an_image_but_not_change_it(written, running, same):
    written, running = ({"containers": [{"name": "c", "image": x}]} for x in (written, running))
    assert (not list(edited_in_place(running, PodTemplate(written)))) == same
