"""KServe's annotations: those that we obey, and those that have no effect."""

from collections.abc import Mapping

from controller.api.kfservice.knative import annotated_bounds
from controller.api.kfservice.service import ACCELERATOR_ANNOTATIONS, TARGET
from controller.api.kfservice.validation import InvalidField
from controller.api.kserve.components import Component
from controller.api.kserve.service import InferenceService

_FAMILY = "serving.kserve.io/"
STOP = f"{_FAMILY}stop"
ACCELERATORS = (f"{_FAMILY}gke-accelerator", *ACCELERATOR_ANNOTATIONS)
_MODE = f"{_FAMILY}deploymentMode"
_STANDARD = ("Standard", "RawDeployment")
_KNATIVE = ("Knative", "Serverless")
_OBEYED = (STOP, _MODE, f"{_FAMILY}storageSecretName", *ACCELERATORS)
_DEFAULT_TARGET = "100"  # Knative's
_MOST_WARNINGS = 8


def check(annotations: Mapping[str, str]) -> None:
    modes = (*_STANDARD, *_KNATIVE)
    if annotations.get(_MODE, modes[0]) not in modes:
        raise InvalidField(f"metadata.annotations[{_MODE}]", f"must be one of {', '.join(modes)}")


def is_stopped(annotations: Mapping[str, str]) -> bool:
    return annotations.get(STOP, "").lower() == "true"


def accelerator(annotations: Mapping[str, str]) -> str:
    return next(filter(None, map(annotations.get, ACCELERATORS)), "")


def bounds(annotations: Mapping[str, str], component: Component) -> tuple[int, int]:
    """With no maxReplicas, KServe's Standard mode keeps the minimum and Knative has no limit."""
    minimum, (least, most) = component.min_replicas, annotated_bounds(annotations)
    if minimum is None:
        minimum = 1 if least is None else min(least, component.max_replicas or most or least)
    is_fixed = annotations.get(_MODE) in _STANDARD and not most
    return minimum, component.max_replicas or (max(1, minimum) if is_fixed else 0)


def target(annotations: Mapping[str, str], component: Component) -> str:
    if component.scale_target is None:
        return annotations.get(TARGET, _DEFAULT_TARGET)
    if annotations.get(_MODE) in _STANDARD and not component.scale_metric:
        problem = "in this deploymentMode it is a percent of CPU; set scaleMetric: concurrency"
        raise InvalidField("scaleTarget", problem)
    return str(component.scale_target)


def ignored(service: InferenceService) -> tuple[str, ...]:
    """Warnings and not refusals, as other tools may put them there."""
    keys = set(service.metadata.annotations)
    keys = keys.union(*(each.annotations for each in service.spec.components.values()))
    unknown = sorted(key for key in keys if key.startswith(_FAMILY) and key not in _OBEYED)
    return tuple(
        f"{key} has no effect, as Tidegate does not implement it"
        for key in unknown[:_MOST_WARNINGS]
    )
