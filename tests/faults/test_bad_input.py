"""Whatever is written, it is refused with a cause or reconciled, and harms nothing else."""

import asyncio
import re
from collections import Counter

import pytest

from controller.api.limits import MAX_CLIQUES, MAX_PODS_PER_SET, MAX_REPLICAS
from controller.kube.errors import Invalid
from tests.faults import generated_specs
from tests.faults.scenarios import V1, V2, one_clique
from tests.faults.scope import EVERYTHING, SEED, time_limit
from tests.harness.objects import condition, images, is_ready, is_true, name, uids
from tests.harness.serving import custom, gang, kfservice, serve
from tests.sets.manifests import clique, group, pcs, pods_of, roll_out, stalled, until_ready

SPECS = 500 if EVERYTHING else 60
BATCH = 30
HUGE = 2_000_000_000


def verdict_on(obj):
    assert obj["status"]["observedGeneration"] == obj["metadata"]["generation"], obj["spec"]
    ready, stall = condition(obj, "Ready"), condition(obj, "Stalled")
    assert ready["status"] == "True" or (ready["reason"] and ready["message"]), obj["spec"]
    if stall.get("reason") != "InvalidSpec":
        return "reconciled"
    assert re.match(r"spec[.:]|metadata\.", stall["message"]), stall["message"]
    return "refused in status"


async def offer(write, tally):
    try:
        return await write
    except Invalid as error:
        assert error.message
        tally["refused by the API server"] += 1
        return None


async def verdicts_on(world, objects):
    def verdicts():
        return [verdict_on(world.get(each["kind"], name(each))) for each in objects]

    return await world.until(verdicts, timeout=60) if objects else []


@time_limit
@pytest.mark.parametrize("kind", generated_specs.KINDS)
async def test_a_generated_spec_is_refused_with_a_cause_or_reconciled(world, kind):
    manifests = await asyncio.to_thread(generated_specs.manifests, kind, SPECS, SEED)
    service = await serve(world, custom(V1), nodes=4)
    bystanders = [*await roll_out(world, one_clique(V1)), *service.pods()]
    created = Counter()

    for start in range(0, len(manifests), BATCH):
        batch = manifests[start : start + BATCH]
        stored = list(filter(None, [await offer(world.create(each), created) for each in batch]))
        created.update(await verdicts_on(world, stored))
        # Each then takes its neighbour's spec, so that bad follows good and good follows bad.
        for obj, neighbour in zip(stored, [*stored[1:], *stored[:1]], strict=True):
            edit = [{"op": "replace", "path": "/spec", "value": neighbour["spec"]}]
            await offer(world.patch(kind, name(obj), edit, type="json"), Counter())
        await verdicts_on(world, stored)
        for obj in stored:
            await world.delete(kind, name(obj))

    assert len(created) == 3, f"the specs are too alike: {created}"
    assert [world.get("pod", name(pod)) for pod in bystanders] == bystanders
    assert (await service.call())[0] == 200
    assert images(await roll_out(world, one_clique(V2))) == {V2}
    print(f"\n{kind}: {len(manifests)} specs: {dict(created)}")


def sized(*, sets=1, pods=1, shards=1, members=1):
    cliques = [clique("solo", replicas=pods), clique("member", replicas=members)]
    return pcs("llm", cliques, [group("main", ["member"], replicas=shards)], replicas=sets)


def beyond_the_schema(count):
    yield sized(sets=count), "spec.replicas"
    yield sized(pods=count), "cliques[0].spec.replicas"
    yield sized(shards=count), "podCliqueScalingGroups[0].replicas"
    yield pcs("llm", [clique("a", autoScalingConfig={"maxReplicas": count})]), "maxReplicas"
    yield kfservice(custom(V1, (count, 0))), "spec.default.minReplicas"
    yield kfservice(custom(V1), custom(V2, (1, count))), "spec.canary.maxReplicas"


async def test_counts_beyond_the_limits_are_refused_when_they_are_written(world):
    too_many_cliques = pcs("llm", [clique(f"c{number}") for number in range(MAX_CLIQUES + 1)])
    cases = [*beyond_the_schema(MAX_REPLICAS + 1), *beyond_the_schema(HUGE)]
    for manifest, field in [*cases, (too_many_cliques, "spec.template.cliques")]:
        with pytest.raises(Invalid, match=re.escape(field)):
            await world.apply(manifest)

    await world.apply(sized(sets=MAX_REPLICAS))
    await world.apply(pcs("widest", [clique(f"c{number}") for number in range(MAX_CLIQUES)]))


class Cost:
    """What the controller spends on a refusal: a few writes of status, and little memory."""

    def __init__(self, world):
        self._world = world

    async def __aenter__(self):
        await self._world.quiet()
        self._writes, self._resident = len(self._world.writes()), await self._memory()
        self._pods = uids(self._world.pods())

    async def __aexit__(self, kind, *_):
        if kind is None:
            await self._world.quiet()
            writes = self._world.writes()[self._writes :]
            assert len(writes) < 20, writes[:30]
            assert await self._memory() - self._resident < 30 * 2**20
            assert uids(self._world.pods()) == self._pods

    def _memory(self):
        return self._world.controller.metric("process_resident_memory_bytes")


async def test_counts_that_multiply_past_the_pod_limit_make_nothing(world):
    await world.start()
    most = dict.fromkeys(("sets", "pods", "shards", "members"), MAX_REPLICAS)

    async with Cost(world):
        await world.apply(sized(**most))
        await world.apply(kfservice(gang(V1, (1, MAX_REPLICAS))))

        for kind, called in (("pcs", "llm"), ("kfservice", "model")):
            stall = await world.until(
                lambda k=kind, c=called: condition(world.get(k, c), "Stalled")
            )
            assert stall["reason"] == "InvalidSpec"
            assert str(MAX_PODS_PER_SET) in stall["message"]
    assert not world.list("pclq")


SCALED = {"pcs": "llm", "pcsg": "llm-0-main", "pclq": "llm-0-solo"}
MEMBER = "llm-0-main-0-member"


async def test_two_billion_replicas_through_each_scale_change_nothing(world):
    await world.start()
    await roll_out(world, sized())

    async with Cost(world):
        for kind, called in [*SCALED.items(), ("pclq", MEMBER)]:
            for count in (HUGE, -1):
                with pytest.raises(Invalid, match="replicas"):
                    await world.scale(kind, called, count)
    assert is_ready(world.get("pcs", "llm"))


async def test_scales_that_multiply_past_the_pod_limit_are_not_followed(world):
    await world.start()
    before = await roll_out(world, sized(members=3))

    for kind in ("pcs", "pcsg"):
        async with Cost(world):
            await world.scale(kind, SCALED[kind], MAX_REPLICAS)
            assert str(MAX_PODS_PER_SET) in await world.until(lambda: stalled(world)["message"])
            assert is_true(world.get("pcs", "llm"), "Available")

        await world.delete("pod", name(pods_of(world)[0]))  # it is still repaired
        await world.until(lambda: sum(map(is_ready, pods_of(world))) == len(before))
        await world.scale(kind, SCALED[kind], 1)
        await world.until(lambda: not stalled(world))
        await until_ready(world)


async def test_scales_that_are_each_within_the_pod_limit_are_not_followed_past_it_together(world):
    await world.start()
    await roll_out(world, sized(shards=2))
    await world.controller.stop()  # so that it sees them all at once
    for called in (SCALED["pclq"], MEMBER, "llm-0-main-1-member"):
        await world.scale("pclq", called, MAX_REPLICAS)
    await world.controller.start()

    async with Cost(world):
        assert str(MAX_PODS_PER_SET) in await world.until(lambda: stalled(world)["message"])
    assert len(world.pods()) == 3


@pytest.mark.parametrize("surge", [HUGE, "9999999%"])
async def test_a_huge_surge_makes_no_more_than_one_extra_pod_for_each(world, surge):
    await world.start()
    await roll_out(world, one_clique(V1))

    try:
        await roll_out(world, one_clique(V2, maxSurge=surge))
    except Invalid as error:
        assert "maxSurge" in error.message

    assert world.promises.most_units("llm-0-main") <= 4
