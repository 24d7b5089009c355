"""The V2 protocol (Open Inference Protocol): its JSON, and what its gRPC form shares."""

import math
import uuid
from collections.abc import Container
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any

import msgspec

from controller.modelserver import binary
from controller.modelserver.model import Array, BadInput, Model, Tensors
from controller.modelserver.tensors import DTYPES, cast, datatype_of, to_array, to_json

MOST_DIMENSIONS = 32


class Parameters(msgspec.Struct):
    binary_data_size: Annotated[int, msgspec.Meta(ge=0)] | None = None  # of an input
    binary_data: bool | None = None  # of a requested output
    binary_data_output: bool | None = None  # of the request


class Input(msgspec.Struct):
    name: str
    shape: Annotated[
        list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(max_length=MOST_DIMENSIONS)
    ]
    datatype: str
    data: Any = None
    parameters: Parameters | None = None


class RequestedOutput(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class InferenceRequest(msgspec.Struct):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: list[RequestedOutput] | None = None
    parameters: Parameters | None = None


def server_metadata() -> dict[str, Any]:
    return {
        "name": "tidegate",
        "version": version("tidegate"),
        "extensions": ["binary_tensor_data"],
    }


def metadata(model: Model, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "versions": [model.version],
        "platform": model.platform,
        "inputs": [asdict(spec) for spec in model.inputs],
        "outputs": [asdict(spec) for spec in model.outputs],
    }


def infer(model: Model, body: Any, *, name: str, attached: bytes = b"") -> dict[str, Any]:
    """An output's `data` is bytes if it was asked for in binary. See `detach`."""
    try:
        request = msgspec.convert(body, InferenceRequest, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"the body is not an inference request: {error}") from None
    requested = request.outputs or []
    inputs = _read_inputs(request.inputs, memoryview(attached))
    outputs = select(model, inputs, [each.name for each in requested])
    by_default = bool(request.parameters and request.parameters.binary_data_output)
    chosen = {x.name: x.parameters.binary_data for x in requested if x.parameters}
    return {
        "model_name": name,
        "model_version": model.version,
        "id": request.id or str(uuid.uuid4()),
        "outputs": [
            _write_output(
                output, array, by_default if chosen.get(output) is None else chosen[output]
            )
            for output, array in outputs.items()
        ],
    }


def detach(reply: dict[str, Any]) -> list[bytes]:
    """Takes out the data that goes after the JSON."""
    return [each.pop("data") for each in reply["outputs"] if isinstance(each["data"], bytes)]


def check_input(name: str, datatype: str, earlier: Container[str], field: str) -> None:
    if name in earlier:
        raise BadInput(f"{field}.name: {name!r} is given twice")
    if datatype not in DTYPES:
        raise BadInput(f"{field}.datatype: {datatype!r} is not one of {', '.join(DTYPES)}")


def _read_inputs(inputs: list[Input], attached: memoryview) -> Tensors:
    tensors: Tensors = {}
    for index, tensor in enumerate(inputs):
        field, size = f"inputs[{index}]", (tensor.parameters or Parameters()).binary_data_size
        check_input(tensor.name, tensor.datatype, tensors, field)
        if (size is None) == (tensor.data is None):
            raise BadInput(f"{field}: needs either `data` or parameters.binary_data_size")
        if size is None:
            tensors[tensor.name] = _read_input(tensor, field)
            continue
        if size > len(attached):
            raise BadInput(f"{field}: has {size} bytes of data, but {len(attached)} are left")
        tensors[tensor.name] = binary.decode(attached[:size], tensor.datatype, tensor.shape, field)
        attached = attached[size:]
    if attached:
        raise BadInput(f"the body ends in {len(attached)} bytes that belong to no input")
    return tensors


def _read_input(tensor: Input, field: str) -> Array:
    array = to_array(tensor.data, f"{field}.data")
    is_flat = array.ndim <= 1 and array.size == math.prod(tensor.shape)
    if not is_flat and list(array.shape) != tensor.shape:
        raise BadInput(f"{field}.shape: is {tensor.shape}, but data has shape {list(array.shape)}")
    return cast(array, DTYPES[tensor.datatype], f"{field}.data").reshape(tensor.shape)


def select(model: Model, inputs: Tensors, names: list[str]) -> Tensors:
    """The outputs of these names or, with none, those of `predict`."""
    outputs = {} if names and set(names) <= set(model.methods) else model.predict(inputs)
    for index, name in enumerate(names):
        if name in model.methods and name not in outputs:
            outputs[name] = model.methods[name](inputs)
        if name not in outputs:
            known = list(dict.fromkeys([*outputs, *model.methods]))
            raise BadInput(f"outputs[{index}].name: {name!r} is not one of {known}")
    return {name: outputs[name] for name in names or outputs}


def _write_output(name: str, array: Array, in_binary: bool | None) -> dict[str, Any]:
    output = {"name": name, "shape": list(array.shape), "datatype": datatype_of(array.dtype)}
    if not in_binary:
        return output | {"data": to_json(array.reshape(-1))}
    data = binary.encode(array)
    return output | {"parameters": {"binary_data_size": len(data)}, "data": data}
