"""`tidegate adopt` checks before it writes."""

from datetime import UTC, datetime

from tests.adoption.left_behind import find, install, left_by_grove, left_by_leader_worker_set
from tests.faults.lanes import create_namespace
from tests.harness.objects import annotation
from tests.leaderworkerset.support import enable, leader_worker_set

LEASE = "grove-operator-leader-election"
WEBHOOKS = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "podcliqueset-validating-webhook"},
    "webhooks": [
        {  # with no rules, so it is never called
            "name": "pcs.validating.webhooks.grove.io",
            "clientConfig": {"service": {"namespace": "grove", "name": "grove-operator"}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
    ],
}


async def test_it_annotates_only_what_passes_and_only_once_the_other_operator_is_gone(world):
    async def adopt(*arguments):
        done = await world.tidegate("adopt", *arguments)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    def annotated():
        sets = (world.get("pcs", "llm", namespace=each) for each in (world.namespace, other))
        return [annotation(each, "tidegate.io/adopt") for each in sets]

    assert await adopt() == (0, f"Nothing in namespace {world.namespace} is another operator's.")
    await world.nodes.add(4, gpus=8)
    await create_namespace(world, other := f"{world.namespace}-other")
    await install(world, left_by_grove())
    objects = left_by_grove()
    find(objects, "Pod", "llm-0-front-1")["spec"]["containers"][0]["image"] = "model:patched"
    await install(world, objects, other)
    await world.apply(WEBHOOKS)
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    held = {"holderIdentity": "grove", "leaseDurationSeconds": 600, "renewTime": now}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE}}
    await world.apply(lease | {"spec": held})

    code, text = await adopt("-A")
    assert code == 1
    assert f"pcs/llm in {world.namespace} can be adopted, with 7 pods." in text
    assert f"pcs/llm in {other} is refused: - pod llm-0-front-x1 differs from the spec in " in text
    assert f"Stop Grove's operator. It holds the Lease {world.namespace}/{LEASE}." in text
    assert "Delete Grove's ValidatingWebhookConfiguration podcliqueset-validating-webhook." in text

    await world.delete("validatingwebhookconfiguration", "podcliqueset-validating-webhook")
    await world.patch("lease", LEASE, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    assert (await adopt("pcs/llm", "--dry-run"))[0] == 0
    assert (await adopt("pcs/llm", "--dry-run", "-n", other))[0] == 1
    assert "has no workload typo" in (await adopt("typo"))[1]
    assert annotated() == [None, None]

    code, text = await adopt("-A", "--timeout", "1s")
    assert code == 1
    assert "is annotated, but the controller has not acted on that" in text
    await world.until(lambda: annotated() == ["true", None])


async def test_it_refuses_a_leader_worker_set_whose_parent_would_lose_its_operator(world):
    await enable(world)
    await world.nodes.add(1, gpus=8)
    await install(world, left_by_leader_worker_set(leader_worker_set(name="llm")))
    parent = {"apiVersion": "disaggregatedset.x-k8s.io/v1", "kind": "DisaggregatedSet"}
    parent |= {"name": "split", "uid": "u", "controller": True}
    await world.patch("lws", "llm", {"metadata": {"ownerReferences": [parent]}})
    done = await world.tidegate("adopt", "--dry-run")
    assert done.returncode == 1
    assert "it belongs to the DisaggregatedSet split" in done.stdout
