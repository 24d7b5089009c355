"""A bad spec is refused at apply or gets InvalidSpec, and what runs keeps running."""

import contextlib
import copy

import pytest

from controller.kube.errors import Invalid
from controller.local.addresses import free_port
from controller.local.control_plane import KubectlFailed
from tests.harness.objects import images, is_ready, is_true, name, uids
from tests.sets.manifests import clique, group, pcs, pods_of, roll_out, stalled, status, until_ready

CLIQUE = "spec.template.cliques[0]"
GROUP = "spec.template.podCliqueScalingGroups[0]"
POD = f"{CLIQUE}.spec.podSpec"


def valid():
    cliques = [clique("front", replicas=2), clique("worker")]
    return pcs(
        "llm", cliques, [group("g", ["worker"])], cliqueStartupType="CliqueStartupTypeExplicit"
    )


def edited(path, value, manifest=None):
    manifest = copy.deepcopy(manifest or valid())
    *parents, last = path.replace("[", ".").replace("]", "").split(".")
    node = manifest
    for key in parents:
        node = node[int(key)] if key.isdigit() else node.setdefault(key, {})
    node[last] = value
    return manifest


REFUSED_AT_APPLY = [
    (f"{CLIQUE}.rollingUpdate", {"maxSurge": 0, "maxUnavailable": "0%"}, "set one to 1"),
    (f"{CLIQUE}.rollingUpdate", {"maxUnavailable": 0}, "set one to 1"),
    (f"{CLIQUE}.rollingUpdate", {"maxSurge": -1}, "rollingUpdate.maxSurge"),
    (f"{CLIQUE}.rollingUpdate", {"maxSurge": "half"}, "rollingUpdate.maxSurge"),
    (f"{CLIQUE}.rollingUpdate", {"readyTimeout": "5 min"}, "rollingUpdate.readyTimeout"),
    (f"{CLIQUE}.rollingUpdate", {"scheduleTimeout": "0s"}, "longer than zero"),
    (f"{CLIQUE}.rollingUpdate", {"onReadyTimeout": "Panic"}, "rollingUpdate.onReadyTimeout"),
    ("spec.updateStrategy", {"maxConcurrentReplicas": 0}, "maxConcurrentReplicas"),
    ("spec.updateStrategy", {"maxConcurrentReplicas": 2, "type": "OnDelete"}, "not allowed above"),
    (f"{CLIQUE}.spec.minAvailable", 3, "minAvailable must not exceed replicas"),
    (f"{CLIQUE}.spec.replicas", 2_000_000_000, "spec.replicas"),
    (f"{CLIQUE}.spec.roleName", "other", "cannot be changed"),
    (f"{CLIQUE}.name", "renamed", "cannot be added, removed or renamed"),
    (f"{CLIQUE}.topologyConstraint", {"pack": {"required": "Rack"}}, "topologyConstraint"),
    (f"{GROUP}.resourceSharing", [{"name": "x"}], "resourceSharing"),
    (f"{GROUP}.cliqueNames", ["nobody"], "cliqueNames"),
    (f"{POD}.schedulerName", "volcano", "schedulerName cannot be changed"),
    ("spec.template.resourceClaimTemplates", [{"name": "x"}], "templateSpec"),
    ("metadata.name", "s" * 39, "45 characters"),
    ("metadata.name", "with.dots", "no dots"),
]
# Mostly what only a dry run finds. The pure rules are in planning/test_validation.py.
INVALID_SPEC = [
    (f"{POD}.containers[0].imagee", "x", f"{POD}.containers[0].imagee: unknown field"),
    (f"{POD}.containers[0].name", "Not A Name", f"{POD}.containers[0].name: Invalid value"),
    (f"{POD}.containers[0].ports", "8080", POD),
    (f"{CLIQUE}.labels", {"not a key": "x"}, f"{CLIQUE}.labels"),
    (f"{CLIQUE}.annotations", {"grove.io/mnnvl-group": "a"}, "grove.io/mnnvl-group"),
    (
        f"{GROUP}.scaleConfig",
        {"maxReplicas": 2, "metrics": [{"type": "Vibes"}]},
        f"{GROUP}.scaleConfig.metrics[0]",
    ),
    ("spec.replicas", 10_000, "the limit is 20000"),
]


async def test_what_the_schema_can_see_is_refused_at_apply(world):
    await world.apply(valid())

    for path, value, says in REFUSED_AT_APPLY:
        with pytest.raises(Invalid) as refusal:
            await world.apply(edited(path, value))
        assert says in str(refusal.value), (path, value)


async def test_the_rest_gets_invalid_spec_and_running_pods_stay(world):
    await world.start(nodes=1)
    before = await roll_out(world, valid())

    for path, value, says in INVALID_SPEC:
        await world.apply(edited(path, value))
        verdict = await world.until(lambda: stalled(world))
        assert verdict["reason"] == "InvalidSpec"
        assert says in verdict["message"]
        assert not is_true(world.get("pcs", "llm"), "Ready")
        assert is_true(world.get("pcs", "llm"), "Available")

    assert uids(await roll_out(world, valid())) == uids(before)


async def test_repairs_use_the_last_valid_spec_also_after_a_restart(world):
    await world.start(nodes=1)
    before = await roll_out(world, valid())
    await world.apply(
        edited(f"{POD}.containers[0].image", "model:v2", edited(f"{POD}.hostNetwrk", True))
    )
    await world.until(lambda: stalled(world))
    await world.controller.restart()

    await world.delete("pod", name(before[0]))

    await world.until(lambda: uids(pods_of(world)) - uids(before))
    assert images(pods_of(world)) == {"model:v1"}


async def test_a_set_that_was_never_valid_makes_nothing_until_it_is_fixed(world):
    await world.start(nodes=1)
    cycle = edited(
        "spec.template.cliques[1].spec.startsAfter",
        ["front"],
        edited(f"{CLIQUE}.spec.startsAfter", ["worker"]),
    )
    await world.apply(cycle)

    assert "cycle" in (await world.until(lambda: stalled(world)))["message"]
    assert not world.list("pclq")
    await world.apply(valid())
    await until_ready(world)


async def test_an_edit_that_cannot_be_checked_waits_while_repairs_go_on(world):
    """A webhook that is down, and that only pods of the edited template are sent to."""
    await world.start(nodes=1)
    before = await roll_out(world, valid())
    hook = {
        "name": "down.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"},
        "rules": [
            {
                "operations": ["CREATE"],
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods"],
            }
        ],
        "objectSelector": {"matchLabels": {"checked": "true"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
    }
    await world.apply(kind | {"metadata": {"name": world.namespace}, "webhooks": [hook]})

    async def is_down():
        with contextlib.suppress(KubectlFailed):
            return not await world.kubectl(
                "run", "probe", "--image=x", "-lchecked=true", "--dry-run=server"
            )
        return True

    await world.until(is_down)
    await world.apply(edited(f"{CLIQUE}.labels", {"checked": "true"}))

    await world.until(lambda: "down.example.com" in status(world)["lastErrors"][0]["description"])
    assert not is_ready(world.get("pcs", "llm"))
    await world.delete("pod", name(before[0]))
    await world.until(lambda: len(uids(pods_of(world)) - uids(before)) == 1)
    await world.delete("validatingwebhookconfiguration", world.namespace)
    await until_ready(world)
    assert len(world.pods({"checked": "true"})) == 2
