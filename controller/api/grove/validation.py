"""Checks on a PodCliqueSet. The CRD repeats those that CEL can afford; pods get a dry run too."""

import re
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import filterfalse, pairwise

import msgspec

from controller.api import labels
from controller.api.core.demand import SchedulingSpec
from controller.api.core.quantity import parse_milli
from controller.api.grove import fixed_fields
from controller.api.grove.podcliqueset import NAME_TOO_LONG, NO_TURNS, SetSpec
from controller.api.grove.template import DEFAULT_SCHEDULER, AutoScaling, CliqueTemplate, Template
from controller.api.limits import MAX_NAME_PARTS, MAX_PODS_PER_SET
from controller.api.lws.leaderworkerset import leader_worker_set_of
from controller.kube.objects import Json, ObjectMeta

TEMPLATE = fixed_fields.TEMPLATE
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"({_DNS_LABEL}(\.{_DNS_LABEL})*/)?[a-z0-9]([-_.a-z0-9]{{0,61}}[a-z0-9])?")
_LONGEST_PREFIX = 253


def problems(metadata: ObjectMeta, spec: SetSpec, previous: SetSpec | None = None) -> Iterator[str]:
    """Each as `path: what is wrong`. `spec` has its defaults; `previous` is the last valid one."""
    template, before = spec.template, previous.template if previous else None
    yield from (found := list(_structure(metadata, spec, previous)))
    yield from () if found else fixed_fields.problems(metadata, template, before)


def _structure(metadata: ObjectMeta, spec: SetSpec, previous: SetSpec | None) -> Iterator[str]:
    template = spec.template
    for position, clique in enumerate(template.cliques):
        path = f"{TEMPLATE}.cliques[{position}]"
        yield from _clique(path, clique, spec)
        yield from _pod_spec(f"{path}.spec.podSpec", clique.spec.pod_spec, template.scheduler_name)
        if labels.LEADER_WORKER_SET in clique.annotations and not leader_worker_set_of(metadata):
            yield f"{path}.annotations[{labels.LEADER_WORKER_SET}]: only Tidegate may set this"
        group = template.group_of(clique.name)
        if len(metadata.name + (group.name if group else "") + clique.name) > MAX_NAME_PARTS:
            yield f"{path}.name: {NAME_TOO_LONG}"
    if spec.on_delete and spec.update_strategy.max_concurrent_replicas > 1:
        yield f"spec.updateStrategy.maxConcurrentReplicas: {NO_TURNS}"
    yield from _groups(spec)
    yield from _names(template)
    reorders = leader_worker_set_of(metadata) is not None  # its startupPolicy
    yield from _startup_order(template, previous.template if previous and not reorders else None)
    if (pods := pod_count(spec)) > MAX_PODS_PER_SET:
        yield f"spec.replicas: the set would have {pods} pods; the limit is {MAX_PODS_PER_SET}"


def pod_count(spec: SetSpec) -> int:
    groups = ((each, spec.template.group_of(each.name)) for each in spec.template.cliques)
    return spec.replicas * sum(
        clique.spec.replicas * (group.replicas if group else 1) for clique, group in groups
    )


def parents(template: Template) -> dict[str, tuple[str, ...]]:
    """The cliques that each clique starts after."""
    names = [clique.name for clique in template.cliques]
    match template.clique_startup_type:
        case "CliqueStartupTypeInOrder":
            return {name: (before,) for before, name in pairwise(names)}
        case "CliqueStartupTypeExplicit":
            waiters = (each for each in template.cliques if each.spec.starts_after)
            return {each.name: each.spec.starts_after for each in waiters}
    return {}


def _clique(path: str, clique: CliqueTemplate, spec: SetSpec) -> Iterator[str]:
    scaling = clique.spec.auto_scaling_config
    group = spec.template.group_of(clique.name)
    if group and scaling:
        yield f"{path}.spec.autoScalingConfig: set scaleConfig on its group, {group.name}, instead"
    if group and clique.rolling_update:
        yield f"{path}.rollingUpdate: set it on the clique's group, {group.name}, instead"
    if spec.on_delete and clique.rolling_update:
        yield f"{path}.rollingUpdate: not allowed when updateStrategy.type is OnDelete"
    if scaling:
        counts = clique.spec.replicas, min(clique.spec.min_available or 1, clique.spec.replicas)
        yield from _scaling(f"{path}.spec.autoScalingConfig", scaling, *counts)


def _scaling(path: str, scaling: AutoScaling, replicas: int, min_available: int) -> Iterator[str]:
    if scaling.max_replicas < replicas:
        yield f"{path}.maxReplicas: must be at least replicas, {replicas}"
    if not (scaling.min_replicas or replicas):
        yield f"{path}.minReplicas: is required while replicas is 0"
    elif (scaling.min_replicas or replicas) < min_available:
        yield f"{path}.minReplicas: must be at least minAvailable, {min_available}"


def _pod_spec(path: str, pod_spec: Json, scheduler: str) -> Iterator[str]:
    if (pod_spec.get("schedulerName") or DEFAULT_SCHEDULER) != scheduler:
        yield f"{path}.schedulerName: all cliques must have the same, here {scheduler}"
    if pod_spec.get("nodeName"):
        yield f"{path}.nodeName: not allowed on a pod of a gang"
    if not pod_spec.get("containers"):
        yield f"{path}.containers: at least one is required"
    try:
        msgspec.convert(pod_spec, SchedulingSpec)
        for field in ("volumes", "schedulingGates"):
            msgspec.convert({field: pod_spec.get(field)}, dict[str, list[Json] | None])
    except msgspec.ValidationError as error:
        yield _located(path, error)
        return
    for field in ("initContainers", "containers"):
        for position, container in enumerate(pod_spec.get(field) or ()):
            yield from _container(f"{path}.{field}[{position}]", container)
    yield from _quantities(f"{path}.overhead", pod_spec.get("overhead"))
    yield from _resources(path, pod_spec)


class _Variable(msgspec.Struct):
    name: str


class _Container(msgspec.Struct):
    env: list[_Variable] | None = None


def _container(path: str, container: Json) -> Iterator[str]:
    try:
        variables = msgspec.convert(container, _Container).env or ()
    except msgspec.ValidationError as error:
        yield _located(path, error)
        return
    for name, uses in Counter(variable.name for variable in variables).items():
        if uses > 1:
            yield f"{path}.env: {name} is set {uses} times"
    yield from _resources(path, container)


def _resources(path: str, holder: Json) -> Iterator[str]:
    for kind in ("requests", "limits"):
        yield from _quantities(
            f"{path}.resources.{kind}", (holder.get("resources") or {}).get(kind)
        )


def _quantities(path: str, amounts: Json | None) -> Iterator[str]:
    for resource, amount in (amounts or {}).items():
        try:
            parse_milli(amount)
        except ValueError as error:
            yield f"{path}[{resource}]: {error}"


def _located(path: str, error: msgspec.ValidationError) -> str:
    what, _, where = str(error).replace("`", "").partition(" - at $")
    return f"{path}{where}: {what}"


def _groups(spec: SetSpec) -> Iterator[str]:
    cliques = {clique.name for clique in spec.template.cliques}
    grouped: set[str] = set()
    for position, group in enumerate(spec.template.pod_clique_scaling_groups):
        path = f"{TEMPLATE}.podCliqueScalingGroups[{position}]"
        for key in filterfalse(is_key, group.annotations):  # no dry run sees these
            yield f"{path}.annotations: {key!r} is not a valid key, such as example.com/my-key"
        if group.name in cliques:
            yield f"{path}.name: a clique is also called {group.name}"
        for name in group.clique_names:
            if name not in cliques:
                yield f"{path}.cliqueNames: there is no clique {name}"
            elif name in grouped:
                yield f"{path}.cliqueNames: {name} is already in a group"
            grouped.add(name)
        if spec.on_delete and group.rolling_update:
            yield f"{path}.rollingUpdate: not allowed when updateStrategy.type is OnDelete"
        if group.scale_config:
            counts = group.replicas, group.min_available
            yield from _scaling(f"{path}.scaleConfig", group.scale_config, *counts)


def is_key(key: str) -> bool:
    return key.find("/") <= _LONGEST_PREFIX and _KEY.fullmatch(key.lower()) is not None


def _names(template: Template) -> Iterator[str]:
    roles = Counter(each.spec.role_name for each in template.cliques if each.spec.role_name)
    groups = template.pod_clique_scaling_groups
    for position, clique in enumerate(template.cliques):
        if roles[clique.spec.role_name] > 1:
            yield f"{TEMPLATE}.cliques[{position}].spec.roleName: another clique has the same"
    for name in (*(each.name for each in template.cliques), *(each.name for each in groups)):
        for group in groups:
            rest = name.removeprefix(f"{group.name}-")
            if rest != name and rest.partition("-")[0].isdigit():
                yield f"{TEMPLATE}: the name {name} collides with a replica of group {group.name}"


def _startup_order(template: Template, previous: Template | None) -> Iterator[str]:
    graph = parents(template)
    paths = {
        clique.name: f"{TEMPLATE}.cliques[{position}].spec.startsAfter"
        for position, clique in enumerate(template.cliques)
    }
    for name, before in graph.items():
        for parent in before:
            if parent not in paths:
                yield f"{paths[name]}: there is no clique {parent}"
            elif before.count(parent) > 1:
                yield f"{paths[name]}: {parent} is listed twice"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1]
        yield f"{paths[cycle[0]]}: these cliques form a cycle: {' -> '.join(cycle)}"
    fixed = parents(previous) if previous else graph
    for name, path in paths.items():
        if set(graph.get(name, ())) != set(fixed.get(name, ())):
            yield f"{path}: the startup order cannot be changed after creation"
