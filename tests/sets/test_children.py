"""Grove's API: names, labels, environment, scaling, startup order, termination and OnDelete."""

from pathlib import Path

import pytest
import yaml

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
    group,
    grouped,
    pcs,
    pods_of,
    roll_out,
    running,
    stalled,
    standalone,
    status,
    stuck,
    until_ready,
    with_image,
)

SAMPLES = sorted((Path(__file__).parents[3] / "shared/samples/grove").glob("*.yaml"))
NO_SAMPLES = pytest.param(
    None, marks=pytest.mark.skip("Grove's samples are not beside the checkout")
)
CPU_TARGET = [
    {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}},
    }
]


def environment(pod):
    def value(variable):
        path = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "")
        return label(pod, path.split("'")[1]) if "'" in path else variable.get("value")

    return {variable["name"]: value(variable) for variable in pod["spec"]["containers"][0]["env"]}


def by_hostname(pods):
    return {pod["spec"]["hostname"]: pod for pod in pods}


def mixed(**more):
    own = {
        "containers": [
            {
                "name": "main",
                "image": "m:v1",
                "env": [{"name": "GROVE_PCS_NAME", "value": "x"}, {"name": "MINE", "value": "1"}],
            }
        ]
    }
    cliques = [
        clique("fe", replicas=2) | {"labels": {"tier": "front"}},
        clique("l"),
        clique("w", replicas=2, pod=own),
    ]
    return pcs("a", cliques, [group("g", ["l", "w"], replicas=3, minAvailable=2)], **more)


async def test_children_have_groves_names_labels_and_environment(world):
    await world.start(nodes=2)
    manifest = mixed()
    manifest["metadata"]["labels"] = {"team": "search"}

    pods = by_hostname(await roll_out(world, manifest))

    members = [f"a-0-g-{index}-{role}" for index in range(3) for role in "lw"]
    assert sorted(map(name, world.list("pclq"))) == ["a-0-fe", *members]

    def pod_groups(gang):
        groups = world.get("podgang", gang)["spec"]["podgroups"]
        return [(each["name"], each["minReplicas"], len(each["podReferences"])) for each in groups]

    await world.until(lambda: pod_groups("a-0-g-0") == [("a-0-g-2-l", 1, 1), ("a-0-g-2-w", 2, 2)])
    await world.until(lambda: [each[0] for each in pod_groups("a-0")] == ["a-0-fe", *members[:4]])
    await world.until(lambda: world.get("podgang", "a-0")["status"]["phase"] == "Running")
    assert label(world.get("podgang", "a-0"), "team") == "search"
    assert world.get("service", "a-0")["spec"]["clusterIP"] == "None"
    assert world.get("service", "a-0")["spec"]["publishNotReadyAddresses"] is True
    assert label(pods["a-0-fe-1"], "tier") == "front"
    worker = pods["a-0-g-2-w-1"]
    assert worker["spec"]["subdomain"] == "a-0"
    assert (
        worker["metadata"]["labels"].items()
        >= {
            "app.kubernetes.io/managed-by": "tidegate",
            "app.kubernetes.io/name": "a-0-g-2-w",
            "app.kubernetes.io/component": "pcsg-podclique",
            "grove.io/podgang": "a-0-g-0",
            "grove.io/base-podgang": "a-0",
        }.items()
    )
    revision = label(worker, "tidegate.io/revision")
    assert environment(worker) == {
        "GROVE_PCS_NAME": "a",
        "GROVE_PCS_INDEX": "0",
        "GROVE_PCLQ_NAME": "a-0-g-2-w",
        "GROVE_HEADLESS_SERVICE": f"a-0.{world.namespace}.svc.cluster.local",
        "GROVE_PCLQ_POD_INDEX": "1",
        "GROVE_PCSG_NAME": "a-0-g",
        "GROVE_PCSG_INDEX": "2",
        "GROVE_PCSG_POD_INDEX": "2",
        "GROVE_PCSG_TEMPLATE_NUM_PODS": "3",
        "TIDEGATE_RANK": "2",
        "TIDEGATE_GANG_SIZE": "3",
        "TIDEGATE_LEADER_ADDRESS": f"a-0-g-2-l-0.a-0.{world.namespace}.svc.cluster.local",
        "TIDEGATE_REVISION_SERVICE": f"a-0-{revision}.{world.namespace}.svc.cluster.local",
        "TIDEGATE_REVISION_SELECTOR": f"revision.tidegate.io/{revision}=a-0",
        "MINE": "1",
    }
    counters = {"replicas": 3, "availableReplicas": 3, "scheduledReplicas": 3, "updatedReplicas": 3}
    await world.until(lambda: world.get("pcsg", "a-0-g")["status"].items() >= counters.items())
    header, row = (await world.kubectl("get", "pcs")).splitlines()
    assert dict(zip(header.split()[:4], row.split(), strict=False)) == {
        "NAME": "a",
        "REPLICAS": "1",
        "AVAILABLE": "1",
        "UPDATED": "1",
    }
    assert "Extra units" in await world.kubectl(
        "explain", "pcs.spec.template.cliques.rollingUpdate"
    )

    await world.patch("pcs", "a", {"metadata": {"labels": {"team": None}}})
    await world.until(lambda: label(world.get("podgang", "a-0"), "team") is None)


def documented_pods(manifest, namespace):
    """The labels and the GROVE_ variables of each pod of a set with one replica, by hostname."""
    set_name, template = name(manifest), manifest["spec"]["template"]
    base, groups = f"{set_name}-0", template.get("podCliqueScalingGroups", [])
    sizes = {each["name"]: each["spec"]["replicas"] for each in template["cliques"]}
    pods = {}

    def add(full, index, labels, variables):
        pods[f"{full}-{index}"] = (
            {
                "app.kubernetes.io/managed-by": "tidegate",
                "app.kubernetes.io/part-of": set_name,
                "app.kubernetes.io/name": full,
                "grove.io/podcliqueset-replica-index": "0",
                "grove.io/podclique": full,
                "grove.io/podclique-pod-index": str(index),
                "grove.io/podgang": base,
                "grove.io/base-podgang": None,
                **labels,
            },
            {
                "GROVE_PCS_NAME": set_name,
                "GROVE_PCS_INDEX": "0",
                "GROVE_PCLQ_NAME": full,
                "GROVE_PCLQ_POD_INDEX": str(index),
                "GROVE_HEADLESS_SERVICE": f"{base}.{namespace}.svc.cluster.local",
                **variables,
            },
        )

    for role in sizes.keys() - {role for each in groups for role in each["cliqueNames"]}:
        for index in range(sizes[role]):
            add(f"{base}-{role}", index, {"app.kubernetes.io/component": "pcs-podclique"}, {})
    for each in groups:
        owner = f"{base}-{each['name']}"
        ranks = [(role, index) for role in each["cliqueNames"] for index in range(sizes[role])]
        for replica in range(each.get("replicas", 1)):
            labels = {
                "app.kubernetes.io/component": "pcsg-podclique",
                "grove.io/podcliquescalinggroup": owner,
                "grove.io/podcliquescalinggroup-replica-index": str(replica),
            }
            if (scaled := replica - each.get("minAvailable", 1)) >= 0:
                labels |= {"grove.io/podgang": f"{owner}-{scaled}", "grove.io/base-podgang": base}
            for rank, (role, index) in enumerate(ranks):
                variables = {
                    "GROVE_PCSG_NAME": owner,
                    "GROVE_PCSG_INDEX": str(replica),
                    "GROVE_PCSG_POD_INDEX": str(rank),
                    "GROVE_PCSG_TEMPLATE_NUM_PODS": str(len(ranks)),
                }
                add(f"{owner}-{replica}-{role}", index, labels, variables)
    return pods


@pytest.mark.parametrize("sample", SAMPLES or [NO_SAMPLES], ids=lambda path: path and path.stem)
async def test_groves_samples_apply_unchanged_and_update(world, sample):
    manifest = yaml.safe_load(sample.read_text())
    manifest["metadata"].pop("namespace", None)  # each test has a namespace of its own
    expected = documented_pods(manifest, world.namespace)
    await world.start(nodes=2)

    for version in (manifest, with_image(manifest, "model:v2")):
        pods = by_hostname(await roll_out(world, version))

        assert pods.keys() == expected.keys()
        for hostname, (labels, variables) in expected.items():
            pod = pods[hostname]
            assert {key: label(pod, key) for key in labels} == labels
            assert label(pod, "grove.io/pod-template-hash")
            found = environment(pod)
            assert {key: found[key] for key in found if key.startswith("GROVE_")} == variables
    assert images(pods.values()) == {"model:v2"}


@pytest.mark.parametrize(("make", "kind"), [(standalone, "pclq"), (grouped, "pcsg")])
async def test_git_stays_the_truth_and_scale_is_not_undone(world, make, kind):
    async def until_units(count):
        await world.until(lambda: world.get(kind, "llm-0-main")["status"]["replicas"] == count)
        await until_ready(world)

    await world.start(nodes=6, gpus=8)
    await roll_out(world, make(replicas=2))
    await world.scale(kind, "llm-0-main", 4)
    await until_units(4)

    await roll_out(world, make("model:v2", replicas=2))
    assert world.get(kind, "llm-0-main")["spec"]["replicas"] == 4
    await world.apply(make("model:v2", replicas=3))
    await until_units(3)
    await world.scale(kind, "llm-0-main", 0)
    await world.until(lambda: not pods_of(world))
    await until_units(0)


async def test_an_omitted_min_available_is_resolved_once(world):
    await world.start(nodes=5, gpus=8)
    await roll_out(world, standalone(replicas=2))
    await world.controller.restart()

    await roll_out(world, standalone(replicas=5))

    assert world.get("pclq", "llm-0-main")["spec"]["minAvailable"] == 2


async def test_autoscaled_components_get_hpas_that_own_their_counts(world):
    def scaled(replicas, most):
        scaling = {"maxReplicas": most, "metrics": CPU_TARGET}
        front = clique(
            "fe",
            replicas=replicas,
            minAvailable=1,
            **({"autoScalingConfig": scaling} if most else {}),
        )
        return pcs("llm", [front, clique("w")], [group("g", ["w"], scaleConfig={"maxReplicas": 4})])

    await world.start(nodes=1)
    await roll_out(world, scaled(2, 5))
    hpa = await world.until(lambda: world.get("hpa", "llm-0-fe")["spec"])
    assert (hpa["minReplicas"], hpa["maxReplicas"], hpa["metrics"]) == (2, 5, CPU_TARGET)
    assert world.get("hpa", "llm-0-g")["spec"]["scaleTargetRef"]["kind"] == "PodCliqueScalingGroup"

    await roll_out(world, scaled(1, 7))

    await world.until(lambda: world.get("hpa", "llm-0-fe")["spec"]["maxReplicas"] == 7)
    assert world.get("pclq", "llm-0-fe")["spec"]["replicas"] == 2
    await roll_out(world, scaled(1, None))
    await world.until(lambda: not world.get("hpa", "llm-0-fe"))


async def test_scaling_and_deleting_a_set_leaves_nothing_behind(world):
    kinds = ("pod", "pclq", "pcsg", "podgang", "service")
    await world.start(nodes=2)
    await roll_out(world, mixed())
    await world.quiet()
    one_replica = {kind: uids(world.list(kind)) for kind in kinds}

    await world.scale("pcs", "a", 3)
    await world.until(lambda: status(world, "a")["availableReplicas"] == 3)
    await world.scale("pcs", "a", 1)

    await world.until(lambda: {kind: uids(world.list(kind)) for kind in kinds} == one_replica)
    await world.delete("pcs", "a")
    await world.until(lambda: not any(world.list(kind) for kind in (*kinds, "controllerrevision")))


async def test_children_deleted_by_hand_come_back(world):
    await world.start(nodes=2)
    await roll_out(world, mixed())
    await world.quiet()
    revision = name(world.list("controllerrevision")[0])
    doomed = [
        ("service", "a-0"),
        ("podgang", "a-0"),
        ("controllerrevision", revision),
        ("pclq", "a-0-fe"),
        ("pcsg", "a-0-g"),
    ]

    for kind, named in doomed:
        gone = uids([world.get(kind, named)])
        await world.delete(kind, named)
        await world.until(lambda: uids([world.get(kind, named)]) != gone)

    await world.until(lambda: len(pods_of(world, "a")) == 11 and is_ready(world.get("pcs", "a")))


async def test_pods_are_placed_together_and_start_in_order(world):
    cliques = [
        clique("db", "db:v1"),
        clique("l", startsAfter=["db"]),
        clique("w", startsAfter=["l"]),
    ]
    await world.start(nodes=1)
    database = world.nodes.hold(running("db:v1"))

    await world.apply(
        pcs(
            "llm",
            cliques,
            [group("g", ["l", "w"], replicas=2)],
            cliqueStartupType="CliqueStartupTypeExplicit",
        )
    )

    def started():
        return {pod["spec"]["hostname"] for pod in pods_of(world) if is_ready(pod)}

    # A scaled gang's pods wait only on parents in their own replica.
    await world.until(lambda: started() == {"llm-0-g-1-l-0", "llm-0-g-1-w-0"})
    await world.quiet()
    assert len(bound(pods_of(world))) == 5
    waiting = by_hostname(pods_of(world))["llm-0-g-0-l-0"]
    assert annotation(waiting, "tidegate.io/may-start") is None
    assert world.get("pclq", "llm-0-g-0-w")["spec"]["startsAfter"] == ["llm-0-g-0-l"]
    database.release()
    await until_ready(world)


async def test_a_lasting_breach_recreates_the_set_replica_with_its_live_counts(world):
    await world.start(nodes=2)
    await roll_out(world, mixed(terminationDelay="1s"))
    await world.scale("pcsg", "a-0-g", 4)
    await world.until(lambda: len(pods_of(world, "a")) == 14)
    await until_ready(world, "a")
    before = pods_of(world, "a")

    world.nodes.override(by_hostname(before)["a-0-fe-0"], "crash")

    await world.until(lambda: not uids(before) & uids(pods_of(world, "a")))
    await world.until(lambda: len(pods_of(world, "a")) == 14 and is_ready(world.get("pcs", "a")))
    await world.until(lambda: "GangTerminated" in [each["reason"] for each in world.list("event")])


async def test_after_a_termination_scaled_gangs_wait_for_the_base_gang_again(world):
    cliques = [clique("front", gpus=8), clique("member")]
    groups = [group("g", ["member"], replicas=2, minAvailable=1)]
    await world.start(nodes=1)
    (only_gpu_node,) = await world.nodes.add(1, gpus=8)
    before = await roll_out(world, pcs("llm", cliques, groups, terminationDelay="1s"))
    await world.nodes.cordon(only_gpu_node)

    world.nodes.override(by_hostname(before)["llm-0-front-0"], "crash")

    await world.until(lambda: len(uids(pods_of(world)) - uids(before)) == 3)
    await world.until(lambda: stuck(world, "BaseGangNotPlaced"))
    await world.quiet()
    assert not bound(pods_of(world))
    await world.nodes.uncordon(only_gpu_node)
    await until_ready(world)


async def test_a_breach_in_one_group_replica_recreates_only_that(world):
    await world.start(nodes=2)
    before = by_hostname(await roll_out(world, mixed(terminationDelay="1s")))

    world.nodes.override(before["a-0-g-1-w-0"], "crash")

    replica = uids(pod for hostname, pod in before.items() if hostname.startswith("a-0-g-1-"))
    await world.until(lambda: not replica & uids(pods_of(world, "a")))
    await until_ready(world, "a")
    assert uids(before.values()) - replica <= uids(pods_of(world, "a"))


async def test_a_group_that_stays_broken_is_terminated_once(world):
    manifest = grouped(replicas=1)
    manifest["spec"]["template"]["terminationDelay"] = "1s"
    await world.start(nodes=1, gpus=8)
    before = await roll_out(world, manifest)
    await world.until(lambda: world.get("pcsg", "llm-0-main")["status"]["healthyEpoch"])
    await world.next_second()  # or what follows passes for the pods' first load

    world.nodes.hold(lambda pod: "worker" in name(pod))

    await world.until(lambda: is_true(world.get("pcsg", "llm-0-main"), "GangTerminationInProgress"))
    after = await world.until(
        lambda: len(uids(pods_of(world)) - uids(before)) == 2 and pods_of(world)
    )
    await world.holds(lambda: uids(pods_of(world)) == uids(after), 3.5)


async def test_termination_is_suspended_only_while_an_update_progresses(world):
    def delayed(image):
        return pcs("llm", [clique("main", image, replicas=2)], terminationDelay="1s")

    await world.start(nodes=1)
    await roll_out(world, delayed("model:v1"))
    await world.next_second()  # or what follows passes for the pods' first load
    await world.apply(delayed("model:v2-never-ready"))
    await world.until(lambda: stuck(world, "NotReady"))
    await world.until(
        lambda: (
            condition(world.get("pclq", "llm-0-main"), "MinAvailableBreached")["status"]
            == "Unknown"
        )
    )
    during = pods_of(world)
    await world.holds(lambda: uids(pods_of(world)) == uids(during), 3)

    await world.annotate("pcs", "llm", {"tidegate.io/paused": "true"})

    await world.until(lambda: not uids(during) & uids(pods_of(world)))


@pytest.mark.parametrize("make", [standalone, grouped])
async def test_on_delete_updates_only_the_unit_whose_pod_is_deleted(world, make):
    def manual(image):
        manifest = make(image, update=None)
        manifest["spec"]["updateStrategy"] = {"type": "OnDelete"}
        return manifest

    await world.start(nodes=3, gpus=8)
    before = await roll_out(world, manual("model:v1"))
    assert uids(await roll_out(world, manual("model:v2"))) == uids(before)
    assert status(world)["updateProgress"]["updateEndedAt"]
    unit = len(before) // 3

    await world.delete("pod", name(before[0]))

    await world.until(
        lambda: (
            [images([pod]) for pod in pods_of(world)]
            == [{"model:v2"}] * unit + [{"model:v1"}] * 2 * unit
        )
    )
    assert uids(before[unit:]) <= uids(pods_of(world))


async def test_names_at_the_limit_work_when_the_surge_index_adds_a_digit(world):
    def longest(image):
        cliques = [clique("c" * 15, image)]
        return pcs("s" * 15, cliques, [group("g" * 15, ["c" * 15], replicas=10, update=SURGE_ONE)])

    await world.start(nodes=1)
    await roll_out(world, longest("model:v1"))

    await roll_out(world, longest("model:v2"))

    assert ("ready", 10) in world.promises.steps(f"{'s' * 15}-0-{'g' * 15}")


async def test_a_set_whose_children_another_operator_manages_is_left_alone(world):
    await world.start(nodes=3, gpus=8)
    before = await roll_out(world, standalone())
    await world.controller.stop()
    await world.patch(
        "pclq",
        "llm-0-main",
        {"metadata": {"labels": {"app.kubernetes.io/managed-by": "grove-operator"}}},
    )
    await world.apply(standalone("model:v2"))

    await world.controller.start()

    assert "grove-operator" in (await world.until(lambda: stalled(world)))["message"]
    await world.quiet()
    assert uids(pods_of(world)) == uids(before)
