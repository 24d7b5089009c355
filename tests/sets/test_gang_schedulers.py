"""KAI, Volcano and coscheduling, against their real CRDs. The test binds pods in their stead."""

import json
from pathlib import Path

import pytest
import yaml

from controller.backends.schedulers.volcano import Volcano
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
        definition = yaml.safe_load(crd.read_text())
        if self.scheduler == KAI:  # this copy predates 0.15, from which a subgroup may be optional
            schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
            sub_group = schema["properties"]["spec"]["properties"]["subGroups"]["items"]
            sub_group["properties"]["minMember"]["minimum"] = 0
            sub_group["properties"]["minSubGroup"] = {"type": "integer"}
        await self.world.apply(definition)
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


def changing(manifest, *roles, to="model:v2"):
    for each in manifest["spec"]["template"]["cliques"]:
        if each["name"] in roles:
            each["spec"]["podSpec"]["containers"][0]["image"] = to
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


@pytest.mark.parametrize("scheduler", [KAI, VOLCANO])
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


async def test_coscheduling_never_sees_a_pod_change_its_pod_group(world):
    stage = await running_under(world, COSCHEDULING)
    used = {"llm-0", "llm-0-g-0"}

    for image in ("model:v2", "model:v3"):
        await world.apply(changing(stage.manifest(), "w", to=image))
        replacement = await world.until(lambda: len(stage.released()) == 4 and stage.released())
        (own,) = set(map(stage.home, replacement))
        assert own not in used, "its predecessor's pods would count toward its minimum"
        assert stage.demands().items() >= {"llm-0": 2, own: 3}.items()
        await stage.bind_until_ready()
        assert {stage.home(world.get("pod", name(pod))) for pod in replacement} == {own}
        used |= set(map(stage.home, pods_of(world)))

    await world.delete("pod", name(replacement[0]))
    (repair,) = await world.until(stage.released)
    assert stage.home(repair) == own
    await world.until(lambda: stage.demands()[own] == 1)
    await stage.bind_until_ready()
    await world.until(lambda: sorted(stage.demands().values()) == [1, 2, 3, 3])
    await world.quiet()


@pytest.mark.parametrize("scheduler", [KAI, COSCHEDULING])
async def test_a_surge_that_will_be_kept_is_placed_through_a_pod_group_of_its_own(world, scheduler):
    keep = {"group_update": {"keepSurge": True}}
    stage, homes = await running_under(world, scheduler, **keep), set()

    await world.apply(changing(stage.manifest(**keep), "w"))

    for index in (2, 0):
        surge = await world.until(lambda: len(stage.released()) == 4 and stage.released())
        (own,) = set(map(stage.home, surge))
        assert own.startswith(f"llm-0-g-new-{index}") and stage.demands()[own] == 3
        homes.add(own)
        await stage.bind(surge)
    await stage.bind_until_ready()
    expected = {"llm-0"} | ({"llm-0-g-0-low"} if scheduler == KAI else homes)
    await world.until(lambda: set(map(stage.home, pods_of(world))) == expected)
    await world.until(lambda: stage.demands()["llm-0"] == (5 if scheduler == KAI else 2))
    await world.quiet()


async def test_kai_is_given_no_reason_to_evict_a_gang_that_lost_pods(world):
    stage = await running_under(world, KAI)

    def minimums():
        return [each["minMember"] for each in stage.spec("llm-0")["subGroups"]]

    async def lose(pods):
        for pod in pods:
            await world.delete("pod", name(pod))

    def of(clique_name):
        return world.pods({"grove.io/podclique": clique_name})

    await lose([of("llm-0-fe")[0], *of("llm-0-g-0-l")])

    await world.until(lambda: len(stage.released()) == 2 and minimums() == [1, 0, 2])
    await stage.bind_until_ready()
    await world.until(lambda: minimums() == [2, 1, 2])

    await lose(of("llm-0-g-1-l") + of("llm-0-g-1-w")[:2])
    await world.until(lambda: stage.demands()["llm-0-g-0"] == 1)
    await lose(bound(of("llm-0-g-1-w")))

    await world.until(lambda: len(stage.released()) == 4 and stage.demands()["llm-0-g-0"] == 3)


async def test_an_old_kais_pod_grouper_is_named_and_not_fought(world):
    stage = await running_under(world, KAI)
    moved, edited = map(name, pods_of(world)[:2])
    theirs = f"pg-llm-0-{world.get('podgang', 'llm-0')['metadata']['uid']}"

    def scheduling():
        return condition(world.get("pcs", "llm"), "GangScheduling")

    await world.annotate("pod", moved, {"pod-group-name": theirs})
    await world.annotate("pod", edited, {"pod-group-name": "a-slip"})

    await world.until(lambda: scheduling()["reason"] == "SchedulerTooOld")
    assert (scheduling()["status"], "KAI 0.15" in scheduling()["message"]) == ("False", True)
    await world.until(lambda: "SchedulerTooOld" in [each["reason"] for each in world.list("event")])
    await world.until(lambda: stage.home(world.get("pod", edited)) == "llm-0")
    assert stage.home(world.get("pod", moved)) == theirs

    await world.annotate("pod", moved, {"pod-group-name": None})

    await world.until(lambda: scheduling()["status"] == "True")
    await world.until(lambda: stage.home(world.get("pod", moved)) == "llm-0")


async def test_a_gang_with_no_priority_class_takes_the_highest_of_its_pods(world):
    stage = Stage(world, KAI)
    await stage.install()
    await stage.start()
    manifest = stage.manifest()
    classes = {"a-front": 125, "z-leader": 10, "m-worker": 75}
    for each, (title, value) in zip(
        manifest["spec"]["template"]["cliques"], classes.items(), strict=True
    ):
        kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
        await world.apply(kind | {"metadata": {"name": title}, "value": value})
        each["spec"]["podSpec"]["priorityClassName"] = title

    await world.apply(manifest)

    await world.until(lambda: stage.spec("llm-0")["priorityClassName"] == "a-front")
    await world.until(lambda: stage.spec("llm-0-g-0")["priorityClassName"] == "m-worker")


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
    base = 1 if scheduler == COSCHEDULING else 5
    assert stage.demands() == {"llm-0": base, "llm-0-g-0": 3, "llm-0-g-1": 3}
    await stage.bind_until_ready()
    assert images(pods_of(world)) == {"model:v2"}
    settled = [1, 2, 3, 3] if scheduler == COSCHEDULING else [3, 5]
    await world.until(lambda: sorted(stage.demands().values()) == settled)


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


async def test_an_old_complaint_is_not_held_against_a_pod_that_joins_the_gang(world):
    budgets = {"front_update": SURGE_ONE}
    stage = await running_under(world, KAI, **budgets)
    old = {"type": "UnschedulableOnNodePool", "status": "True", "message": "no room last week"}
    status = {"status": {"schedulingConditions": [old]}}
    await world.patch(stage.kind, "llm-0", status, subresource="status")
    await world.apply(changing(stage.manifest(**budgets), "fe"))
    (surge,) = await world.until(stage.released)

    new = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"}
    await world.patch("pod", name(surge), {"status": {"conditions": [new]}}, subresource="status")

    said = await world.until(lambda: "full" in (text := stuck(world, "Unschedulable")) and text)
    assert "last week" not in said


@pytest.mark.parametrize(("phase", "complaint"), [("Inqueue", "no room"), ("Running", "")])
def test_volcanos_complaint_ends_when_the_gang_runs(phase, complaint):
    refusal = {"type": "Unschedulable", "status": "True", "message": "no room"}
    pod_group = {"metadata": {}, "status": {"phase": phase, "conditions": [refusal]}}

    assert Volcano.resource.decode(json.dumps(pod_group).encode()).complaint == complaint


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
