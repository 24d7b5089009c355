"""Compares pod templates by what they mean.

The other operator's CRD and webhook wrote defaults into the stored spec, and ours don't. So the
same manifest, applied again after an adoption, is stored in other words.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.core.quantity import parse_milli
from controller.api.grove.podcliqueset import PodCliqueSet, SetSpec, SetStatus
from controller.api.grove.revision import PodTemplate, Revision
from controller.api.grove.template import CliqueTemplate
from controller.api.lws.identity import identity_in
from controller.kube.objects import Json, ObjectMeta
from controller.planning.adoption.found import is_asked_for
from controller.planning.changes import changes
from controller.planning.kinds.podcliqueset import stored_rollout

# By the name of the enclosing field, which is "" in the pod spec itself.
_DEFAULTS: dict[tuple[str, str], object] = {
    ("", "restartPolicy"): "Always",
    ("", "terminationGracePeriodSeconds"): 30,
    ("", "hostIPC"): False,
    ("", "hostNetwork"): False,
    ("", "hostPID"): False,
    ("ports", "protocol"): "TCP",
    ("ports", "hostPort"): 0,
    ("resourceFieldRef", "divisor"): "0",
}
# Elsewhere an empty or zero value can differ from none, as `emptyDir: {}` and `runAsUser: 0` do.
_SAME_AS_ABSENT_IF_EMPTY = frozenset(
    {"resources", "limits", "requests", "metadata", "nodeSelector", "name", "service", "value"}
    | {"readOnly", "stdin", "stdinOnce", "tty", "initialDelaySeconds"}
)
_QUANTITIES = ("limits", "requests", "overhead")
_USERS_KEYS = (*_QUANTITIES, "nodeSelector", "matchLabels", "labels", "annotations")


def differences(made_from: PodTemplate, wanted: PodTemplate) -> Iterator[str]:
    """`made_from` may have more labels and annotations: the other operator's own."""
    for change in changes("", _plain(made_from.pod_spec), _plain(wanted.pod_spec)):
        yield change.path
    for name in ("labels", "annotations"):
        present = getattr(made_from, name)
        for key, value in getattr(wanted, name).items():
            if key != labels.LEADER_WORKER_SET and present.get(key) != value:
                yield f"{name}[{key}]"
    for change in changes("", _shared(made_from.annotations), _shared(wanted.annotations)):
        yield change.path


def edited_in_place(pod_spec: Json, wanted: PodTemplate) -> Iterator[str]:
    """An image can be edited on a running pod. Admission may add a mirror or a digest."""
    for field in ("initContainers", "containers"):
        running = {each["name"]: each.get("image", "") for each in pod_spec.get(field, ())}
        for container in wanted.pod_spec.get(field, ()):
            name = container.get("name")
            image, _, digest = str(container.get("image")).rpartition("/")[2].partition("@")
            its_image, _, its_digest = running.get(name, "").rpartition("/")[2].partition("@")
            if (digest != its_digest) if digest else its_image not in (image, f"{image}:latest"):
                yield f"{field}[{name}].image"


def as_adopted(
    owner: ObjectMeta, spec: SetSpec, status: SetStatus, find: Callable[[str], Revision | None]
) -> SetSpec:
    """Each pod spec as a stored revision has it, if one means the same. Its hash then stays."""
    if not (is_asked_for(owner) and status.accepted):
        return spec
    rollout = stored_rollout(status)
    hashes = (status.accepted.revision, rollout.completed, *rollout.ways_back)
    stored = list(filter(None, map(find, hashes)))

    def reworded(clique: CliqueTemplate) -> CliqueTemplate:
        meaning = _plain(clique.spec.pod_spec), _shared(clique.annotations)
        for template in filter(None, (each.data.cliques.get(clique.name) for each in stored)):
            if (_plain(template.pod_spec), _shared(template.annotations)) == meaning:
                annotations = dict(clique.annotations)
                if shared := template.annotations.get(labels.LEADER_WORKER_SET):
                    annotations[labels.LEADER_WORKER_SET] = shared
                pods = replace(clique.spec, pod_spec=template.pod_spec)
                return replace(clique, spec=pods, annotations=annotations)
        return clique

    cliques = tuple(map(reworded, spec.template.cliques))
    return replace(spec, template=replace(spec.template, cliques=cliques))


def revision_in_spec(owner: PodCliqueSet) -> str:
    """For those who have no stored revisions at hand: the controller has worked it out."""
    metadata, status = owner.metadata, owner.status
    if (
        is_asked_for(metadata)
        and status.accepted
        and status.observed_generation == metadata.generation
    ):
        return status.accepted.revision
    return Revision.of(owner.spec.template).hash


def _shared(annotations: Mapping[str, str]) -> Any:
    """The rest of a LeaderWorkerSet's revision, such as its size and its claims."""
    return _plain(msgspec.to_builtins(identity_in(annotations)))


def _plain(value: Any, field: str = "") -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each, field) for each in value]
    if not isinstance(value, dict):
        return _amount(value) if field == "sizeLimit" else value
    if field in _USERS_KEYS:
        return {key: _amount(each) if field in _QUANTITIES else each for key, each in value.items()}
    plain = {key: _plain(each, key) for key, each in value.items()}
    return {
        key: each
        for key, each in plain.items()
        if each not in (None, [], _DEFAULTS.get((field, key)))
        and (each or key not in _SAME_AS_ABSENT_IF_EMPTY)
    }


def _amount(value: Any) -> Any:
    with suppress(ValueError):
        return parse_milli(str(value))
    return value
