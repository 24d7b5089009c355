"""Which pods of a revision may be sent requests. Pure: it is given the set's descendants."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from controller.api import labels, names
from controller.api.core.pod import Pod
from controller.api.grove.podclique import PodClique
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.scalinggroup import ScalingGroup
from controller.api.kfservice.ports import is_grpc_port
from controller.api.kfservice.routing import Target
from controller.kube.objects import Model, ObjectMeta, Resource
from controller.router.table import Backend, Backends


class _Port(Model, frozen=True):
    container_port: int = 0
    name: str | None = None


class _Container(Model, frozen=True):
    ports: tuple[_Port, ...] | None = None


class _PodSpec(Model, frozen=True):
    containers: object = None  # may hold anything, in a set that was refused


class _CliqueSpec(Model, frozen=True):
    pod_spec: _PodSpec = _PodSpec()


class _Part(Model, frozen=True):
    name: str
    spec: _CliqueSpec = _CliqueSpec()
    clique_names: tuple[str, ...] = ()


class _Template(Model, frozen=True):
    cliques: tuple[_Part, ...] = ()
    pod_clique_scaling_groups: tuple[_Part, ...] = ()


class _Spec(Model, frozen=True):
    template: _Template


class SetOutline(Model, frozen=True):
    """A PodCliqueSet, reduced to the names and ports of its parts."""

    metadata: ObjectMeta
    spec: _Spec


SET_OUTLINE = Resource(
    POD_CLIQUE_SET.api_version,
    POD_CLIQUE_SET.kind,
    POD_CLIQUE_SET.plural,
    msgspec.json.Decoder(SetOutline).decode,
)


class Member(NamedTuple):
    """A PodClique that descends from the set, with the pods that it owns."""

    clique: PodClique
    group: ScalingGroup | None
    pods: Collection[Pod]

    @property
    def group_replica(self) -> int:
        return _index(self.clique, labels.GROUP_REPLICA)

    @property
    def available(self) -> bool:
        return sum(map(_usable, self.pods)) >= self.clique.spec.minimum


def _index(clique: PodClique, label: str) -> int:
    text = clique.metadata.labels.get(label, "")
    return int(text) if text.isdecimal() else -1


def _leaving(pod: Pod) -> bool:
    return pod.draining or pod.metadata.terminating


def _usable(pod: Pod) -> bool:
    return pod.ready and bool(pod.ip) and not _leaving(pod)


def _broken(pod: Pod, once_ready: Container[str]) -> bool:
    """A failing probe alone is not enough: that is also how a model that is loading looks."""
    if pod.ready or _leaving(pod):
        return False
    if pod.finished or pod.scheduler_message or pod.metadata.uid in once_ready:
        return True
    trouble = pod.trouble
    return trouble is not None and (trouble.exit_code is not None or trouble.lasting)


class _SetReplica:
    """The cliques of one set replica, found by the names that the template gives them."""

    def __init__(self, outline: SetOutline, index: int, members: Sequence[Member]) -> None:
        self._template = outline.spec.template
        self._component = partial(names.component, outline.metadata.name, index)
        self._members = {member.clique.metadata.name: member for member in members}

    def serving(self, clique: str, *, gang: bool) -> Iterator[Member]:
        if gang and not self._available():
            return
        for name, member in self._members.items():
            if member.group is None:
                if name == self._component(clique):
                    yield member
            elif name == names.member(
                member.group.metadata.name, member.group_replica, clique
            ) and (not gang or self._copy_available(member.group, member.group_replica)):
                yield member

    def _available(self) -> bool:
        groups = self._template.pod_clique_scaling_groups
        grouped = {name for group in groups for name in group.clique_names}
        return all(
            self._clique_available(self._component(clique.name))
            for clique in self._template.cliques
            if clique.name not in grouped
        ) and all(self._group_available(self._component(group.name)) for group in groups)

    def _group_available(self, name: str) -> bool:
        copies = {
            member.group_replica: member.group
            for member in self._members.values()
            if member.group and member.group.metadata.name == name
        }
        if not copies:
            return False
        available = sum(self._copy_available(group, copy) for copy, group in copies.items())
        return available >= next(iter(copies.values())).spec.minimum

    def _copy_available(self, group: ScalingGroup, copy: int) -> bool:
        return all(
            self._clique_available(names.member(group.metadata.name, copy, clique))
            for clique in group.spec.clique_names
        )

    def _clique_available(self, name: str) -> bool:
        return name in self._members and self._members[name].available


def _grpc_port(outline: SetOutline, clique: str) -> int:
    """0 if it has none."""
    specs = (each.spec.pod_spec for each in outline.spec.template.cliques if each.name == clique)
    try:
        containers = msgspec.convert(next(specs, _PodSpec()).containers, list[_Container])
    except msgspec.ValidationError:
        return 0
    ports = (port for container in containers for port in container.ports or ())
    return next((port.container_port for port in ports if is_grpc_port(port.name)), 0)


def backends_of(
    target: Target, outline: SetOutline, members: Sequence[Member], once_ready: Container[str]
) -> Backends:
    by_replica = defaultdict(list)
    for member in members:
        by_replica[_index(member.clique, labels.SET_REPLICA)].append(member)
    replicas = [_SetReplica(outline, index, replica) for index, replica in by_replica.items()]

    def pods(*, whole_gangs: bool) -> Iterator[Pod]:
        serving = (x for each in replicas for x in each.serving(target.clique, gang=whole_gangs))
        return (pod for member in serving for pod in member.pods)

    grpc_port = _grpc_port(outline, target.clique)
    usable = sorted(
        Backend(pod.metadata.uid, pod.ip, target.port, grpc_port)
        for pod in pods(whole_gangs=target.gang)
        if _usable(pod)
    )
    sound = sum(
        bool(pod.node) and not (_leaving(pod) or _broken(pod, once_ready))
        for pod in pods(whole_gangs=False)
    )
    failing = any(_broken(pod, once_ready) for member in members for pod in member.pods)
    return Backends(tuple(usable), failing, max(0, sound - len(usable)), not grpc_port)
