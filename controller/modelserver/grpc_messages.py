"""The Open Inference Protocol's messages, with only the fields that we use.

Protobuf builds them from this table. Generated code would tie us to one of its versions, and
would clash with a model's own import of `kserve` or `tritonclient`.
"""

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

SERVICE = "inference.GRPCInferenceService"

_MODEL = {1: "string name", 2: "string version"}
_TENSOR = {1: "string name", 2: "string datatype", 3: "repeated int64 shape"}
_INFERENCE = {1: "string model_name", 2: "string model_version", 3: "string id"}
_MESSAGES = {
    "Flag": {1: "bool value"},  # `live` or `ready`
    "Model": _MODEL,
    "ServerMetadata": _MODEL | {3: "repeated string extensions"},
    "ModelMetadata": {
        1: "string name",
        2: "repeated string versions",
        3: "string platform",
        4: "repeated Tensor inputs",
        5: "repeated Tensor outputs",
    },
    "Contents": {
        1: "repeated bool bool_contents",
        2: "repeated int32 int_contents",
        3: "repeated int64 int64_contents",
        4: "repeated uint32 uint_contents",
        5: "repeated uint64 uint64_contents",
        6: "repeated float fp32_contents",
        7: "repeated double fp64_contents",
        8: "repeated bytes bytes_contents",
    },
    "Tensor": _TENSOR | {5: "Contents contents"},
    "RequestedOutput": {1: "string name"},
    "InferRequest": _INFERENCE
    | {
        5: "repeated Tensor inputs",
        6: "repeated RequestedOutput outputs",
        7: "repeated bytes raw_input_contents",
    },
    "InferResponse": _INFERENCE
    | {5: "repeated Tensor outputs", 6: "repeated bytes raw_output_contents"},
    "StreamResponse": {1: "string error_message", 2: "InferResponse infer_response"},
}


def _field(number: int, declaration: str) -> FieldDescriptorProto:
    *repeated, kind, name = declaration.split()
    label = FieldDescriptorProto.LABEL_REPEATED if repeated else FieldDescriptorProto.LABEL_OPTIONAL
    field = FieldDescriptorProto(name=name, number=number, label=label)
    if kind in _MESSAGES:
        field.type, field.type_name = FieldDescriptorProto.TYPE_MESSAGE, f".{kind}"
    else:
        field.type = FieldDescriptorProto.Type.Value(f"TYPE_{kind.upper()}")
    return field


def _build() -> dict[str, Any]:
    file = FileDescriptorProto(name="inference.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        file.message_type.add(name=name, field=[_field(*each) for each in fields.items()])
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _build()
Flag = _CLASSES["Flag"]
Model = _CLASSES["Model"]
ServerMetadata = _CLASSES["ServerMetadata"]
ModelMetadata = _CLASSES["ModelMetadata"]
InferRequest = _CLASSES["InferRequest"]
InferResponse = _CLASSES["InferResponse"]
StreamResponse = _CLASSES["StreamResponse"]
