"""TensorFlow SavedModels, in TensorFlow Serving's layout of numbered version folders."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from controller.failure import Failure
from controller.modelserver.frameworks import SavedModel
from controller.modelserver.frameworks.files import contents, entries, model_root, reading
from controller.modelserver.model import Array, BadInput, Model, Tensors, TensorSpec
from controller.modelserver.tensors import cast, datatype_of

# Read once, at import. The notices would bury the line that says why a model didn't load.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

GRAPH_FILE = "saved_model.pb"
DEFAULT_SIGNATURE = "serving_default"


class Signature(Model):
    platform = "tensorflow_savedmodel"
    device = "cuda" if tf.config.list_physical_devices("GPU") else "cpu"

    def __init__(self, loaded: Any, name: str, version: str) -> None:
        self._loaded = loaded  # owns the variables, which the function holds only weakly
        self._function = loaded.signatures[name]
        self._specs = self._function.structured_input_signature[1]
        self.version = version
        self.inputs = _describe(self._specs)
        self.outputs = _describe(self._function.structured_outputs)

    def with_signature(self, name: str) -> Model:
        if name not in self._loaded.signatures:
            known = list(self._loaded.signatures)
            raise BadInput(f"signature_name: {name!r} is not one of {known}")
        return Signature(self._loaded, name, self.version)

    def predict(self, inputs: Tensors) -> Tensors:
        if len(inputs) == len(self._specs) == 1:
            inputs = dict(zip(self._specs, inputs.values(), strict=True))
        if inputs.keys() != self._specs.keys():
            raise BadInput(f"the model takes inputs {sorted(self._specs)}, got {sorted(inputs)}")
        tensors = {name: _to_tensor(inputs[name], spec, name) for name, spec in self._specs.items()}
        try:
            outputs = self._function(**tensors)
        except tf.errors.InvalidArgumentError as error:
            # The cause is the last paragraph, after the trace of where the node was defined.
            raise BadInput(error.message.strip().rpartition("\n\n")[2]) from None
        return {name: _to_array(outputs[name]) for name in sorted(outputs)}


def _numpy_dtype(dtype: Any) -> np.dtype[Any]:
    return np.dtype(np.float32 if dtype == tf.bfloat16 else dtype.as_numpy_dtype)


def _shape(spec: Any) -> tuple[int, ...]:
    sizes = [None] if spec.shape.rank is None else spec.shape.as_list()
    return tuple(-1 if size is None else size for size in sizes)


def _describe(specs: dict[str, Any]) -> list[TensorSpec]:
    return [
        TensorSpec(name, datatype_of(_numpy_dtype(spec.dtype)), _shape(spec))
        for name, spec in sorted(specs.items())
    ]


def _to_tensor(array: Array, spec: Any, name: str) -> Any:
    if not spec.shape.is_compatible_with(array.shape):
        wanted, got = list(_shape(spec)), list(array.shape)
        raise BadInput(f"{name}: the model takes shape {wanted}, got {got}")
    return tf.constant(cast(array, _numpy_dtype(spec.dtype), name), dtype=spec.dtype)


def _to_array(tensor: Any) -> Array:
    return np.asarray(tensor.numpy(), dtype=_numpy_dtype(tensor.dtype))


def load(saved: SavedModel) -> Model:
    folder, version = _newest_version(model_root(saved.folder))
    with reading(folder / GRAPH_FILE):
        loaded = tf.saved_model.load(str(folder), tags=["serve"])
    names = list(loaded.signatures)
    if DEFAULT_SIGNATURE not in names and len(names) != 1:
        raise Failure(f"it has no {DEFAULT_SIGNATURE} signature, only {names}")
    return Signature(loaded, DEFAULT_SIGNATURE if len(names) > 1 else names[0], version)


def _newest_version(root: Path) -> tuple[Path, str]:
    versions = [path for path in entries(root) if path.name.isdecimal() and path.is_dir()]
    if not versions:
        if not (root / GRAPH_FILE).is_file():
            raise Failure(f"no VERSION/{GRAPH_FILE} or {GRAPH_FILE}; {contents(root)}")
        return root, "1"
    newest = max(versions, key=lambda path: int(path.name))
    if not (newest / GRAPH_FILE).is_file():
        raise Failure(f"version {newest.name} has no {GRAPH_FILE}; {contents(newest)}")
    return newest, str(int(newest.name))
