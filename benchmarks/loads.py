"""How many load times an update takes, against the least possible and the Deployment controller."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from math import ceil
from statistics import median
from typing import NamedTuple

from benchmarks.results import Row, ratio
from benchmarks.rig import Rig, open_rig, timed
from benchmarks.workloads import DEPLOYMENTS, TIDEGATE, Side, deployment, pod_spec
from controller.kube.objects import Json

LOAD_SECONDS = 60
_OVERHEAD = 0.1  # of the least possible time


class Case(NamedTuple):
    work: str
    units: int
    spare: int
    keep: bool = True
    across_replicas: bool = False

    @property
    def least(self) -> int:
        return ceil(self.units / self.spare)

    def clique_set(self, name: str, image: str) -> Json:
        replicas, gangs, surge = 1, self.units, self.spare
        if self.across_replicas:
            replicas, gangs, surge = self.units, 1, 1
        roles = ["leader", "worker"]
        update = {"maxSurge": surge, "keepSurge": self.keep}
        group = {"name": "main", "cliqueNames": roles, "replicas": gangs, "rollingUpdate": update}
        cliques = [{"name": x, "spec": {"replicas": 1, "podSpec": pod_spec(image)}} for x in roles]
        spec = {
            "replicas": replicas,
            "updateStrategy": {"maxConcurrentReplicas": self.spare},
            "template": {"cliques": cliques, "podCliqueScalingGroups": [group]},
        }
        return {"metadata": {"name": name}, "spec": spec}

    def deployment(self, name: str, image: str) -> Json:
        made = deployment(name, image)
        budget = {"maxSurge": self.spare, "maxUnavailable": 0}
        made["spec"] |= {"replicas": self.units, "strategy": {"rollingUpdate": budget}}
        return made

    def sides(self) -> tuple[Side, Side]:
        theirs = replace(
            DEPLOYMENTS,
            manifest=self.deployment,
            is_done=lambda x: (
                x.replicas == x.updated_replicas == x.available_replicas == self.units
            ),
        )
        return replace(TIDEGATE, manifest=self.clique_set), theirs


CASES = (
    Case("1 gang, `maxSurge: 1`", 1, 1, keep=False),
    Case("The same, with `keepSurge`", 1, 1),
    Case("4 gangs, `maxSurge: 1`", 4, 1, keep=False),
    Case("The same, with `keepSurge`", 4, 1),
    Case("7 gangs, `maxSurge: 3` and `keepSurge`", 7, 3),
    Case("6 set replicas, `maxConcurrentReplicas: 3` and `keepSurge`", 6, 3, across_replicas=True),
)


async def loads(pairs: int) -> AsyncIterator[Row]:
    """They mostly wait, so all run side by side."""
    async with open_rig(4) as rig, rig.tidegate():
        for each in (TIDEGATE, DEPLOYMENTS):
            await rig.watch(each.resource)
        sides = [side for case in CASES for side in case.sides()]
        await _roll_all(rig, sides * pairs, "model:v1")
        times = await _roll_all(rig, sides * pairs, f"model:v2-ready-after-{LOAD_SECONDS}s")
    for number, case in enumerate(CASES):
        ours, theirs = (times[2 * number + side :: len(sides)] for side in (0, 1))
        row = ratio(case.work, ours, theirs, " loads")
        if case.keep:
            met = median(ours) <= case.least * (1 + _OVERHEAD)
            row = row._replace(target=f"within {_OVERHEAD:.0%} of {case.least}", met=met)
        yield row


async def _roll_all(rig: Rig, sides: list[Side], image: str) -> list[float]:
    async def roll(number: int, side: Side) -> float:
        await asyncio.sleep(number)  # or their steps would all fall in the same moments
        return await timed(side.roll_out(rig, [f"model{number}"], image)) / LOAD_SECONDS

    return await asyncio.gather(*(roll(number, side) for number, side in enumerate(sides)))
