"""KAI, Volcano and coscheduling, against their real CRDs. The test binds pods in their stead."""

import json
from pathlib import Path

import pytest

from tests.harness.objects import (
    annotation,
    condition,
    images,
    is_ready,
    is_true,
    label,
    name,
    uids,
)
from tests.sets.manifests import (
    SURGE_ONE,
    bound,
    clique,
    gates,
    group,
    pcs,
    pods_of,
    stalled,
    stuck,
    surge_pods,
    with_image,
)

CRDS = Path(__file__).parents[3] / "shared/crds"
KAI, VOLCANO, COSCHEDULING = "kai-scheduler", "volcano", "my-coscheduler"
API_GROUPS = {
    KAI: "scheduling.run.ai",
    VOLCANO: "scheduling.volcano.sh",
    COSCHEDULING: "scheduling.x-k8s.io",
}
QUEUES = {"kai.scheduler/queue": "team-a"}
every_scheduler = pytest.mark.parametrize("scheduler", API_GROUPS)


class Stage:
    def __init__(self, world, scheduler):
        self.world, self.scheduler = world, scheduler
        self.kind = f"podgroups.{API_GROUPS[scheduler]}"

    async def install(self):
        crd = CRDS / f"{API_GROUPS[self.scheduler]}_podgroups.yaml"
        if not crd.exists():
            pytest.skip("the schedulers' CRDs are not beside the checkout")
        await self.world.apply(crd)
        await self.world.kubectl("wait", "--for=condition=Established", f"crd/{self.kind}")
        await self.world.watch(self.kind)

    async def start(self):
        await self.world.start(nodes=1, flags=[f"--coscheduler-name={COSCHEDULING}"])

    def manifest(self, front_update=None, group_update=None, **template):
        pod = {"schedulerName": self.scheduler}
        cliques = [
            clique("fe", replicas=2, pod=pod, update=front_update),
            clique("l", pod=pod),
            clique("w", replicas=3, minAvailable=2, pod=pod),
        ]
        built = pcs(
            "llm", cliques, [group("g", ["l", "w"], replicas=2, update=group_update)], **template
        )
        built["metadata"] |= {
            "labels": dict(QUEUES),
            "annotations": {"scheduling.grove.io/volcano-queue": "team-a"},
        }
        return built

    def home(self, pod):
        if self.scheduler == COSCHEDULING:
            return label(pod, "scheduling.x-k8s.io/pod-group")
        return annotation(
            pod, "pod-group-name" if self.scheduler == KAI else "scheduling.k8s.io/group-name"
        )

    def spec(self, pod_group):
        return self.world.get(self.kind, pod_group)["spec"]

    def demands(self):
        return {name(each): each["spec"]["minMember"] for each in self.world.list(self.kind)}

    async def bind(self, pods):
        if not pods:
            return
        target = {"apiVersion": "v1", "kind": "Node", "name": self.world.nodes.names[0]}
        binding = {"apiVersion": "v1", "kind": "Binding", "target": target}
        bindings = (json.dumps(binding | {"metadata": {"name": name(pod)}}) for pod in pods)
        await self.world.kubectl("create", "--validate=false", "-f-", stdin="\n".join(bindings))
        await self.world.until(lambda: not uids(pods) & uids(self.released()))

    def released(self):
        return [pod for pod in pods_of(self.world) if not gates(pod) and not bound([pod])]

    async def bind_until_ready(self):
        def ready():
            return is_ready(self.world.get("pcs", "llm")) and not self.released()

        while not ready():
            await self.world.until(lambda: self.released() or ready())
            await self.bind(self.released())


async def running_under(world, scheduler, **options):
    stage = Stage(world, scheduler)
    await stage.install()
    await stage.start()
    await world.apply(stage.manifest(**options))
    await stage.bind_until_ready()
    return stage


def changing(manifest, *roles):
    for each in manifest["spec"]["template"]["cliques"]:
        if each["name"] in roles:
            each["spec"]["podSpec"]["containers"][0]["image"] = "model:v2"
    return manifest


@every_scheduler
async def test_each_gang_gets_the_schedulers_pod_group(world, scheduler):
    stage = Stage(world, scheduler)
    await stage.install()
    await stage.start()

    await world.apply(stage.manifest(priorityClassName="inference"))

    base = await world.until(lambda: len(stage.released()) == 6 and stage.released())
    assert {stage.home(pod) for pod in base} == {"llm-0"}
    await stage.bind_until_ready()
    assert stage.demands() == {"llm-0": 5, "llm-0-g-0": 3}
    assert world.get(stage.kind, "llm-0")["metadata"]["ownerReferences"][0]["kind"] == "PodGang"
    assert is_true(world.get("pcs", "llm"), "GangScheduling")
    spec, minimums = stage.spec("llm-0"), {"llm-0-fe": 2, "llm-0-g-0-l": 1, "llm-0-g-0-w": 2}
    if scheduler == KAI:
        assert {each["name"]: each["minMember"] for each in spec["subGroups"]} == minimums
        assert {label(pod, "kai.scheduler/subgroup-name") for pod in base} == set(minimums)
        for marked in (base[0], world.get("podgang", "llm-0")):
            assert annotation(marked, "kai.scheduler/skip-podgrouper") == "true"
    if scheduler == VOLCANO:
        policies = {
            each["labelSelector"]["matchLabels"]["grove.io/podclique"]: each
            for each in spec["subGroupPolicy"]
        }
        assert {
            clique_name: each["subGroupSize"] for clique_name, each in policies.items()
        } == minimums
        assert annotation(base[0], "scheduling.volcano.sh/group-name") == "llm-0"
    if scheduler != COSCHEDULING:
        assert (spec["queue"], spec["priorityClassName"]) == ("team-a", "inference")
    await world.quiet()


@every_scheduler
async def test_a_base_replica_in_replacement_is_not_demanded_and_is_placed_whole(world, scheduler):
    stage = await running_under(world, scheduler)
    before = len(world.writes())

    await world.apply(changing(stage.manifest(), "w"))

    replacement = await world.until(lambda: len(stage.released()) == 4 and stage.released())
    assert {stage.home(pod) for pod in replacement} == {"llm-0-g-new-0"}
    assert stage.demands() == {"llm-0": 2, "llm-0-g-new-0": 3, "llm-0-g-0": 3}
    order = [(each.verb, each.resource) for each in world.writes()[before:]]
    assert order.index(("patch", "podgroups")) < order.index(("delete", "pods"))
    await stage.bind_until_ready()
    await world.until(lambda: stage.demands() == {"llm-0": 5, "llm-0-g-0": 3})
    await world.until(
        lambda: all(stage.home(pod) == label(pod, "grove.io/podgang") for pod in pods_of(world))
    )


async def test_a_pod_in_replacement_is_not_demanded_either(world):
    stage = await running_under(world, KAI)

    await world.apply(changing(stage.manifest(), "fe"))

    await world.until(stage.released)
    assert {"name": "llm-0-fe", "minMember": 1} in stage.spec("llm-0")["subGroups"]
    await stage.bind_until_ready()
    await world.until(lambda: stage.demands() == {"llm-0": 5, "llm-0-g-0": 3})


@every_scheduler
async def test_a_surge_pod_joins_its_gang_and_a_surge_replica_gets_its_own(world, scheduler):
    budgets = {"front_update": SURGE_ONE, "group_update": SURGE_ONE}
    stage = await running_under(world, scheduler, **budgets)

    await world.apply(with_image(stage.manifest(**budgets), "model:v2"))

    await world.until(lambda: len(stage.released()) == 5)
    assert sorted(map(stage.home, surge_pods(world))) == ["llm-0", *["llm-0-g-1"] * 4]
    assert stage.demands() == {"llm-0": 5, "llm-0-g-0": 3, "llm-0-g-1": 3}
    await stage.bind_until_ready()
    assert images(pods_of(world)) == {"model:v2"}
    await world.until(lambda: stage.demands() == {"llm-0": 5, "llm-0-g-0": 3})


async def test_fields_that_kai_owns_are_left_alone(world):
    stage = await running_under(world, KAI)
    theirs = {"queue": "moved", "markUnschedulable": False, "schedulingBackoff": 1}
    pool = {"kai.scheduler/queue": "moved", "kai.scheduler/node-pool": "h100"}
    await world.patch(stage.kind, "llm-0", {"metadata": {"labels": pool}, "spec": theirs})

    await world.scale("pclq", "llm-0-fe", 1)

    await world.until(lambda: stage.spec("llm-0")["minMember"] == 4)
    assert stage.spec("llm-0").items() >= theirs.items()
    assert world.get(stage.kind, "llm-0")["metadata"]["labels"].items() >= pool.items()


@pytest.mark.parametrize(
    ("scheduler", "field", "kind"),
    [
        (KAI, "schedulingConditions", "UnschedulableOnNodePool"),
        (VOLCANO, "conditions", "Unschedulable"),
    ],
)
async def test_the_supervisor_passes_on_the_schedulers_message(world, scheduler, field, kind):
    budgets = {"group_update": SURGE_ONE | {"scheduleTimeout": "1h"}}
    stage = await running_under(world, scheduler, **budgets)
    await world.apply(changing(stage.manifest(**budgets), "w"))
    await world.until(lambda: stage.spec("llm-0-g-1"))

    refusal = {field: [{"type": kind, "status": "True", "message": "queue team-a is over quota"}]}
    await world.patch(
        stage.kind, "llm-0-g-1", {"status": refusal}, subresource="status" * (scheduler == KAI)
    )
    await world.until(lambda: "over quota" in stuck(world, "Unschedulable"))
    await world.apply(
        changing(stage.manifest(group_update=SURGE_ONE | {"scheduleTimeout": "1s"}), "w")
    )

    verdict = await world.until(lambda: stalled(world))
    assert (verdict["reason"], images(pods_of(world))) == ("Unschedulable", {"model:v1"})
    assert "queue team-a is over quota" in verdict["message"]


async def test_a_missing_crd_is_named_and_clears_without_a_restart(world):
    stage = Stage(world, VOLCANO)
    await stage.start()
    await world.apply(stage.manifest())

    assert (
        "podgroups.scheduling.volcano.sh" in (await world.until(lambda: stalled(world)))["message"]
    )
    assert not stage.released()
    await stage.install()

    await stage.bind_until_ready()
    assert {stage.home(pod) for pod in pods_of(world)} == {"llm-0", "llm-0-g-0"}


async def test_kai_needs_one_queue(world):
    stage = Stage(world, KAI)
    await stage.start()
    manifest = stage.manifest()
    manifest["spec"]["template"]["cliques"][1]["labels"] = {"kai.scheduler/queue": "team-b"}
    await world.apply(manifest)
    await world.until(lambda: "cliques[1].labels[kai.scheduler/queue]" in stalled(world)["message"])

    await world.apply(stage.manifest() | {"metadata": {"name": "llm"}})

    await world.until(lambda: "needs a queue" in stalled(world)["message"])


async def test_an_unknown_scheduler_is_allowed_with_a_warning(world):
    await world.start(nodes=0)

    await world.apply(pcs("llm", [clique("main", replicas=2, pod={"schedulerName": "homemade"})]))

    await world.until(lambda: [gates(pod) for pod in pods_of(world)] == [[], []])
    assert "not all-or-nothing" in condition(world.get("pcs", "llm"), "GangScheduling")["message"]
    await world.until(
        lambda: "UnknownScheduler" in [each["reason"] for each in world.list("event")]
    )
