"""Puts the refusal of a generated set or pod in the terms of the ModelSpec that it came from."""

import re

import msgspec

from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import with_defaults
from controller.api.grove.validation import problems
from controller.api.kfservice.catalog import CatalogError
from controller.api.kfservice.service import ModelSpec
from controller.api.kfservice.validation import InvalidField
from controller.kube.objects import Json, ObjectMeta

_POD_FIELDS = re.compile(
    r"nodeSelector|tolerations|serviceAccountName|priorityClassName|affinity|imagePullSecrets"
    r"|runtimeClassName|terminationGracePeriodSeconds"
)
_POD_SPEC = "spec.template.cliques[0].spec.podSpec."
_SERVER = "containers[0]"


def check_set(model: ModelSpec, body: Json) -> None:
    """Raises what `blame` gives, if the set's own reconciler would refuse it."""
    spec = with_defaults(msgspec.convert(body["spec"], SetSpec), None)
    for problem in problems(ObjectMeta(name=body["metadata"]["name"]), spec):
        path, _, message = problem.partition(": ")
        raise blame(model, path, message)


def check_counts(model: ModelSpec, name: str) -> None:
    """For a revision that has its set. Only its groups' counts can have changed since."""
    if model.gang and model.gang.template.pod_clique_scaling_groups:
        spec = {"template": msgspec.to_builtins(model.gang.template)}
        check_set(model, {"metadata": {"name": name}, "spec": spec})


def blame(model: ModelSpec, path: str, problem: str) -> InvalidField | CatalogError:
    """`path` is in the revision's PodCliqueSet."""
    if model.gang:
        inside = path.startswith("spec.template")
        return InvalidField(f"gang{path.removeprefix('spec') if inside else ''}", problem)
    field, kind = path.removeprefix(_POD_SPEC), model.kinds[0]
    own_volumes = tuple(f"volumes[{index}]" for index in range(len(model.volumes)))
    if _POD_FIELDS.match(field) or field.startswith(own_volumes):
        return InvalidField(field, problem)
    if own := _in_pod(model, field):
        return InvalidField(f"pod.{own}", problem)
    if field.startswith("volumes") and model.framework:
        return InvalidField(f"{kind}.modelUri", problem)
    in_server = field.removeprefix(_SERVER) if field.startswith(_SERVER) else ""
    if model.custom and not field.startswith("initContainers"):
        return InvalidField(f"custom.container{in_server}", problem)
    if in_server.startswith(".resources"):
        return InvalidField(f"{kind}{in_server}", problem)
    if model.framework and _first_part(in_server[1:]) in model.framework.overrides:
        return InvalidField(f"{kind}.overrides{in_server}", problem)
    return CatalogError(f"the runtime catalog makes a pod that is refused: {field}: {problem}")


def _in_pod(model: ModelSpec, field: str) -> str:
    """The path in `model.pod`, if the field came from there. The server is not among those."""
    if found := re.match(r"(containers|initContainers)\[([0-9]+)\]", field):
        position = int(found[2]) - (found[1] == "containers")
        is_own = 0 <= position < len(model.pod.get(found[1]) or ())
        return f"{found[1]}[{position}]{field[found.end() :]}" if is_own else ""
    return field if _first_part(field) in model.pod else ""


def _first_part(path: str) -> str:
    return re.split(r"[.\[]", path)[0]
