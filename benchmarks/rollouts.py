"""Creating and rolling 100 sets of 10 pods, against the Deployment controller."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from benchmarks.results import Row, ratio
from benchmarks.rig import Rig, open_rig, timed
from benchmarks.workloads import DEPLOYMENTS, PODS_PER_SET, TIDEGATE, Side, clique_set, pod_spec
from controller.api.pod import POD

NODES = 50
NAMES = [f"set{number}" for number in range(100)]
PODS = len(NAMES) * PODS_PER_SET


class Turn(NamedTuple):
    first_pod_ms: float
    create: float
    roll: float
    writes_per_pod: float


async def rollouts(pairs: int) -> AsyncIterator[Row]:
    ours, theirs = [], []
    async with open_rig(NODES) as rig:
        for _ in range(pairs):
            theirs.append(await _turn(rig, DEPLOYMENTS))
            async with rig.tidegate():
                ours.append(await _turn(rig, TIDEGATE))
    for work, field, unit, at_most in (
        ("Roll 100 sets of 10 pods", "roll", " s", 1.0),
        ("Create them, until ready", "create", " s", 1.5),
        ("Apply to first pod, idle", "first_pod_ms", " ms", 3),
        ("API writes per replaced pod", "writes_per_pod", "", 1.0),
    ):
        mine, baseline = ([getattr(turn, field) for turn in side] for side in (ours, theirs))
        yield ratio(work, mine, baseline, unit, at_most=at_most)


async def _turn(rig: Rig, side: Side) -> Turn:
    first_pod_ms = await side.first_pod_ms(rig)
    create = await timed(side.roll_out(rig, NAMES, "model:v1"))
    await rig.quiet()
    writes = rig.writes()
    roll = await timed(side.roll_out(rig, NAMES, "model:v2"))
    await rig.quiet(4)
    writes = rig.writes() - writes
    await rig.remove(side.resource, NAMES)
    return Turn(first_pod_ms, create, roll, writes / PODS)


async def large_set(pairs: int) -> AsyncIterator[Row]:
    ours, theirs = [], []
    names = [f"pod{number}" for number in range(PODS)]

    async def bare_pods(rig: Rig) -> None:
        pods = await rig.watch(POD)
        await rig.apply(
            POD, ({"metadata": {"name": name}, "spec": pod_spec("model:v1")} for name in names)
        )
        await rig.until(lambda: sum(pod.ready for pod in pods.all()) == PODS)

    async def one_set(rig: Rig) -> None:
        manifest = clique_set("large", "model:v1", pods=2, replicas=PODS // 2)
        await TIDEGATE.until_done(rig, await rig.apply(TIDEGATE.resource, [manifest]))

    async with open_rig(NODES) as rig:
        for _ in range(pairs):
            theirs.append(await timed(bare_pods(rig)))
            await rig.remove(POD, names)
            async with rig.tidegate():
                ours.append(await timed(one_set(rig)))
                await rig.remove(TIDEGATE.resource, ["large"])
    yield ratio("One set of 500 x 2 pods until ready, against 1,000 bare pods", ours, theirs, " s")
