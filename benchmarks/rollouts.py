"""Creating and rolling 100 sets of 10 pods, against the Deployment controller."""

import asyncio
from collections.abc import AsyncIterator
from operator import attrgetter
from typing import NamedTuple

from benchmarks.floors import BareClient
from benchmarks.results import Row, ratio, spread
from benchmarks.rig import NAMESPACE, Rig, cpu_seconds, open_rig, timed
from benchmarks.workloads import DEPLOYMENTS, PODS_PER_SET, TIDEGATE, Side, clique_set, pod_spec
from controller.api.core.pod import POD
from controller.kube.objects import Key

NODES = 50
NAMES = [f"set{number}" for number in range(100)]
PODS = len(NAMES) * PODS_PER_SET


class Phase(NamedTuple):
    seconds: float
    writes: float  # the rest is for each pod
    controller_cpu_ms: float
    api_server_cpu_ms: float


class Turn(NamedTuple):
    first_pod_ms: float
    create: Phase
    roll: Phase


_ROWS = (
    ("Roll 100 sets of 10 pods", "roll.seconds", " s", 0.5),
    ("API writes per replaced pod", "roll.writes", "", 1.0),
    ("Controller CPU per replaced pod", "roll.controller_cpu_ms", " ms", None),
    ("API server CPU per replaced pod", "roll.api_server_cpu_ms", " ms", None),
    ("Create them, until ready", "create.seconds", " s", 1.3),
    ("API writes per created pod", "create.writes", "", None),
    ("Controller CPU per created pod", "create.controller_cpu_ms", " ms", None),
    ("API server CPU per created pod", "create.api_server_cpu_ms", " ms", None),
    ("Apply to first pod, idle", "first_pod_ms", " ms", 3),
)


async def rollouts(pairs: int) -> AsyncIterator[Row]:
    ours, theirs, bare_creates, bare_rolls = [], [], [], []
    async with open_rig(NODES) as rig:
        manager = rig.cluster.control_plane.pid("kube-controller-manager")
        for _ in range(pairs):
            theirs.append(await _turn(rig, DEPLOYMENTS, manager))
            await rig.remove(DEPLOYMENTS.resource, NAMES)
            async with rig.tidegate():
                ours.append(await _turn(rig, TIDEGATE, rig.cluster.controller.pid))
                await (bare := BareClient(rig)).record()
                await rig.remove(TIDEGATE.resource, NAMES)
            bare_creates.append(await timed(bare.create()))
            bare_rolls.append(await timed(bare.roll()))
            await bare.clear()
    for work, field, unit, at_most in _ROWS:
        mine, baseline = (list(map(attrgetter(field), side)) for side in (ours, theirs))
        yield ratio(work, mine, baseline, unit, at_most=at_most)
    for phase, floor in (("roll", bare_rolls), ("create", bare_creates)):
        baseline = [getattr(each, phase).seconds for each in theirs]
        yield ratio(f"The {phase} by a bare client, against Deployments", floor, baseline, " s")


async def _turn(rig: Rig, side: Side, controller: int) -> Turn:
    first_pod_ms = await side.first_pod_ms(rig)
    create, roll = [
        await _phase(rig, side, controller, image) for image in ("model:v1", "model:v2")
    ]
    return Turn(first_pod_ms, create, roll)


async def _phase(rig: Rig, side: Side, controller: int, image: str) -> Phase:
    """Time runs until all are ready. Writes and CPU include the reports that trail that."""
    pids = controller, rig.cluster.control_plane.pid("kube-apiserver")

    def totals() -> list[float]:
        return [rig.writes(), *(1000 * cpu_seconds(pid) for pid in pids)]

    before = totals()
    seconds = await timed(side.roll_out(rig, NAMES, image))
    await rig.quiet(3)
    return Phase(
        seconds, *((now - then) / PODS for now, then in zip(totals(), before, strict=True))
    )


async def large_set(pairs: int) -> AsyncIterator[Row]:
    ours, theirs, passes, our_load, their_load, floor = [], [], [], [], [], []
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
        server = rig.cluster.control_plane.pid("kube-apiserver")
        for _ in range(pairs):
            before = cpu_seconds(server)
            theirs.append(await timed(bare_pods(rig)))
            their_load.append(cpu_seconds(server) - before)
            await rig.remove(POD, names)
            async with rig.tidegate():
                before = cpu_seconds(server)
                ours.append(await timed(one_set(rig)))
                our_load.append(cpu_seconds(server) - before)
                passes.append(await _pass_ms(rig, "large"))
                await (bare := BareClient(rig)).record()
                await rig.remove(TIDEGATE.resource, ["large"])
            floor.append(await timed(bare.create()))
            await bare.clear()
    work = "One set of 500 x 2 pods until ready, against 1,000 bare pods"
    yield ratio(work, ours, theirs, " s", at_most=1.6)
    yield ratio("API server CPU for that", our_load, their_load, " s")
    yield ratio("That set's objects by a bare client, against the same", floor, theirs, " s")
    yield Row("CPU of one full pass over that set", spread(passes, " ms"), "", "", "report", None)


async def _pass_ms(rig: Rig, name: str, passes: int = 3) -> float:
    await rig.quiet(2)
    before = cpu_seconds(rig.cluster.controller.pid)
    for number in range(passes):
        trigger = {"metadata": {"annotations": {"grove.io/reconcile-trigger": str(number)}}}
        await rig.client.patch(TIDEGATE.resource, Key(NAMESPACE, name), trigger)
        await asyncio.sleep(0.7)
    return 1000 * (cpu_seconds(rig.cluster.controller.pid) - before) / passes
