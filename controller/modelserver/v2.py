"""The V2 protocol (Open Inference Protocol), in JSON."""

import math
import uuid
from dataclasses import asdict
from typing import Annotated, Any

import msgspec

from controller.modelserver.model import Array, BadInput, Model, Tensors
from controller.modelserver.tensors import DTYPES, cast, datatype_of, to_array, to_json

MOST_DIMENSIONS = 32


class Input(msgspec.Struct):
    name: str
    shape: Annotated[
        list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(max_length=MOST_DIMENSIONS)
    ]
    datatype: str
    data: Any


class RequestedOutput(msgspec.Struct):
    name: str


class InferenceRequest(msgspec.Struct):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: list[RequestedOutput] | None = None


def metadata(model: Model, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "versions": [model.version],
        "platform": model.platform,
        "inputs": [asdict(spec) for spec in model.inputs],
        "outputs": [asdict(spec) for spec in model.outputs],
    }


def infer(model: Model, body: Any, *, name: str) -> dict[str, Any]:
    try:
        request = msgspec.convert(body, InferenceRequest, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"the body is not an inference request: {error}") from None
    outputs = _select(model.predict(_read_inputs(request.inputs)), request.outputs)
    return {
        "model_name": name,
        "model_version": model.version,
        "id": request.id or str(uuid.uuid4()),
        "outputs": [_write_output(output, array) for output, array in outputs.items()],
    }


def _read_inputs(inputs: list[Input]) -> Tensors:
    tensors: Tensors = {}
    for index, tensor in enumerate(inputs):
        if tensor.name in tensors:
            raise BadInput(f"inputs[{index}].name: {tensor.name!r} is given twice")
        tensors[tensor.name] = _read_input(tensor, f"inputs[{index}]")
    return tensors


def _read_input(tensor: Input, field: str) -> Array:
    if tensor.datatype not in DTYPES:
        raise BadInput(f"{field}.datatype: {tensor.datatype!r} is not one of {', '.join(DTYPES)}")
    array = to_array(tensor.data, f"{field}.data")
    is_flat = array.ndim <= 1 and array.size == math.prod(tensor.shape)
    if not is_flat and list(array.shape) != tensor.shape:
        raise BadInput(f"{field}.shape: is {tensor.shape}, but data has shape {list(array.shape)}")
    return cast(array, DTYPES[tensor.datatype], f"{field}.data").reshape(tensor.shape)


def _select(outputs: Tensors, requested: list[RequestedOutput] | None) -> Tensors:
    if not requested:
        return outputs
    for index, output in enumerate(requested):
        if output.name not in outputs:
            raise BadInput(f"outputs[{index}].name: {output.name!r} is not one of {list(outputs)}")
    return {output.name: outputs[output.name] for output in requested}


def _write_output(name: str, array: Array) -> dict[str, Any]:
    return {
        "name": name,
        "shape": list(array.shape),
        "datatype": datatype_of(array.dtype),
        "data": to_json(array.reshape(-1)),
    }
