"""LeaderWorkerSets on a real API server and scheduler."""

import json

from tests.cli.support import EXAMPLES, Cli
from tests.disruption.support import drain, events, node_of, nodes_of, until_held
from tests.harness.objects import condition, is_ready, is_true, label, name, uids
from tests.leaderworkerset.support import (
    CRD,
    PREFIX,
    enable,
    groups_of,
    leader_worker_set,
    pod_template,
    pods_of,
    roll_out,
)

V1, V2 = "model:v1", "model:v2"
SURGE = {"maxSurge": 1, "maxUnavailable": 0}
GROUPS = "chat-0-group"


def chat(world):
    return world.get("lws", "chat")


def counts(world):
    return [
        chat(world)["status"].get(x, 0) for x in ("replicas", "readyReplicas", "updatedReplicas")
    ]


async def test_the_kind_is_served_only_while_its_crd_has_our_label(world):
    example = EXAMPLES / "leaderworkerset.yaml"
    await world.start(nodes=2, gpus=8)
    assert "-k manifests/leaderworkerset" in await Cli(world)("plan", "-f", example, code=3)
    assert "-k manifests/leaderworkerset" in await Cli(world)("status", "lws/chat", code=1)

    await enable(world)
    assert "would be created" in await Cli(world)("plan", "-f", example)
    pods = await roll_out(world, example)

    def managed_by(manager):
        change = {"metadata": {"labels": {"app.kubernetes.io/managed-by": manager}}}
        return world.patch("crd", CRD, change)

    await managed_by("kustomize")
    await world.until(lambda: is_true(world.get("pcs", "chat"), "Stalled"))
    await world.apply(leader_worker_set(name="other", gpus=0))
    await world.delete("pod", "chat-0-1")
    await world.quiet()
    assert (list(pods_of(world)), world.get("pcs", "other")) == (["chat-0"], {})
    assert "-k manifests/leaderworkerset" in await Cli(world)("plan", "-f", example, code=3)

    await managed_by("tidegate")
    await world.until(lambda: is_ready(world.get("lws", "other")) and groups_of(world))
    assert not uids(pods.values()) & uids(pods_of(world).values())  # the group restarted whole


async def test_it_means_what_it_does_under_its_own_operator(world):
    await enable(world)
    await world.start(nodes=3, gpus=8)
    theirs = {"app.kubernetes.io/name": "vllm", "app.kubernetes.io/part-of": "shop"}
    leader = pod_template(labels=theirs, env=[{"name": "LWS_GROUP_SIZE", "value": "9"}])
    manifest = leader_worker_set(replicas=2, leaderTemplate=leader)
    manifest["spec"]["startupPolicy"] = "LeaderReady"
    loading = world.nodes.hold("chat-1")
    await world.apply(manifest)
    await world.until(lambda: counts(world) == [2, 1, 2] and node_of(pods_of(world)["chat-1-1"]))
    await world.holds(lambda: pods_of(world)["chat-1-1"]["status"]["phase"] == "Pending", 0.5)
    assert is_true(chat(world), "Progressing") and not is_true(chat(world), "Available")
    loading.release()
    pods = await roll_out(world, manifest)

    assert list(pods) == ["chat-0", "chat-0-1", "chat-1", "chat-1-1"]
    assert condition(chat(world), "Available")["reason"] == "AllGroupsReady"
    assert is_true(chat(world), "Available") and not is_true(chat(world), "Progressing")
    assert pods["chat-1"]["metadata"]["labels"].items() >= theirs.items()
    assert [tuple(x.values()) for x in pods["chat-1"]["spec"]["containers"][0]["env"]] == [
        ("LWS_LEADER_ADDRESS", f"chat-1.chat.{world.namespace}"),
        ("LWS_GROUP_SIZE", "2"),
        ("LWS_WORKER_INDEX", "0"),
    ]
    [service] = world.list("service")
    assert (name(service), service["spec"]["selector"]) == ("chat", {PREFIX + "name": "chat"})
    assert service["spec"]["clusterIP"] == "None" and service["spec"]["publishNotReadyAddresses"]
    scale = json.loads(await world.kubectl("get", "lws/chat", "--subresource=scale", "-ojson"))
    leaders = await world.kubectl("get", "pods", "-l", scale["status"]["selector"], "-oname")
    assert leaders.split() == ["pod/chat-0", "pod/chat-1"]
    assert "group 2" in await Cli(world)("status", "chat")
    assert "lws/chat" in await Cli(world)("status")
    workload = {"kind": "LeaderWorkerSet", "name": "chat", "namespace": world.namespace}
    assert await world.controller.metric("tidegate_workload_serving", **workload) == 1

    # A crash restarts its group, although the old leader never stops.
    world.nodes.override(lambda pod: pod["metadata"]["uid"] in uids([pods["chat-1"]]), "stuck")
    await world.delete("pod", "chat-1", grace_period=1)
    before = uids(pods.values())
    await world.until(lambda: len(uids(pods_of(world).values()) - before) == 2)
    await world.until(lambda: len(groups_of(world)) == 2 and chat(world)["status"]["restarts"])
    said = (x for x in world.list("event") if x["involvedObject"]["kind"] == "LeaderWorkerSet")
    assert "GroupRestarted" in {each["reason"] for each in said}

    await world.scale("lws", "chat", 3)
    await world.until(lambda: counts(world) == [3, 3, 3])
    await world.controller.restart()
    await world.quiet()
    writes = len(world.writes())
    await world.controller.restart()
    await world.quiet()
    assert world.writes()[writes:] == []
    await world.delete("lws", "chat")
    await world.until(lambda: not (world.pods() or world.list("service") or world.list("pcs")), 90)


async def test_one_group_is_updated_through_a_surge_and_backs_out_of_a_bad_revision(world):
    await enable(world)
    await world.start(nodes=2, gpus=8)
    update = SURGE | {"readyTimeout": "3s"}
    first = await roll_out(world, leader_worker_set(update=update))

    await world.apply(leader_worker_set("model:v2-crash", update=update))
    await world.until(lambda: chat(world)["status"]["state"] == "Aborted")
    assert uids(pods_of(world).values()) == uids(first.values())
    assert is_true(chat(world), "Stalled") and not is_true(chat(world), "Available")
    assert "tidegate undo lws/chat" in await Cli(world)("status", "lws/chat", code=3)
    await Cli(world)("undo", "chat")
    await world.until(lambda: is_ready(chat(world)))

    # Its size and its Services change too, and the old pods take a while to stop.
    unique = {"networkConfig": {"subdomainPolicy": "UniquePerReplica"}}
    slow = leader_worker_set("model:v2-stop-after-1s", size=3, gpus=2, update=SURGE, spec=unique)
    planned = await Cli(world)("plan", "-f", "-", stdin=json.dumps(slow))
    assert "leaderWorkerTemplate.size" in planned and "add surge replica 1" in planned
    await Cli(world)("pause", "lws/chat")
    await world.apply(slow)
    await world.until(lambda: chat(world)["status"]["state"] == "Paused")
    world.promises.mark()
    await Cli(world)("resume", "chat")
    assert list(await roll_out(world, slow)) == ["chat-0", "chat-0-1", "chat-0-2"]
    await world.until(lambda: [name(each) for each in world.list("service")] == ["chat-0"])
    assert pods_of(world)["chat-0-2"]["spec"]["subdomain"] == "chat-0"

    await Cli(world)("abort", "chat")  # on probation
    await world.until(lambda: chat(world)["status"]["state"] == "Aborted", 60)
    assert (groups_of(world), list(pods_of(world))) == ({0: V1}, ["chat-0", "chat-0-1"])
    assert world.promises.fewest_ready(GROUPS) == 1
    assert "aborted" in await Cli(world)("history", "lws/chat")


async def test_a_group_returns_to_its_nodes_although_its_old_pods_are_gone_by_then(world):
    def nodes(pods):
        return {name: pod["spec"]["nodeName"] for name, pod in pods.items()}

    await enable(world)
    await world.start(nodes=2, gpus=8)
    before = await roll_out(world, leader_worker_set(gpus=8))
    await world.nodes.add(8, gpus=8)
    assert nodes(await roll_out(world, leader_worker_set("model:v2", gpus=8))) == nodes(before)


async def test_a_partition_holds_the_lower_groups_and_keeps_the_surge(world):
    def partitioned(image, partition):
        update = SURGE | {"partition": partition}
        return leader_worker_set(image, replicas=3, size=1, update=update)

    await enable(world)
    await world.start(nodes=2, gpus=8)
    await roll_out(world, partitioned(V1, 2))

    await world.apply(partitioned(V2, 2))
    await world.until(lambda: chat(world)["status"]["state"] == "Paused")
    held = {0: V1, 1: V1, 2: V2, 3: V2}
    await world.until(lambda: is_true(chat(world), "Available") and counts(world) == [4, 4, 2])
    assert groups_of(world) == held
    assert "until you lower it" in await Cli(world)("status", "chat")
    lost = uids([pods_of(world)["chat-1"]])
    await world.delete("pod", "chat-1")
    await world.controller.restart()
    await world.until(lambda: groups_of(world) == held and not lost & uids(world.pods()))

    world.promises.mark()
    await roll_out(world, partitioned(V2, 0))
    assert groups_of(world) == {0: V2, 1: V2, 2: V2}
    assert [at for what, at in world.promises.steps(GROUPS) if what == "delete"] == [1, 0, 3]

    grown = partitioned(V2, 0)
    grown["spec"]["leaderWorkerTemplate"] |= {"size": 2, "workerTemplate": pod_template(V2, 2)}
    assert len(await roll_out(world, grown)) == 6


async def test_kubectl_drain_moves_a_group_that_comes_back_under_the_same_names(world):
    await enable(world)
    await world.start(nodes=3, gpus=8)
    pods = await roll_out(world, leader_worker_set(gpus=8, size=1, update={"onNodeDrain": "Surge"}))
    await until_held(world, 1)
    world.promises.mark()

    await drain(world, node := node_of(pods["chat-0"]))

    await world.until(lambda: is_ready(chat(world)) and list(pods_of(world)) == ["chat-0"], 60)
    assert node not in nodes_of(world.pods())
    assert world.promises.fewest_ready(GROUPS) == 1
    assert [at for what, at in world.promises.steps(GROUPS) if what == "create"] == [1, 0]


async def test_each_pod_has_its_claims_for_as_long_as_the_policy_says(world):
    await enable(world)
    await world.watch("pvc")
    await world.start(nodes=1, gpus=8)
    await world.claim("cache-chat-0")
    size = {"requests": {"storage": "1Gi"}}
    claim = {
        "metadata": {"name": "cache"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": size},
    }
    pod = pod_template(gpus=1, volumeMounts=[{"name": "cache", "mountPath": "/cache"}])
    policy = {"whenScaled": "Delete", "whenDeleted": "Delete"}
    await world.apply(
        leader_worker_set(
            replicas=2,
            size=1,
            workerTemplate=pod,
            volumeClaimTemplates=[claim],
            persistentVolumeClaimRetentionPolicy=policy,
        )
    )

    def claims():
        live = (x for x in world.list("pvc") if "deletionTimestamp" not in x["metadata"])
        return {
            name(x): [o["kind"] for o in x["metadata"].get("ownerReferences", ())] for x in live
        }

    owned = ["LeaderWorkerSet"]
    await world.until(lambda: claims() == {"cache-chat-0": owned, "cache-chat-1": owned})
    await world.until(lambda: groups_of(world) == {0: V1})  # the other claim has no volume
    volume = pods_of(world)["chat-1"]["spec"]["volumes"][0]
    assert volume["persistentVolumeClaim"]["claimName"] == "cache-chat-1"
    assert label(world.get("pvc", "cache-chat-1"), PREFIX + "name") == "chat"

    await world.scale("lws", "chat", 1)
    await world.until(lambda: claims() == {"cache-chat-0": owned})
    retain = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}
    await world.patch("lws", "chat", {"spec": {"leaderWorkerTemplate": retain}})
    await world.until(lambda: claims() == {"cache-chat-0": []})


async def test_what_is_refused_is_named_and_what_runs_stays(world):
    await enable(world)
    await world.start(nodes=1, gpus=8)
    pods = uids((await roll_out(world, leader_worker_set())).values())

    async def refusal(manifest):
        owner = name(await world.apply(manifest))

        def stalled():
            found = world.get("lws", owner)
            assert found["status"]["observedGeneration"] == found["metadata"]["generation"]
            return condition(found, "Stalled")["message"]

        return await world.until(stalled)

    ports = leader_worker_set(workerTemplate=pod_template(ports=[{"containerPort": 70000}]))
    field = "spec.leaderWorkerTemplate.workerTemplate.spec.containers[0].ports[0].containerPort"
    assert (await refusal(ports)).startswith(field)
    assert field in (await Cli(world).json("status", "chat", code=3))["refusal"]["message"]

    queued = leader_worker_set(name="queued")
    queued["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "gpus"}
    assert "Kueue" in await refusal(queued)
    assert "Kueue" in await Cli(world)("status", "queued", code=4)
    await world.until(lambda: any("Kueue" in each for each in events(world, "InvalidSpec")))

    await world.apply((EXAMPLES / "surging-clique.yaml").read_text().replace("embedder", "taken"))
    assert "PodCliqueSet taken" in await refusal(leader_worker_set(name="taken"))
    assert uids(pods_of(world).values()) == pods
