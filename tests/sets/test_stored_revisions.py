"""A ControllerRevision's `data` may not change by one byte, and a patch encodes it again."""

import random

import msgspec
import pytest

from controller.api.core.stable_json import stable_json
from controller.api.grove.revision import RevisionData
from controller.api.kfservice.history import StoredModel
from tests.cli.support import Cli
from tests.harness.objects import images, label, name, uids
from tests.harness.serving import custom, serve
from tests.sets.manifests import clique, pcs, pods_of, roll_out, serves_only

KIND = "controllerrevision"
AWKWARD = {
    "command": ["sh", "-c", "a && b 2>&1 <in"],
    "args": ['caf\u00e9\u2028\u2029\U0001f600 "\\u0026\\ \b\f\n\t\x01'],
    "resources": {"requests": {"cpu": 0.5, "memory": 1e-7}, "limits": {"memory": 1e21}},
}


def awkward_set(image):
    """Its cliques, and the fields of each, are not in alphabetical order."""
    pod = {"containers": [{"name": "main", "image": image, **AWKWARD}]}
    notes = {"labels": {"tier": "gpu"}, "annotations": {"note": "<&>"}}
    return pcs("llm", [clique("prefill", pod=pod) | notes, clique("decode", pod=pod)])


def numbers(world):
    return {name(each): each["revision"] for each in world.list(KIND)}


async def patch_in_every_way(world, revision):
    await world.patch(KIND, revision, {"metadata": {"labels": {"a": "b"}}})
    await world.patch(KIND, revision, {"metadata": {"labels": {"c": "d"}}}, type="strategic")
    add = {"op": "add", "path": "/metadata/labels/e", "value": "f"}
    await world.patch(KIND, revision, [add], type="json")
    metadata = {"name": revision, "labels": {"g": "h"}}
    await world.apply({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata})


async def store_as_format_1(world):
    """Format 1 wrote `data` as msgspec encodes it: in field order, and with no optional escape."""
    await world.controller.stop()
    for each in world.list(KIND):
        model = StoredModel if "model" in each["data"] else RevisionData
        kept = {key: each["metadata"][key] for key in ("name", "labels", "ownerReferences")}
        await world.delete(KIND, name(each))
        await world.create(each | {"metadata": kept, "data": msgspec.convert(each["data"], model)})
    await world.controller.start()


@pytest.mark.parametrize("format_1", [False, True])
async def test_a_set_returns_to_a_revision_whatever_its_characters(world, format_1):
    await world.start()
    await roll_out(world, awkward_set("model:v1"))
    [first] = numbers(world)
    await roll_out(world, awkward_set("model:v2"))
    [second] = numbers(world).keys() - {first}
    if format_1:
        await store_as_format_1(world)
    stored = set(uids(world.list(KIND)))

    await roll_out(world, awkward_set("model:v1"), timeout=20)
    assert serves_only(world, "model:v1")
    await world.until(lambda: numbers(world) == {second: 2, first: 3})

    assert "model:v2 -> model:v1" in await Cli(world)("history", "llm")
    await Cli(world)("undo", "llm")
    await world.until(lambda: serves_only(world, "model:v2"))
    await world.until(lambda: numbers(world) == {first: 3, second: 4})
    assert set(uids(world.list(KIND))) == stored
    assert pods_of(world)[0]["spec"]["containers"][0]["args"] == AWKWARD["args"]


@pytest.mark.parametrize("format_1", [False, True])
async def test_a_service_returns_to_a_model_whatever_its_characters(world, format_1):
    service = await serve(world, custom("model:v1", **AWKWARD))
    first = service.status["default"]["name"]
    await service.apply(custom("model:v2", **AWKWARD))
    await service.settled()
    if format_1:
        await store_as_format_1(world)

    assert f"back to {first}" in await Cli(world)("undo", "model")
    await world.until(lambda: numbers(world)[f"{first}-model"] == 3, timeout=10)
    await service.settled()
    assert images(service.pods()) == {"model:v1"}
    assert "model:v2 -> model:v1" in await Cli(world)("history", "model")


async def test_anyone_can_patch_or_orphan_what_is_stored(world):
    await serve(world, custom("model:v1", **AWKWARD))
    await roll_out(world, awkward_set("model:v1"))
    assert len(numbers(world)) == 3  # the service's, its set's and the other set's
    for revision in numbers(world):
        await patch_in_every_way(world, revision)
        await world.kubectl("label", KIND, revision, "team=a")
        await world.kubectl("annotate", KIND, revision, "note=<&>")
    assert [label(each, "team") for each in world.list(KIND)] == ["a"] * 3

    await world.kubectl("delete", "pcs/llm", "kfservice/model", "--cascade=orphan", "--wait=false")
    await world.until(lambda: not world.get("pcs", "llm") and not world.get("kfservice", "model"))
    await world.until(
        lambda: sum("ownerReferences" not in each["metadata"] for each in world.list(KIND)) == 2
    )


async def test_any_json_survives_every_patch(world):
    seeded = random.Random(11)
    characters = [*map(chr, range(0x100)), *"\u2028\u2029\ufeff\ufffd\uffff\U0001f600"]
    floats = [seeded.uniform(-10, 10) * 10.0**power for power in range(-30, 30)]
    floats += [1.0, 1e-6, 1e-7, 1e16, 1e20, 1e21, 5e-324, 1.7e308, -0.0, 2.0**62, 2.0**63]
    whole = [0, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 10**20 + 1, 10**30]
    seeded.shuffle(characters)
    data = {each: each for each in characters}
    data |= {"numbers": floats + whole, "empty": [{}, [], "", None, {"null": None}, True]}
    head = {"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": "any"}}
    await world.create(head | {"revision": 1, "data": stable_json(data)})

    await patch_in_every_way(world, "any")

    stored = (await world.read(KIND, "any"))["data"]
    assert [float(each) for each in stored.pop("numbers")] == [*map(float, data.pop("numbers"))]
    assert stored == data
