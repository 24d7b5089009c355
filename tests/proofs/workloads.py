"""PodCliqueSets described by a few hashable numbers, which the checks read in place of the spec."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import Revision, with_defaults
from tests.sets.manifests import clique, group, pcs

# Time passes in ticks. Every delay is shorter than one, except the timeouts of a patient set.
TICK = 1000
POLICIES = ("Abort", "ContinueWithoutSurge", "Wait")


class Component(NamedTuple):
    """A standalone clique, or a group of a leader and a worker.

    An image `bad...` never works. One that ends in `+` comes with a second worker.
    """

    name: str = "main"
    grouped: bool = False
    replicas: int = 3
    min_available: int = 1
    surge: int = 1
    unavailable: int = 0
    on_schedule: str | None = None  # None: not chosen yet, as no such deadline has come
    on_ready: str | None = None
    min_ready: int = 0
    image: str = "v1"
    gpus: int = 1  # for each pod
    after: str = ""  # the component that it starts after
    chained: bool = False  # whether its worker starts after its leader
    progress_deadline: str | None = None

    @property
    def roles(self):
        return (f"{self.name}-l", f"{self.name}-w") if self.grouped else (self.name,)

    @property
    def unit_gpus(self):
        return self.gpus * len(self.roles)


class Workload(NamedTuple):
    components: tuple[Component, ...]
    replicas: int = 1
    patience: int = 1  # ticks until scheduleTimeout and readyTimeout pass
    paused: bool = False
    retry: int = 0
    termination_delay: str = "4h"

    def component(self, name):
        return next(each for each in self.components if each.name == name)

    def edit(self, name=None, **changes):
        """Changes one component, or all."""
        edited = (
            each._replace(**changes) if name in (None, each.name) else each
            for each in self.components
        )
        return self._replace(components=tuple(edited))


@lru_cache(maxsize=4096)
def compiled(workload):
    """The spec as the reconciler would admit it, and its revision."""
    cliques, groups = [], []
    for each in workload.components:
        counts = {
            "replicas": each.replicas,
            "minAvailable": each.min_available,
            "update": _rolling_update(each, workload.patience),
        }
        order = {"startsAfter": workload.component(each.after).roles} if each.after else {}
        own = order if each.grouped else order | counts
        cliques += [clique(role, each.image, gpus=each.gpus, **own) for role in each.roles]
        if each.grouped and each.image.endswith("+"):
            cliques[-1]["spec"] |= {"replicas": 2, "minAvailable": 2}
        if each.chained:
            cliques[-1]["spec"]["startsAfter"] = each.roles[:1]
        if each.grouped:
            groups.append(group(each.name, each.roles, **counts))
    manifest = pcs(
        "",
        cliques,
        groups,
        replicas=workload.replicas,
        cliqueStartupType="CliqueStartupTypeExplicit",
        terminationDelay=workload.termination_delay,
    )
    spec = with_defaults(msgspec.convert(manifest["spec"], SetSpec), None)
    return spec, Revision.of(spec.template)


def _rolling_update(component, patience):
    timeout = f"{patience * TICK - TICK // 2}s"
    return {
        "maxSurge": component.surge,
        "maxUnavailable": component.unavailable,
        "minReadySeconds": component.min_ready,
        "scheduleTimeout": timeout,
        "readyTimeout": timeout,
        "progressDeadline": component.progress_deadline,
        "onScheduleTimeout": component.on_schedule or "Abort",
        "onReadyTimeout": component.on_ready or "Abort",
    }
