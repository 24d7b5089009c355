"""Knative's autoscaling annotations: the bounds that we obey, and those that have no effect."""

import re
from collections.abc import Iterator, Mapping

from controller.api.kfservice.service import TARGET, WINDOW, KFService, ModelSpec
from controller.api.limits import MAX_REPLICAS

_FAMILY = "autoscaling.knative.dev/"
_MINIMUM = (f"{_FAMILY}min-scale", f"{_FAMILY}minScale")
_MAXIMUM = (f"{_FAMILY}max-scale", f"{_FAMILY}maxScale")
_ALREADY_SO = {
    f"{_FAMILY}class": "kpa.autoscaling.knative.dev",
    f"{_FAMILY}metric": "concurrency",
}
_MOST_WARNINGS = 8


def replica_bounds(annotations: Mapping[str, str], model: ModelSpec) -> tuple[int, int]:
    """The ModelSpec's own come first, and an annotation gives way where the two would cross."""
    own_minimum, (minimum, maximum) = model.min_replicas, annotated_bounds(annotations)
    maximum = model.max_replicas or maximum
    if own_minimum is not None:
        return own_minimum, maximum and max(maximum, own_minimum)
    return min(minimum or 0, maximum or MAX_REPLICAS), maximum


def annotated_bounds(annotations: Mapping[str, str]) -> tuple[int | None, int]:
    """The minimum if one is given, and the maximum or 0."""
    return _count(annotations, _MINIMUM), _count(annotations, _MAXIMUM) or 0


def ignored_annotations(service: KFService) -> tuple[str, ...]:
    """Warnings and not refusals, as a service that has one must go on being updated."""
    return tuple(_ignored(service))[:_MOST_WARNINGS]


def _ignored(service: KFService) -> Iterator[str]:
    annotations = service.metadata.annotations
    bounds = [replica_bounds(annotations, each) for each in service.spec.slots.values()]
    for key, text in sorted(annotations.items()):
        if not key.startswith(_FAMILY) or key in (TARGET, WINDOW) or _ALREADY_SO.get(key) == text:
            continue
        if key not in _MINIMUM + _MAXIMUM:
            yield f"{key} has no effect, as Tidegate does not implement it"
        elif not _is_count(text):
            yield f"{key} has no effect, as it is not a whole number from 0 to {MAX_REPLICAS}"
        elif int(text) not in (each[key in _MAXIMUM] for each in bounds):
            yield f"{key} has no effect, as another bound overrides it"


def _count(annotations: Mapping[str, str], keys: tuple[str, ...]) -> int | None:
    texts = (annotations.get(key, "") for key in keys)
    return next((int(text) for text in texts if _is_count(text)), None)


def _is_count(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,9}", text)) and int(text) <= MAX_REPLICAS
