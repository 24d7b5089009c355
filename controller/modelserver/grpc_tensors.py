"""An inference in gRPC's messages, whose tensors are either raw bytes or typed lists."""

import math
import uuid
from typing import Any

import numpy as np

from controller.modelserver import binary, v2
from controller.modelserver.grpc_messages import InferResponse
from controller.modelserver.model import Array, BadInput, Model, Tensors
from controller.modelserver.tensors import DTYPES, cast, datatype_of

# FP16 has no list, and can only be raw.
_LISTS = {
    "BOOL": "bool_contents",
    **dict.fromkeys(("INT8", "INT16", "INT32"), "int_contents"),
    "INT64": "int64_contents",
    **dict.fromkeys(("UINT8", "UINT16", "UINT32"), "uint_contents"),
    "UINT64": "uint64_contents",
    "FP32": "fp32_contents",
    "FP64": "fp64_contents",
    "BYTES": "bytes_contents",
}


def infer(model: Model, request: Any) -> Any:
    """The reply is raw if the request is, or if one of its outputs must be."""
    outputs = v2.select(model, _read_inputs(request), [each.name for each in request.outputs])
    datatypes = {name: datatype_of(array.dtype) for name, array in outputs.items()}
    raw = request.raw_input_contents or not set(datatypes.values()) <= _LISTS.keys()
    reply = InferResponse(
        model_name=request.model_name,
        model_version=model.version,
        id=request.id or str(uuid.uuid4()),
    )
    for name, array in outputs.items():
        datatype = datatypes[name]
        tensor = reply.outputs.add(name=name, datatype=datatype, shape=array.shape)
        if raw:
            reply.raw_output_contents.append(binary.encode(array))
        else:
            values = binary.texts_of(array) if datatype == "BYTES" else array.reshape(-1).tolist()
            getattr(tensor.contents, _LISTS[datatype]).extend(values)
    return reply


def _read_inputs(request: Any) -> Tensors:
    raw, count = request.raw_input_contents, len(request.inputs)
    if not count:
        raise BadInput("inputs: is empty")
    if raw and len(raw) != count:
        raise BadInput(f"raw_input_contents: has {len(raw)} entries for {count} inputs")
    tensors: Tensors = {}
    for index, tensor in enumerate(request.inputs):
        field, shape = f"inputs[{index}]", list(tensor.shape)
        v2.check_input(tensor.name, tensor.datatype, tensors, field)
        if len(shape) > v2.MOST_DIMENSIONS or min(shape, default=1) < 1:
            raise BadInput(f"{field}.shape: needs at most {v2.MOST_DIMENSIONS} sizes, each above 0")
        if not raw:
            tensors[tensor.name] = _read_list(tensor, shape, field)
        elif tensor.contents.ListFields():
            raise BadInput(f"{field}.contents: can't be given with raw_input_contents")
        else:
            data = memoryview(raw[index])
            tensors[tensor.name] = binary.decode(data, tensor.datatype, shape, field)
    return tensors


def _read_list(tensor: Any, shape: list[int], field: str) -> Array:
    if not (name := _LISTS.get(tensor.datatype)):
        raise BadInput(f"{field}: {tensor.datatype} can only be given in raw_input_contents")
    values = list(getattr(tensor.contents, name))
    if len(values) != math.prod(shape):
        raise BadInput(f"{field}.shape: is {shape}, but contents.{name} has {len(values)} values")
    if tensor.datatype == "BYTES":
        return np.array([binary.as_text(each) for each in values], dtype=object).reshape(shape)
    array = np.array(values, dtype=np.uint64 if tensor.datatype == "UINT64" else None)
    return cast(array, DTYPES[tensor.datatype], f"{field}.contents").reshape(shape)
