"""A LeaderWorkerSet's set, pods and claims, with no cluster."""

import hashlib
from itertools import product

import pytest
import yaml

from controller.api.core.volume_claim import VolumeClaim
from controller.api.grove.revision import Revision, with_defaults
from controller.api.grove.validation import problems as set_problems
from controller.api.lws.identity import set_name
from controller.api.lws.leaderworkerset import CRD
from controller.api.lws.validation import problems
from controller.cli.manifest import schema
from controller.kube.objects import ObjectMeta, OwnerReference
from controller.planning.kinds.leaderworkerset import in_own_terms, set_for, spec_on
from controller.planning.leaderworkerset.claims import plan_claims
from controller.planning.leaderworkerset.member import member_at
from tests.harness.isolation import REPOSITORY
from tests.leaderworkerset.support import PREFIX, decoded, leader_worker_set, pod_template

SAMPLES = REPOSITORY.parent / "shared" / "samples"
CLAIM = {"metadata": {"name": "cache"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
TPU = pod_template(resources={"limits": {"google.com/tpu": 4}})


def revision_of(manifest):
    return Revision.of(set_for(decoded(manifest)).spec.template)


def member(manifest, group, rank):
    clique = "worker" if rank else "leader"
    return member_at(revision_of(manifest), group, clique, max(0, rank - 1))


def variables(manifest, rank):
    one = member(manifest, 0, rank)
    spec = one.spec(one.revision.data.cliques["worker" if rank else "leader"].pod_spec, "ml")
    return [{x["name"]: x["value"] for x in each.get("env", ())} for each in spec["containers"]]


def faults(manifest, live=None):
    filled, found = schema.check(CRD, manifest, live and schema.check(CRD, live, None)[0])
    if found:
        return found
    written = decoded(filled)
    owned = set_for(written)
    from_set = set_problems(owned.metadata, with_defaults(owned.spec, None))
    return [*problems(written), *(in_own_terms(each, written) for each in from_set)]


def documents(path):
    return [each for each in yaml.safe_load_all(path.read_text()) if each]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not beside the checkout")
def test_real_manifests_apply_unchanged():
    found = [x for path in (SAMPLES / "lws").iterdir() for x in documents(path)]
    written = [each for each in found if each["kind"] == "LeaderWorkerSet"]
    assert len(written) >= 5
    assert [x for each in written for x in faults(each)] == []


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not beside the checkout")
def test_pods_have_the_keys_and_variables_that_the_real_operator_gave_them():
    objects = documents(SAMPLES / "running" / "lws.yaml")
    [written] = (each for each in objects if each["kind"] == "LeaderWorkerSet")
    pods = [each for each in objects if each["kind"] == "Pod"]
    assert len(pods) == 4
    for pod in pods:
        theirs = {k: v for k, v in pod["metadata"]["labels"].items() if "controller-rev" not in k}
        one = member(written, *(int(theirs[f"{PREFIX}{x}-index"]) for x in ("group", "worker")))
        assert one.labels("default") == theirs | {
            PREFIX + "template-revision-hash": one.revision.hash
        }
        assert one.annotations() == pod["metadata"]["annotations"]
        assert (one.name, one.subdomain) == (pod["spec"]["hostname"], pod["spec"]["subdomain"])
        assert one.variables("default") == pod["spec"]["containers"][0]["env"]


@pytest.mark.parametrize(("rank", "name", "ordinal"), [(0, "chat-3", "3"), (2, "chat-3-2", "2")])
def test_pods_have_the_labels_that_a_stateful_set_gives(rank, name, ordinal):
    keys = member(leader_worker_set(size=3), 3, rank).labels("ml")
    assert keys["statefulset.kubernetes.io/pod-name"] == name
    assert keys["apps.kubernetes.io/pod-index"] == ordinal


@pytest.mark.parametrize(
    ("size", "each", "policy", "expected"),
    [
        (4, 2, "LeaderWorker", "0011"),
        (5, 2, "LeaderWorker", "00011"),
        (5, 2, "LeaderExcluded", "-0011"),
        (3, 1, "LeaderWorker", "012"),
    ],
)
def test_subgroups(size, each, policy, expected):
    subgroups = {"subGroupSize": each, "subGroupPolicyType": policy}
    manifest = leader_worker_set(size=size, subGroupPolicy=subgroups)
    keys = [member(manifest, 3, rank).labels("ml") for rank in range(size)]
    assert "".join(x.get(PREFIX + "subgroup-index", "-") for x in keys) == expected
    digest = hashlib.sha1(f"chat-3/{expected[-1]}".encode()).hexdigest()
    assert keys[-1][PREFIX + "subgroup-key"] == digest


@pytest.mark.parametrize(
    ("shape", "rank", "hosts", "position"),
    [
        ({"size": 3}, 2, ["0", "0-1", "0-2"], 2),
        ({"size": 3, "leaderTemplate": pod_template()}, 2, ["0-1", "0-2"], 1),
        ({"size": 4, "subGroupPolicy": {"subGroupSize": 2}}, 0, ["0", "0-1"], 0),
        ({"size": 4, "subGroupPolicy": {"subGroupSize": 2}}, 3, ["0-2", "0-3"], 1),
        (
            {"size": 5, "subGroupPolicy": {"subGroupSize": 2}, "leaderTemplate": pod_template()},
            3,
            ["0-3", "0-4"],
            0,
        ),
    ],
)
def test_a_pod_with_tpus_learns_its_slice(shape, rank, hosts, position):
    hosts = [f"chat-{each}.chat" for each in hosts]
    assert variables(leader_worker_set(workerTemplate=TPU, **shape), rank) == [
        {
            "TPU_WORKER_HOSTNAMES": ",".join(hosts),
            "TPU_WORKER_ID": str(position),
            "TPU_NAME": "chat-0",
            "TPU_PROCESS_ADDRESSES": ",".join(f"{each}:8476" for each in hosts),
            "TPU_PROCESS_PORT": "8476",
        }
    ]


def test_each_tpu_container_is_a_process_unless_the_user_has_taken_charge():
    [first] = TPU["spec"]["containers"]
    second = first | {"name": "other", "env": [{"name": "TPU_PROCESS_PORT", "value": "9000"}]}
    two = leader_worker_set(workerTemplate={"spec": {"containers": [first, second]}})
    assert [each["TPU_WORKER_ID"] for each in variables(two, 1)] == ["2", "3"]
    assert variables(two, 1)[0]["TPU_PROCESS_ADDRESSES"] == (
        "chat-0.chat:8476,chat-0.chat:9000,chat-0-1.chat:8476,chat-0-1.chat:9000"
    )
    own = first | {"env": [{"name": "TPU_WORKER_ID", "value": "7"}]}
    manual = leader_worker_set(workerTemplate={"spec": {"containers": [own]}})
    assert variables(manual, 1) == [{"TPU_WORKER_ID": "7"}]
    assert variables(leader_worker_set(), 1) == [{}]


def test_undo_gives_back_every_revision_and_no_two_are_the_same():
    options = (
        ({}, {"size": 3}, {"size": 1}),
        ({}, {"leaderTemplate": pod_template("head:v1", labels={"role": "leader"})}),
        ({}, {"volumeClaimTemplates": [CLAIM]}),
        ({}, {"spec": {"networkConfig": {"subdomainPolicy": "UniquePerReplica"}}}),
    )
    shapes = [leader_worker_set(**a, **b, **c, **d) for a, b, c, d in product(*options)]
    assert len({revision_of(each).hash for each in shapes}) == len(shapes)
    for wanted, present in product(shapes, (shapes[0], shapes[-1])):
        undone = present | {"spec": spec_on(revision_of(wanted), present["spec"])}
        assert revision_of(undone) == revision_of(wanted)


def test_settings_are_no_part_of_a_revision():
    settings = leader_worker_set(
        replicas=5,
        update={"maxSurge": 1, "partition": 2},
        spec={"startupPolicy": "LeaderReady"},
        restartPolicy="None",
        persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"},
    )
    assert revision_of(settings) == revision_of(leader_worker_set())


def test_long_names_get_sets_of_their_own():
    one, other = ("m" * 50 + each for each in "ab")
    assert set_name(one) != set_name(other)
    assert faults(leader_worker_set(name=one)) == []


def with_metadata(**metadata):
    manifest = leader_worker_set()
    return manifest | {"metadata": manifest["metadata"] | metadata}


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (with_metadata(labels={"kueue.x-k8s.io/queue-name": "q"}), "queue-name]: Kueue admits"),
        (with_metadata(name="m" * 61), "metadata.name: the hostname"),
        (leader_worker_set(size=0), "leaderWorkerTemplate.size"),
        (leader_worker_set(size=6, subGroupPolicy={"subGroupSize": 4}), "must divide size or"),
        (leader_worker_set(update={"maxUnavailable": 0}), "both 0"),
        (leader_worker_set(update={"partition": -1}), "partition"),
        (leader_worker_set(update={"keepSurge": True}), "keepSurge: not supported"),
        (leader_worker_set(replicas=10_000, size=3), "spec.replicas: it would have 30000"),
        (leader_worker_set(volumeClaimTemplates=[CLAIM, CLAIM]), "2 have the name cache"),
        (leader_worker_set(workerTemplate=pod_template(imagee="x")), "workerTemplate.spec.cont"),
        (
            leader_worker_set(leaderTemplate=pod_template(env=[{"name": "A"}, {"name": "A"}])),
            "spec.leaderWorkerTemplate.leaderTemplate.spec.containers[0].env: A is set 2 times",
        ),
    ],
)
def test_a_bad_field_is_named(manifest, said):
    assert said in faults(manifest)[0]


def test_subgroups_cannot_be_added_later():
    divided = leader_worker_set(subGroupPolicy={"subGroupSize": 2})
    assert "cannot be added" in faults(divided, leader_worker_set())[0]


def test_only_claims_of_its_templates_are_deleted_or_owned():
    policy = {"whenScaled": "Delete", "whenDeleted": "Delete"}
    written = decoded(
        leader_worker_set(volumeClaimTemplates=[CLAIM], persistentVolumeClaimRetentionPolicy=policy)
    )
    theirs = (OwnerReference("v1", "ConfigMap", "x", "other"),)
    names = ("cache-chat-0-1", "cache-chat-1", "cache-chat-1-1", "cache-chat-x", "weights")
    claims = [VolumeClaim(ObjectMeta(each, owner_references=theirs)) for each in names]
    writes = plan_claims(written, [], claims)
    assert [each.metadata.name for each in writes.deletes] == ["cache-chat-1", "cache-chat-1-1"]
    [(claim, owners)] = writes.owners
    assert (claim.metadata.name, [each["uid"] for each in owners]) == (names[0], ["other", "u"])
