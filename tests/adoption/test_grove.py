"""Taking over what Grove's operator made."""

import json
from functools import partial

import pytest

from tests.adoption.left_behind import (
    ADOPT,
    HASH,
    MANAGED_BY,
    find,
    grove_manifest,
    install,
    left_by_grove,
    needs_recordings,
    recorded,
)
from tests.adoption.support import DnsWatch, events, is_refused
from tests.faults.lanes import open_lanes, share_out
from tests.harness.objects import annotation, is_ready, label, name, uids
from tests.sets.manifests import serves_only, status, until_ready, with_image

CHILDREN = ("pclq", "pcsg", "podgang", "service", "hpa", "pod")


def children(world):
    return [each for kind in CHILDREN for each in world.list(kind)]


@pytest.mark.parametrize(
    "source", [left_by_grove, pytest.param(lambda: recorded("grove"), marks=needs_recordings)]
)
async def test_a_set_is_adopted_with_no_restart_and_then_lives_as_our_own(world, source):
    await world.nodes.add(4, gpus=8)
    objects = source()
    pods = await install(world, objects)
    before = children(world)
    await world.controller.start()
    await world.until(lambda: is_refused(world.get("pcs", "llm"), "ManagedByAnotherOperator"))
    await world.quiet()
    assert children(world) == before

    dns = DnsWatch(world)
    command = await world.tidegate("adopt")
    assert (command.returncode, command.stdout.splitlines()) == (
        0,
        [
            f"pcs/llm in {world.namespace} can be adopted, with {len(pods)} pods.",
            f"pcs/llm in {world.namespace} is adopted.",
        ],
    )
    await until_ready(world)
    await world.until(lambda: len(world.get("service", "llm-0")["spec"]["selector"]) == 4)
    await world.quiet()
    [added] = (each for each in children(world) if not uids([each]) <= uids(before))
    assert label(added, "app.kubernetes.io/component") == "pcs-revision-service"
    assert uids(children(world)) == uids([*before, added])
    assert not dns.gaps()
    assert {label(each, MANAGED_BY) for each in children(world)} == {"tidegate"}
    assert not any("finalizers" in x["metadata"] for x in world.list("pcs") + children(world))
    assert status(world)["rollout"]["phase"] == "Stable"
    assert status(world)["completedRevision"] == label(world.pods()[0], "tidegate.io/revision")
    assert events(world, "Adopted") == [f"took over {len(pods)} running pods"]

    await world.delete("pod", name(pods[0]))
    await world.until(lambda: len(world.pods()) == len(pods) and all(map(is_ready, world.pods())))
    assert uids(pods) - uids(world.pods()) == uids(pods[:1])

    spec = with_image(find(objects, "PodCliqueSet", "llm"), "model:v2")["spec"]
    await world.patch("pcs", "llm", {"spec": spec})
    await world.until(lambda: serves_only(world, "model:v2") and is_ready(world.get("pcs", "llm")))
    assert len(world.pods()) == len(pods)

    await world.delete("pcs", "llm")
    await world.until(lambda: not world.list("pcs") and not children(world))


async def test_nothing_is_touched_until_all_is_accounted_for(world):
    await world.nodes.add(4, gpus=8)
    objects = left_by_grove()
    find(objects, "Pod", "llm-0-front-1")["metadata"]["labels"][HASH] = "0"
    objects.remove(find(objects, "Pod", "llm-0-model-0-work-0"))
    pods = await install(world, objects)
    before = children(world)
    await world.annotate("pcs", "llm", ADOPT)
    await world.controller.start()
    message = await world.until(lambda: is_refused(world.get("pcs", "llm"), "AdoptionRefused"))
    assert message.startswith("pod llm-0-front-x1 is of an earlier revision")
    await world.quiet()
    assert children(world) == before

    # The gang is now short of two pods. They are repaired, and the rest keep running.
    await world.delete("pod", "llm-0-front-x1")
    await until_ready(world)
    assert len(world.pods()) == 7
    assert uids(pods) - uids(world.pods()) == uids(pods[1:2])

    # Without Grove's webhook, the manifest that it was made from is stored in other words.
    running, revision = uids(world.pods()), status(world)["currentGenerationHash"]
    await world.patch("pcs", "llm", {"spec": grove_manifest()["spec"]})
    await until_ready(world)
    await world.controller.restart()
    await world.quiet()
    assert (uids(world.pods()), status(world)["currentGenerationHash"]) == (running, revision)

    # The commands must name revisions as the controller does, with some cliques in the old words.
    edited = grove_manifest()
    planned = await world.tidegate("plan", "-f", "-", "-o", "json", stdin=json.dumps(edited))
    assert f'"toRevision": "{revision}"' in planned.stdout
    edited["spec"]["template"]["cliques"][0]["spec"]["podSpec"]["containers"][0]["image"] += (
        "-never-ready"
    )
    await world.patch("pcs", "llm", {"spec": edited["spec"]})
    await world.until(lambda: status(world)["rollout"]["phase"] == "Progressing")
    assert (await world.tidegate("abort", "llm")).returncode == 0
    await world.until(lambda: status(world)["rollout"]["phase"] == "Aborted")


async def test_a_set_that_cannot_be_adopted_can_still_be_deleted(world):
    await world.nodes.add(2, gpus=8)
    await install(world, left_by_grove())
    await world.controller.start()
    await world.delete("pcs", "llm")
    await world.quiet()
    assert len(world.pods()) == 7
    await world.annotate("pcs", "llm", ADOPT)
    await world.until(lambda: not world.list("pcs") and not children(world))


async def test_a_crash_in_any_step_restarts_no_pod(world, tmp_path):
    async def crash_after(count, lane):
        pods = await install(world, left_by_grove(), lane.namespace)
        await lane.start()
        await lane.until(lambda: is_refused(lane.get("pcs", "llm"), "ManagedByAnotherOperator"))
        lane.proxy.cut_after(count)
        asked = {"metadata": {"annotations": ADOPT}}
        await world.patch("pcs", "llm", asked, namespace=lane.namespace)
        await lane.until(lane.proxy.severed.is_set)
        await lane.kill()
        await lane.start()
        await lane.until(lambda: is_ready(lane.get("pcs", "llm")))
        await lane.quiet()
        assert uids(lane.list("pod")) == uids(pods)
        assert len({annotation(each, "tidegate.io/epoch") for each in lane.list("pod")}) == 1

    await world.nodes.add(8, gpus=8)
    # Amid the pods, after them, amid the Services and the children, and around the last write.
    points = (5, 9, 10, 15, 19, 20)
    async with open_lanes(world, tmp_path, 3) as lanes:
        await share_out(lanes, ((f"write {k}", partial(crash_after, k)) for k in points))
