"""The CRD's refusals once more, for objects that were stored under KServe's own CRD."""

from collections.abc import Iterator
from functools import cache
from typing import get_type_hints

from controller.api.kfservice.validation import InvalidField
from controller.api.kserve.components import (
    NO_CAP,
    ONE_SERVER,
    ONLY_CONCURRENCY,
    SERVER_KEYS,
    Component,
)
from controller.api.schema import NOT_IMPLEMENTED, UNSUPPORTED
from controller.kube.objects import Model


def check_spec(spec: Model) -> None:
    for path in unimplemented(spec):
        raise InvalidField(f"spec.{path}", NOT_IMPLEMENTED)


def check_component(component: Component) -> None:
    if component.scale_metric not in ("", "concurrency"):
        raise InvalidField("scaleMetric", ONLY_CONCURRENCY)
    if component.container_concurrency:
        raise InvalidField("containerConcurrency", NO_CAP)
    keys = [key for key in SERVER_KEYS if getattr(component, key, None)]
    if len(keys) > 1 or not (keys or component.containers):
        raise InvalidField(keys[-1] if keys else "containers", f"a component {ONE_SERVER}")


def unimplemented(value: Model) -> Iterator[str]:
    """The path of each such field that is set, at any depth."""
    refused = _refused_fields(type(value))
    for field, key in zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True):
        inner = getattr(value, field)
        if field in refused and inner:
            yield key
        elif isinstance(inner, Model):
            yield from (f"{key}.{path}" for path in unimplemented(inner))


@cache
def _refused_fields(shape: type[Model]) -> frozenset[str]:
    hints = get_type_hints(shape, include_extras=True)
    marks = {field: getattr(hint, "__metadata__", ()) for field, hint in hints.items()}
    return frozenset(field for field, each in marks.items() if UNSUPPORTED in each)
