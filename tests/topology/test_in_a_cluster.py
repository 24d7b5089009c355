"""Topology constraints and shared devices, on the real scheduler."""

import asyncio
import json

from controller.local.devices import DRIVER, publish_devices
from controller.local.racks import BINDING, RACK
from tests.cli.support import EXAMPLES, Cli
from tests.disruption.support import drain, node_of
from tests.harness.objects import condition, is_ready, is_true, label, name, uids
from tests.harness.serving import Served
from tests.leaderworkerset import support as lws
from tests.sets.manifests import (
    GPU,
    bound,
    clique,
    group,
    pcs,
    pods_of,
    roll_out,
    serves_only,
    stalled,
    status,
    stuck,
    until_ready,
)
from tests.sets.test_gang_schedulers import KAI, Stage, changing

IN_A_RACK = {"topologyName": "local", "pack": {"required": "rack"}}
REPLICA = "grove.io/podcliquescalinggroup-replica-index"


async def start(world, *sizes, flags=()):
    await world.apply(BINDING)
    for number, size in enumerate(sizes):
        await world.nodes.add(size, gpus=8, labels={RACK: f"r{number}"})
    await world.start(nodes=0, flags=flags)


def racks_of(world, pods):
    return {label(world.get("node", node_of(pod)), RACK) for pod in bound(pods)}


def racks_by(world, key, pods):
    return {
        x: racks_of(world, [p for p in pods if label(p, key) == x])
        for x in {label(p, key) for p in pods}
    }


def gangs(image="model:v1", *, replicas=1, of_group=IN_A_RACK, update=None, **template):
    cliques = [clique("leader", image, gpus=8), clique("worker", image, gpus=8)]
    fields = {"topologyConstraint": of_group} if of_group else {}
    fields["restartPolicy"] = template.pop("restart", "None")
    main = group("main", ["leader", "worker"], replicas=replicas, update=update, **fields)
    return pcs("llm", cliques, [main], **template)


async def test_a_group_goes_to_the_one_rack_that_fits_and_stays_together(world):
    await start(world, 1, 1, 3, 1, 1)
    pods = await roll_out(world, gangs())
    assert racks_of(world, pods) == {"r2"} and "GangReleased" not in str(world.list("event"))
    assert not is_true(world.get("pcs", "llm"), "TopologyLevelsUnavailable")

    # A repair joins the rest of its replica, although other racks are tighter.
    await world.delete("pod", name(pods[1]))
    await world.until(
        lambda: len(bound(pods_of(world))) == 2 and uids(pods_of(world)) != uids(pods)
    )
    assert racks_of(world, pods_of(world)) == {"r2"}

    surging = gangs("model:v2", update={"maxSurge": 1})
    shortfall = f"needs 16 {GPU} in one rack; the best, r0, has 8 free"
    assert shortfall in (await Cli(world).plan(surging, code=4))["fit"]["shortfall"]
    await world.apply(surging)
    await world.until(lambda: shortfall in stuck(world, "Unschedulable"))

    await world.nodes.add(gpus=8, labels={RACK: "r4"})
    await world.until(lambda: serves_only(world, "model:v2") and is_ready(world.get("pcs", "llm")))
    assert len(racks_of(world, pods_of(world))) == 1
    assert world.promises.fewest_ready("llm-0-main") <= 1 < world.promises.most_units("llm-0-main")

    await world.apply(gangs("model:v2", of_group=None))
    await world.until(lambda: "topologyConstraint: cannot be" in stalled(world)["message"])


async def test_kept_surge_replicas_stay_in_the_sets_rack(world):
    def whole(image):
        update = {"keepSurge": True}
        return gangs(image, replicas=2, of_group=None, update=update, topologyConstraint=IN_A_RACK)

    await start(world, 4, 6, 8)
    await roll_out(world, whole("model:v1"))
    assert racks_of(world, await roll_out(world, whole("model:v2"))) == {"r1"}
    assert racks_by(world, REPLICA, pods_of(world)).keys() == {"0", "2"}


async def test_a_sets_rack_holds_through_scaling_a_restart_a_drain_an_update_and_its_rollback(
    world,
):
    def whole(image, replicas):
        update = {"maxSurge": 1, "onNodeDrain": "Surge"}
        restart = "RecreateGroupOnPodRestart"
        settings = {"of_group": None, "update": update, "restart": restart}
        return gangs(image, replicas=replicas, topologyConstraint=IN_A_RACK, **settings)

    async def watch():
        await world.holds(lambda: racks_of(world, pods_of(world)) <= {"r1"}, 300)

    await start(world, 3, 7, 8)  # the first has no room for a surge
    watching = asyncio.create_task(watch())
    await roll_out(world, whole("model:v1", 1))
    pods = await roll_out(world, whole("model:v1", 2))
    world.nodes.override(pods[0], "crash-once")
    await world.until(lambda: status(world)["restarts"][0]["recoveredAt"])
    await drain(world, node_of(pods_of(world)[-1]))
    await until_ready(world)
    await world.controller.restart()
    await roll_out(world, whole("model:v2", 2))
    await world.annotate("pcs", "llm", {"tidegate.io/abort": status(world)["rollout"]["target"]})
    await world.until(lambda: status(world)["state"] == "Aborted", 60)

    await world.apply(whole("model:v2", 4))
    await world.until(lambda: "in rack r1, where its other" in stuck(world, "Unschedulable"))
    await world.until(lambda: len(bound(pods_of(world))) == 6)
    assert not watching.done()
    watching.cancel()


async def test_a_missing_binding_or_level_holds_new_pods_and_updates(world):
    def levels():
        return condition(world.get("pcs", "llm"), "TopologyLevelsUnavailable")

    await world.nodes.add(2, gpus=8, labels={RACK: "r0"})
    await world.start(nodes=0)
    assert "no ClusterTopologyBinding local" in str(await Cli(world).plan(gangs(), code=4))
    await world.apply(gangs())
    await world.until(lambda: stalled(world)["reason"] == "ClusterTopologyNotFound")
    await world.quiet()
    assert levels()["status"] == "Unknown" and not bound(pods_of(world))

    await world.apply(BINDING)
    pods = uids(await roll_out(world, gangs()))
    await world.apply(BINDING | {"spec": {"levels": BINDING["spec"]["levels"][1:]}})
    await world.until(lambda: "has no level rack" in stalled(world)["message"])
    await world.apply(gangs("model:v2"))
    await world.until(lambda: stalled(world))
    await world.quiet()
    assert levels()["status"] == "True" and uids(pods_of(world)) == pods

    await world.apply(BINDING)
    await world.until(lambda: serves_only(world, "model:v2") and levels()["status"] == "False")


async def test_affinity_alone_finds_the_rack_and_a_leader_worker_set_has_its_racks_to_itself(world):
    await lws.enable(world)
    await start(world, 1, 1, 2, 1, 3)
    together = {"labelSelector": {"matchLabels": {"app.kubernetes.io/part-of": "llm"}}}
    terms = {"requiredDuringSchedulingIgnoredDuringExecution": [together | {"topologyKey": RACK}]}
    affine = clique("main", replicas=3, gpus=8, pod={"affinity": {"podAffinity": terms}})
    assert racks_of(world, await roll_out(world, pcs("llm", [affine]))) == {"r4"}

    def exclusive(replicas):
        manifest = lws.leader_worker_set(replicas=replicas, gpus=2)
        manifest["metadata"]["annotations"] = {lws.PREFIX + "exclusive-topology": RACK}
        return manifest

    pods = (await lws.roll_out(world, exclusive(4))).values()
    racks = racks_by(world, lws.PREFIX + "group-index", pods)
    assert sorted(rack for each in racks.values() for rack in each) == ["r0", "r1", "r2", "r3"]
    assert "GangReleased" not in str(world.list("event"))
    await world.apply(exclusive(5))
    await world.until(lambda: "anti-affinity" in stuck(world, "Unschedulable", "chat"))


async def test_each_replica_of_a_services_gang_has_one_rack(world):
    def model(image):
        template = gangs(image, of_group=None, topologyConstraint=IN_A_RACK)["spec"]["template"]
        gang = {"template": template, "serve": {"clique": "leader", "port": 8080}}
        return {"gang": gang, "minReplicas": 2, "maxReplicas": 2}

    await world.router.start()
    await start(world, 1, 3, 2, 1, 2)
    service = Served(world)
    for image in ("model:v1", "model:v2"):
        await service.apply(model(image), rollout={"maxSurge": 1})
        await world.until(lambda: is_ready(service.object) and len(service.pods(image)) == 4, 60)
        racks = racks_by(world, "grove.io/podcliqueset-replica-index", service.pods(image))
        assert [len(each) for each in racks.values()] == [1, 1]


def any_spec(group, kind, plural, version, scope):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


async def test_kai_is_given_the_topology_and_other_schedulers_are_refused(world):
    stage = Stage(world, KAI)
    await stage.install()
    await world.apply(any_spec("kai.scheduler", "Topology", "topologies", "v1alpha1", "Cluster"))
    await start(world, 1, 1)
    await world.watch("ct")
    manifest = stage.manifest(group_update={"maxSurge": 1}, topologyConstraint=IN_A_RACK)
    template = manifest["spec"]["template"]
    template["podCliqueScalingGroups"][0]["topologyConstraint"] = {"pack": {"preferred": "host"}}
    template["cliques"][0]["topologyConstraint"] = {"pack": {"required": "host"}}
    await world.apply(manifest)
    await stage.bind_until_ready()

    spec, host = stage.spec("llm-0"), "kubernetes.io/hostname"
    parts = {each["name"]: each for each in spec["subGroups"]}
    assert spec["topologyConstraint"] == {"topology": "local", "requiredTopologyLevel": RACK}
    assert parts["llm-0-fe"]["topologyConstraint"]["requiredTopologyLevel"] == host
    assert parts["llm-0-g-0"]["topologyConstraint"]["preferredTopologyLevel"] == host
    assert (parts["llm-0-g-0"]["minSubGroup"], parts["llm-0-g-0-w"]["parent"]) == (2, "llm-0-g-0")
    await world.apply(changing(manifest, "l"))
    surge = await world.until(stage.released)
    assert all(pod["spec"]["nodeSelector"] == {RACK: "r0"} for pod in surge)

    async def levels():
        found = await world.read("topologies.kai.scheduler", "local")
        return [each["nodeLabel"] for each in found["spec"]["levels"]]

    await world.until(
        lambda: world.get("ct", "local")["status"]["schedulerTopologyStatuses"][0]["inSync"]
    )
    assert await levels() == [RACK, host]
    wider = [{"domain": "zone", "key": "zone"}, *BINDING["spec"]["levels"]]
    await world.apply(BINDING | {"spec": {"levels": wider}})
    await world.until(lambda: world.get("ct", "local")["status"]["observedGeneration"] == 2)
    assert await levels() == ["zone", RACK, host]
    theirs = [{"schedulerName": KAI, "topologyReference": "theirs"}]
    await world.apply(BINDING | {"spec": {"levels": wider, "schedulerTopologyBindings": theirs}})
    await world.until(lambda: is_true(world.get("ct", "local"), "SchedulerTopologyDrift"))

    volcano = [clique("main", pod={"schedulerName": "volcano"})]
    await world.apply(pcs("other", volcano, topologyConstraint=IN_A_RACK))
    await world.until(lambda: "volcano can't honour it" in stalled(world, "other")["message"])


async def test_replicas_share_devices_that_the_scheduler_allocates(world):
    def claims():
        allocated = (x for x in world.list("resourceclaims") if "allocation" in x["status"])
        return {name(each): len(each["status"].get("reservedFor", ())) for each in allocated}

    await world.start(nodes=3)
    await publish_devices(world.client, 1)
    await world.watch("resourceclaims")
    text = (EXAMPLES / "shared-devices.yaml").read_text()
    await world.apply(text)
    await until_ready(world, "sharing")
    own = {"sharing-0-model-0-gpu": 2, "sharing-0-model-1-gpu": 2}
    await world.until(lambda: claims() == own)

    loading = world.nodes.hold(lambda pod: label(pod, "tidegate.io/surge"))
    await world.apply(text.replace(":v1\n", ":v2\n"))
    await world.until(lambda: claims() == own | {"sharing-0-model-2-gpu": 2})
    loading.release()
    await until_ready(world, "sharing")
    await world.until(lambda: claims() == own and len(world.list("resourceclaims")) == 2)
    await world.delete("pcs", "sharing")
    await world.until(lambda: not world.list("resourceclaims"), 60)

    # A template from outside the set, for only one of its cliques.
    chosen = {"name": "one", "scope": "AllReplicas", "filter": {"childCliqueNames": ["a"]}}
    await world.apply(pcs("llm", [clique("a"), clique("b")], replicas=2, resourceSharing=[chosen]))
    await world.until(lambda: stalled(world)["reason"] == "ResourceClaimTemplateNotFound")
    spec = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": DRIVER}}]}}
    head = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate"}
    await world.apply(head | {"metadata": {"name": "one"}, "spec": {"spec": spec}})
    await until_ready(world)
    await world.until(lambda: claims() == {"llm-all-one": 2})


async def test_an_nvlink_group_needs_its_crd_and_reaches_only_containers_with_gpus(world):
    manifest = pcs("llm", [clique("front"), clique("engine", gpus=8)])
    manifest["metadata"]["annotations"] = {"grove.io/mnnvl-group": "fast"}
    await world.start(nodes=1, gpus=8)
    await world.apply(manifest)
    await world.until(lambda: "computedomains.resource.nvidia.com" in stalled(world)["message"])

    kind = "resource.nvidia.com", "ComputeDomain", "computedomains", "v1beta1", "Namespaced"
    await world.apply(any_spec(*kind))
    domain = await world.until(lambda: world.read("computedomains", "llm-0-fast"))
    assert domain["spec"]["channel"] == {"resourceClaimTemplate": {"name": "llm-0-fast"}}
    engine, front = await world.until(lambda: len(pods_of(world)) == 2 and pods_of(world))
    assert engine["spec"]["resourceClaims"][0]["resourceClaimTemplateName"] == "llm-0-fast"
    assert engine["spec"]["containers"][0]["resources"]["claims"] == [{"name": "mnnvl-claim"}]
    assert "claim" not in json.dumps(front["spec"]).lower()

    await world.annotate("pcs", "llm", {"grove.io/mnnvl-group": "other"})
    await world.until(lambda: "mnnvl-group]: cannot be" in stalled(world)["message"])


async def test_a_pod_whose_spread_counts_its_peers_is_placed_before_them(world):
    """Once both of the larger pods are in one rack, the other could only go to the full one."""
    spread = {"topologyKey": RACK, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"grove.io/podclique": "llm-0-large"}}
    small = clique("small", gpus=2, pod={"topologySpreadConstraints": [spread]})
    await world.nodes.add(gpus=1, labels={RACK: "full"})
    await start(world, 1)
    await roll_out(world, pcs("llm", [clique("large", replicas=2, gpus=3), small]))
    assert "GangReleased" not in str(world.list("event"))
