"""What is refused at apply, what is reported as InvalidSpec, and that neither harms what runs."""

import re

import pytest
import yaml

from controller.kube.errors import Invalid
from tests.harness.objects import images, is_ready, ready_pods, uids
from tests.harness.serving import SHORT_WINDOW, Served, custom, framework, gang, kfservice, serve

V1 = "model:v1"
GOOD = custom(V1)
CATALOG = {"namespace": "tidegate-system"}


def changed(model, change):
    change(model["gang"])
    return model


REFUSED = [
    (kfservice({"minReplicas": 1}), "exactly one of"),
    (kfservice(GOOD | framework("xgboost", "/m")), "exactly one of"),
    (kfservice(custom(V1, (3, 2))), "minReplicas must not exceed maxReplicas"),
    (kfservice(custom(V1, (-1, 2))), "spec.default.minReplicas"),
    (kfservice(custom(V1, 2_000_000_000)), "spec.default.m"),
    (kfservice(GOOD, GOOD, 101), "spec.canaryTrafficPercent"),
    (kfservice(GOOD, None, 10), "must be 0 when there is no canary"),
    (kfservice(GOOD | {"explain": {"alibi": {}}}), "spec.default.explain"),
    (kfservice(framework("sklearn", "")), "spec.default.sklearn.modelUri"),
    (kfservice(gang(V1, (0, 0))), "a gang needs minReplicas"),
    (kfservice(changed(gang(V1), lambda g: g["serve"].update(clique="x"))), "serve.clique"),
    (kfservice(GOOD, rollout={"maxSurge": 0, "maxUnavailable": 0}), "both 0"),
    (kfservice(GOOD, rollout={"readyTimeout": "soon"}), "spec.rollout.readyTimeout"),
    *((kfservice(GOOD, name=name), "DNS-1035") for name in ("canary", "a-canary", "1a", "a.b")),
    (kfservice(GOOD, name="a" * 57), "DNS-1035"),
]


def cycle(spec):
    spec["template"]["cliqueStartupType"] = "CliqueStartupTypeExplicit"
    leader, worker = (clique["spec"] for clique in spec["template"]["cliques"])
    leader["startsAfter"], worker["startsAfter"] = ["worker"], ["leader"]


def misspelt(spec):
    spec["template"]["cliques"][1]["spec"]["podSpec"]["nodeSelecter"] = {}


def long_names(spec):
    spec["template"]["podCliqueScalingGroups"][0]["name"] = "g" * 36


CONTAINER = "spec.canary.custom.container"
# One fault that validation finds by itself (test_validation.py has more), and those that need a
# dry run, the catalog or the set's own validation.
INVALID = [
    (custom(V1, imagePolicy="Always"), f"{CONTAINER}.imagePolicy: unknown field"),
    (custom(V1, ports=[{"containerPort": 70000}]), f"{CONTAINER}.ports[0].containerPort"),
    (custom(V1, volumeMounts=[{"name": "x", "mountPath": "/x"}]), f"{CONTAINER}.volumeMounts[0]"),
    (custom(V1, command="serve"), CONTAINER),
    (GOOD | {"tolerations": [{"operator": "Maybe"}]}, "spec.canary.tolerations[0]"),
    (GOOD | {"volumes": [{"name": "shm", "emptyDirr": {}}]}, "spec.canary.volumes[0].emptyDirr"),
    (GOOD | {"affinity": {"nodeAfinity": {}}}, "spec.canary.affinity.nodeAfinity"),
    (GOOD | {"pod": {"volumes": []}}, "spec.canary.pod.volumes: goes beside pod"),
    (GOOD | {"pod": {"initContainers": [{"name": "x"}]}}, "spec.canary.pod.initContainers[0]"),
    (framework("xgboost", "/m", overrides={"arg": []}), "spec.canary.xgboost.overrides.arg"),
    (framework("xgboost", "ftp://host/m"), "spec.canary.xgboost.modelUri"),
    (framework("xgboost", "/m", runtimeVersion="9"), "spec.canary.xgboost.runtimeVersion"),
    (framework("sklearn", "/m", resources={"limit": {}}), "spec.canary.sklearn.resources.limit"),
    (changed(gang(V1), cycle), "spec.startsAfter: these cliques form a cycle"),
    (changed(gang(V1), misspelt), "spec.canary.gang.template.cliques[1].spec.podSpec.nodeSelecter"),
    (changed(gang(V1), long_names), "spec.canary.gang.template.cliques[0].name"),
]


async def test_the_crd_refuses_what_it_can(world):
    for manifest, said in REFUSED:
        with pytest.raises(Invalid, match=re.escape(said)):
            await world.apply(manifest)


async def test_an_invalid_spec_names_its_field_and_what_runs_keeps_running(world):
    service = await serve(world, GOOD)
    pods = uids(service.pods())
    async with service.load():
        for model, path in INVALID:
            await service.apply(GOOD, model, 50)
            assert path in await service.until("Stalled", "True", "InvalidSpec")
            assert service.condition("Ready")["reason"] == "InvalidSpec"
            assert service.condition("Available")["status"] == "True"
        await service.apply(GOOD)
        await service.settled()
        key = "autoscaling.knative.dev/target"  # an annotation doesn't change the generation
        await service.apply(GOOD, annotations={key: "0"})
        await world.until(lambda: key in service.condition("Stalled")["message"])
    assert uids(service.pods()) == pods


async def test_the_last_valid_spec_is_repaired_and_autoscaled_across_a_restart(world):
    service = await serve(world, custom(V1, (1, 3)), annotations=SHORT_WINDOW)
    await service.apply(custom("model:v2", (1, 1), typo=1), annotations=SHORT_WINDOW)
    await service.until("Stalled", "True", "InvalidSpec")
    await world.controller.restart()
    await world.delete("pod", service.pods()[0]["metadata"]["name"])
    await world.until(lambda: ready_pods(service.pods()))
    async with service.load("/?delay=0.5", clients=4, pause=0):
        await world.until(lambda: len(ready_pods(service.pods())) == 3)
    assert images(service.pods()) == {V1}


async def test_a_service_that_was_never_valid_runs_nothing(world):
    await world.start()
    service = Served(world, "m" * 56)
    await service.apply(custom(V1, typo=1))
    await service.until("Ready", "False", "InvalidSpec")
    assert not world.list("pcs")
    await service.apply(GOOD)
    await service.settled()


async def test_someone_elses_service_is_reported_and_left_alone(world):
    await world.start()
    spec = {"type": "ExternalName", "externalName": "other.test"}
    await world.create(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "model"}, "spec": spec}
    )
    service = Served(world)
    await service.apply(GOOD)
    assert "Service model" in await service.until("Ready", "False", "ServiceConflict")
    assert world.get("service", "model")["spec"]["externalName"] == "other.test"
    await world.delete("service", "model")
    await service.settled()


async def test_a_catalog_edit_reaches_new_revisions_only(world):
    await world.start()
    service = Served(world)
    model = {"custom": {"container": {"image": V1}}, "minReplicas": 1}
    await service.apply(model)
    await service.settled()
    pods = uids(service.pods())

    async def set_defaults(text):
        await world.patch("configmap", "tidegate-runtimes", {"data": {"defaults": text}}, **CATALOG)

    await set_defaults("resources: [")
    await service.apply(model, custom("model:v2"))
    assert "tidegate-runtimes, key defaults" in await service.until("ResourcesProvisioned", "False")
    await set_defaults(yaml.safe_dump({"resources": {"cpu": "250m"}}))
    await world.until(lambda: is_ready(service.object))
    [canary] = service.pods("model:v2")
    assert canary["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "250m"}
    assert uids(service.pods(V1)) == pods


async def test_a_taken_service_name_is_reported_and_never_written_to(world):
    await world.start(nodes=1, routers=1)
    theirs = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "model"}}
    await world.apply(theirs | {"spec": {"ports": [{"port": 80}]}})

    await world.apply(kfservice(GOOD))

    def messages():
        return [
            each["message"]
            for each in world.get("kfservice", "model")["status"]["conditions"]
            if "message" in each
        ]

    await world.until(lambda: any("the Service model can't be made" in text for text in messages()))
    await world.quiet()
    assert not [
        each for each in world.writes() if (each.resource, each.name) == ("services", "model")
    ]
