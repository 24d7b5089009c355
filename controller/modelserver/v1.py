"""The V1 protocol, as TensorFlow Serving defined it and KServe adopted it."""

from typing import Any

from controller.modelserver.model import SOLE_INPUT, BadInput, Model, Tensors
from controller.modelserver.tensors import is_binary, to_array, to_json


def predict(model: Model, request: Any) -> dict[str, Any]:
    if not isinstance(request, dict) or len(request.keys() & {"instances", "inputs"}) != 1:
        raise BadInput('the body must be an object with either "instances" or "inputs"')
    if signature := request.get("signature_name"):
        model = model.with_signature(str(signature))
    if "instances" in request:
        return {"predictions": _as_rows(model.predict(_from_rows(request["instances"])))}
    return {"outputs": _as_columns(model.predict(_from_columns(request["inputs"])))}


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and not is_binary(value)


def _from_rows(instances: Any) -> Tensors:
    if not isinstance(instances, list) or not instances:
        raise BadInput("instances: must be a list with at least one item")
    if not _is_named(instances[0]):
        return {SOLE_INPUT: to_array(instances, "instances")}
    names = instances[0].keys()
    for index, row in enumerate(instances):
        if not isinstance(row, dict) or row.keys() != names:
            raise BadInput(f"instances[{index}]: must have the same keys as instances[0]")
    return {name: to_array([row[name] for row in instances], f"instances.{name}") for name in names}


def _from_columns(inputs: Any) -> Tensors:
    if not _is_named(inputs):
        return {SOLE_INPUT: to_array(inputs, "inputs")}
    return {name: to_array(values, f"inputs.{name}") for name, values in inputs.items()}


def _as_columns(outputs: Tensors) -> Any:
    columns = {name: to_json(array) for name, array in outputs.items()}
    return next(iter(columns.values())) if len(columns) == 1 else columns


def _as_rows(outputs: Tensors) -> Any:
    columns = _as_columns(outputs)
    if len(outputs) == 1:
        return columns
    batch_sizes = {array.shape[:1] for array in outputs.values()}
    if len(batch_sizes) != 1 or () in batch_sizes:
        raise BadInput('the model\'s outputs have no row per instance: send "inputs" instead')
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
