"""A gang's groups scale in place."""

import msgspec
import pytest
from msgspec.structs import replace

from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import RevisionStatus, ServiceStatus
from controller.planning.serving.revisions import intent_of, revision_name, slot_revisions
from tests.cli.support import Cli
from tests.harness.objects import label, ready_pods, uids
from tests.harness.serving import kfservice, serve
from tests.sets.manifests import clique, group


def split(image="m:v1", decode=2, **fields):
    cliques = [clique("front", image), clique("p", image, gpus=1), clique("d", image, gpus=1)]
    groups = [group("prefill", ["p"]), group("decode", ["d"], replicas=decode, **fields)]
    template = {"cliques": cliques, "podCliqueScalingGroups": groups}
    gang = {"template": template, "serve": {"clique": "front", "port": 8080}}
    return {"minReplicas": 1, "maxReplicas": 1, "gang": gang}


def parsed(*slots):
    return msgspec.convert(kfservice(*slots), KFService)


def revisions_along(*specs):
    """Each spec's revisions as letters, in the order in which they first appear."""
    status, letters, seen = ServiceStatus(), {}, []
    for slots in specs:
        service = replace(parsed(*slots), status=status)
        intent = intent_of(service)
        counts = {each.revision: each for each in (*status.group_counts, *intent.group_counts)}
        records = tuple(map(RevisionStatus, counts))
        status = ServiceStatus(accepted=intent, group_counts=(*counts.values(),), revisions=records)
        assert intent_of(replace(service, status=status)) == intent
        names = [each.revision for each in (intent.default, intent.canary) if each]
        seen.append("".join(letters.setdefault(x, "ABCDE"[len(letters)]) for x in names))
    return " ".join(seen)


TWO, THREE, FOUR = (split(decode=count) for count in (2, 3, 4))
NEW, NEW_THREE = split("m:v2"), split("m:v2", 3)


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        ([[TWO], [THREE], [TWO], [FOUR]], "A A A A"),
        ([[TWO], [split(minAvailable=2)]], "A B"),
        ([[TWO], [THREE], [NEW], [FOUR]], "A A B A"),
        ([[TWO, NEW], [THREE, NEW], [THREE, NEW_THREE], [NEW]], "AB AB AB B"),
        ([[TWO], [TWO, THREE], [FOUR, THREE], [FOUR, TWO], [TWO]], "A AB AB AB B"),
        ([[TWO], [THREE], [THREE, TWO], [TWO, THREE]], "A A AB AB"),
        ([[TWO, TWO], [THREE, THREE], [FOUR, THREE]], "AA AA AB"),
        ([[TWO, NEW], [NEW_THREE, NEW]], "AB CB"),
        ([[TWO, THREE], [TWO], [THREE]], "AB A A"),
    ],
)
def test_which_revision_a_slot_gets(specs, expected):
    assert revisions_along(*specs) == expected


def test_a_revision_that_status_does_not_list_is_known_by_its_set():
    """As after an upgrade, also if the count was edited while no controller ran."""
    old = parsed(TWO)
    sets = {"model-ccx4sp6z": old.spec.default.gang.template}
    assert revision_name(old.metadata, old.spec.default) == "model-ccx4sp6z"
    for spec in (TWO, THREE):
        assert slot_revisions(parsed(spec), sets)["default"].revision == "model-ccx4sp6z"


def decoders(service, image="m:v1"):
    ready = ready_pods(service.pods(image))
    return sum(label(pod, "grove.io/podclique").endswith("-d") for pod in ready)


def in_place(plan):
    return {each["path"]: (each["before"], each["after"]) for each in plan["otherChanges"]}


async def test_a_group_scales_in_place_and_says_when_it_has_no_room(world):
    service, cli = await serve(world, TWO, nodes=1, gpus=4), Cli(world)
    [name], first = service.sets(), uids(service.pods())

    plan = await cli.plan(kfservice(THREE))
    assert (plan["action"], plan["toRevision"], plan["fit"]["fits"]) == ("adjust", name, True)
    assert in_place(plan) == {"default.decode.replicas": (2, 3)}
    assert plan["steps"] == [[f"scale decode from 2 to 3 in 1 replica of {name}"]]
    assert plan["peakExtraAccelerators"] == {"nvidia.com/gpu": 1}
    assert "decode 3 in replica 0" in (await cli.plan(kfservice(FOUR), code=4))["fit"]["shortfall"]

    async with service.load():
        await service.apply(FOUR)
        said = f"decode of {name} has 3 of 4 replicas ready"
        await world.until(lambda: said in service.condition("Ready")["message"])
        assert "nvidia.com/gpu" in await service.until("Ready", "False", "Unschedulable")
        shown = await cli("status", "model", code=3)
        assert f"prefill 1/1, decode 3/4 ready in {name}" in shown
        assert f"Stuck group decode of {name}" in shown

        await service.apply(split(decode=3, scaleConfig={"maxReplicas": 2}))
        assert "scaleConfig.maxReplicas" in await service.until("Stalled", "True", "InvalidSpec")
        await world.controller.restart()
        await service.apply(split(decode=1))
        await service.settled()
    assert (service.sets(), decoders(service), uids(service.pods()) < first) == ({name}, 1, True)
    assert (await cli.plan(kfservice(split(decode=1))))["action"] == "none"
    assert [each["revision"] for each in (await cli.json("history", "model"))["items"]] == [name]
    scaled = f"decode of {name} goes from 2 to 4 replicas"
    assert scaled in [each["message"] for each in world.list("event")]


async def test_counts_during_a_canary_after_an_abort_and_on_an_undo(world):
    service, cli = await serve(world, TWO, NEW, 20, nodes=2, gpus=8), Cli(world)
    old, new = (service.status[slot]["name"] for slot in ("default", "canary"))
    first = uids(service.pods())

    plan = await cli.plan(kfservice(TWO, NEW_THREE, 20))
    assert in_place(plan) == {"canary.decode.replicas": (2, 3)}
    await service.apply(TWO, NEW_THREE, 20)
    await service.settled()
    assert (decoders(service), decoders(service, "m:v2"), service.traffic) == (2, 3, (80, 20))
    assert first < uids(service.pods())

    await service.apply(NEW_THREE)
    await service.settled()
    await cli("abort", "model")
    await service.until("Stalled", "True", "AbortRequested")
    await world.until(lambda: (decoders(service), service.pods("m:v2")) == (2, []))

    serving, edited = uids(service.pods()), split("m:v2", 4)
    plan = await cli.plan(kfservice(edited))
    assert in_place(plan) == {f"{old}.decode.replicas": (2, 4), "default.decode.replicas": (3, 4)}
    assert plan["action"] == "adjust" and f"{new} stays aborted" in plan["notes"][0]
    assert plan["steps"] == [[f"scale decode from 2 to 4 in 1 replica of {old}"]]
    await service.apply(edited)
    await world.until(lambda: decoders(service) == 4)
    assert serving < uids(service.pods()) and service.status["abortedRevision"] == new

    await cli("retry", "model")
    await service.settled()
    await service.apply(split("m:v2", 1))
    await service.settled()
    history = (await cli.json("history", "model"))["items"]
    assert [each["revision"] for each in history] == [old, new]
    assert all(each["path"].endswith(".image") for each in history[1]["changes"])
    assert f"back to {old}." in await cli("undo", "model")
    await service.settled()
    assert (service.status["default"]["name"], decoders(service)) == (old, 1)


async def test_a_canary_that_differs_only_in_a_count_is_promoted_with_its_pods(world):
    service, cli = await serve(world, TWO, nodes=1, gpus=8), Cli(world)
    first = uids(service.pods())
    assert (await cli.plan(kfservice(TWO, THREE, 50)))["action"] == "update"
    await service.apply(TWO, THREE, 50)
    await service.settled()
    canary = uids(service.pods()) - first

    await cli("promote", "model")
    await service.settled()
    assert (uids(service.pods()), decoders(service)) == (canary, 3)
    [change] = (await cli.json("history", "model"))["items"][1]["changes"]
    assert (change["before"], change["after"]) == (2, 3)

    assert f"runs as {service.status['default']['name']}" in await cli("undo", "model")
    await service.settled()
    assert decoders(service) == 2 and uids(service.pods()) < canary
