"""Sets and services described by a few hashable numbers, which the checks read as the spec."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from controller.api import labels
from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import Revision
from controller.api.kfservice.service import ServiceSpec
from controller.kube.objects import ObjectMeta
from controller.planning.serving.revisions import revision_name
from tests.sets.manifests import GPU, clique, group, pcs

# Time passes in ticks. Every delay is shorter than one, except those of a patient workload.
TICK = 1000
POLICIES = ("Abort", "ContinueWithoutSurge", "Wait")
DEFAULT_PROBATION = 600


class Component(NamedTuple):
    """A standalone clique, or a group of a leader and a worker.

    An image's name says how it behaves, as cluster.py describes. One that ends in `+` comes with a
    second worker.
    """

    name: str = "main"
    grouped: bool = False
    replicas: int = 3
    min_available: int = 1
    surge: int | None = 1  # only a service may leave it out, which makes its rollouts blue-green
    unavailable: int = 0
    on_schedule: str = "Abort"
    on_ready: str = "Abort"
    min_ready: int = 0
    image: str = "v1"
    gpus: int = 1  # for each pod
    after: str = ""  # the component that it starts after
    chained: bool = False  # whether its worker starts after its leader
    progress_deadline: str | None = None
    moves: bool = False  # onNodeDrain: Surge
    restarts: bool = False  # RecreateGroupOnPodRestart
    keeps: bool = False  # keepSurge

    @property
    def roles(self):
        return (f"{self.name}-l", f"{self.name}-w") if self.grouped else (self.name,)

    @property
    def pods(self):
        return len(self.roles) + (self.grouped and self.image.endswith("+"))

    @property
    def unit_gpus(self):
        return self.gpus * len(self.roles)

    @property
    def version(self):
        return self.name, self.image, self.gpus


class Workload(NamedTuple):
    """A PodCliqueSet, or a KFService whose model is the only component."""

    components: tuple[Component, ...]
    replicas: int = 1
    patience: int = 1  # ticks until scheduleTimeout and readyTimeout pass
    paused: bool = False
    retry: int = 0
    abort: frozenset | None = None  # the revision that the abort annotation names
    termination_delay: int | None = None  # None: no gang is ever terminated
    probation: int = DEFAULT_PROBATION
    on_delete: bool = False
    invalid: bool = False
    service: bool = False
    canary: str = ""  # an image
    at_once: int = 1  # maxConcurrentReplicas

    @property
    def revision(self):
        return frozenset(each.version for each in self.components)

    @property
    def timeout(self):
        return self.patience * TICK - TICK // 2

    def component(self, name):
        return next(each for each in self.components if each.name == name)

    def edit(self, name=None, **changes):
        """Changes one component, or all."""
        edited = (
            each._replace(**changes) if name in (None, each.name) else each
            for each in self.components
        )
        return self._replace(components=tuple(edited))


def annotations(owner, workload):
    found = {labels.PAUSED: "true"} if workload.paused else {}
    if workload.retry:
        found[labels.RETRY] = str(workload.retry)
    if workload.abort:
        found[labels.ABORT] = name_of(owner, workload, workload.abort)
    return found


def spec_of(workload):
    return _spec(workload._replace(paused=False, retry=0, abort=None))


@lru_cache(maxsize=4096)
def name_of(owner, workload, revision):
    """What the controller calls one of the workload's revisions."""
    for name, image, gpus in revision:
        workload = workload.edit(name, image=image, gpus=gpus)
    spec = spec_of(workload._replace(invalid=False))
    if workload.service:
        return revision_name(ObjectMeta(owner), spec.default)
    return Revision.of(spec.template).hash


@lru_cache(maxsize=4096)
def _spec(workload):
    if workload.service:
        return msgspec.convert(_service(workload), ServiceSpec)
    return msgspec.convert(_set(workload), SetSpec)


def _set(workload):
    cliques, groups = [], []
    for each in workload.components:
        counts = {"replicas": each.replicas, "minAvailable": each.min_available}
        if not workload.on_delete:
            counts["update"] = _rolling_update(each, workload) | {"keepSurge": each.keeps}
        order = {"startsAfter": workload.component(each.after).roles} if each.after else {}
        own = order if each.grouped else order | counts
        cliques += [clique(role, each.image, gpus=each.gpus, **own) for role in each.roles]
        if each.grouped and each.image.endswith("+"):
            cliques[-1]["spec"] |= {"replicas": 2, "minAvailable": 2}
        if each.chained:
            cliques[-1]["spec"]["startsAfter"] = each.roles[:1]
        if each.grouped:
            groups.append(group(each.name, each.roles, **counts, **_restart_policy(each)))
    if workload.invalid:
        cliques[0]["spec"]["podSpec"]["nodeName"] = "not-allowed"
    manifest = pcs(
        "",
        cliques,
        groups,
        replicas=workload.replicas,
        strategy="OnDelete" if workload.on_delete else None,
        cliqueStartupType="CliqueStartupTypeExplicit",
        terminationDelay=f"{workload.termination_delay or 14_400}s",
    )
    if not workload.on_delete:
        manifest["spec"]["updateStrategy"] = {"maxConcurrentReplicas": workload.at_once}
    return manifest["spec"]


def _service(workload):
    (only,) = workload.components
    spec = {"default": _model(only), "rollout": _rolling_update(only, workload)}
    if workload.canary:
        canary = _model(only._replace(image=workload.canary, replicas=1))
        spec |= {"canary": canary, "canaryTrafficPercent": 10}
    if workload.invalid:
        spec["default"]["serviceAccountName"] = "Not A Name"
    return spec


def _model(component):
    bounds = {"minReplicas": component.replicas, "maxReplicas": component.replicas}
    if not component.grouped:
        container = {"image": component.image, "resources": {"limits": {GPU: component.gpus}}}
        return bounds | {"custom": {"container": container}}
    cliques = [clique(role, component.image, gpus=component.gpus) for role in component.roles]
    serve = {"clique": component.roles[0], "port": 8080}
    template = {"cliques": cliques} | _restart_policy(component)
    return bounds | {"gang": {"template": template, "serve": serve}}


def _restart_policy(component):
    return {"restartPolicy": "RecreateGroupOnPodRestart" if component.restarts else "None"}


def _rolling_update(component, workload):
    return {
        "maxSurge": component.surge,
        "maxUnavailable": component.unavailable,
        "minReadySeconds": component.min_ready,
        "scheduleTimeout": f"{workload.timeout}s",
        "readyTimeout": f"{workload.timeout}s",
        "progressDeadline": component.progress_deadline,
        "onScheduleTimeout": component.on_schedule,
        "onReadyTimeout": component.on_ready,
        "probation": f"{workload.probation}s",
        "onNodeDrain": "Surge" if component.moves else "Ignore",
    }
