"""PyTorch modules: a state dict beside its class, TorchScript, or an exported program."""

import inspect
import pickle
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from controller.failure import Failure
from controller.modelserver.frameworks import SavedModel
from controller.modelserver.frameworks.files import model_file, reading
from controller.modelserver.frameworks.sources import defining_file, import_file
from controller.modelserver.model import SOLE_OUTPUT, Array, BadInput, Model, Tensors
from controller.modelserver.tensors import DTYPES, cast

# PyTorch has no error type for a wrong shape: these are what its operators and guards raise.
INPUT_ERRORS = (RuntimeError, ValueError, TypeError, IndexError, AssertionError, torch.jit.Error)
RESOURCE_ERRORS = ("out of memory", "can't allocate memory", "CUDA error")


class Module(Model):
    platform = "pytorch"

    def __init__(self, module: Any) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self._module = module.to(self.device)
        floats = (weight.dtype for weight in module.parameters() if weight.is_floating_point())
        self._float = next(floats, torch.float32)
        self._argument_names = _argument_names(module)

    def predict(self, inputs: Tensors) -> Tensors:
        tensors = {name: self._to_tensor(array, name) for name, array in inputs.items()}
        try:
            return _to_arrays(self._call(tensors))
        except BadInput as refusal:
            if all(tensor.is_floating_point() for tensor in tensors.values()):
                raise
            as_given = str(refusal)
        # JSON writes 1.0 as 1, so whole numbers may be token ids or may be floats.
        try:
            return _to_arrays(self._call({name: x.to(self._float) for name, x in tensors.items()}))
        except BadInput as refusal:
            if str(refusal) == as_given:
                raise
            raise BadInput(f"as integers, {as_given}; as floats, {refusal}") from None

    def _to_tensor(self, array: Array, name: str) -> Any:
        if array.dtype.kind == "O":
            array = cast(array, DTYPES["FP64"], name)
        tensor = torch.from_numpy(array).to(self.device)
        return tensor.to(self._float) if tensor.is_floating_point() else tensor

    def _call(self, tensors: dict[str, Any]) -> Any:
        names = self._argument_names
        try:
            with torch.inference_mode():
                if tensors.keys() == set(names[: len(tensors)]):
                    return self._module(*(tensors[name] for name in names[: len(tensors)]))
                if tensors.keys() <= set(names):
                    return self._module(**tensors)
                return self._module(*tensors.values())
        except INPUT_ERRORS as error:
            if any(sign in str(error) for sign in RESOURCE_ERRORS):
                raise
            # TorchScript puts its own traceback before the cause.
            cause = str(error).strip().rpartition("\n")[2]
            shapes = {name: list(tensor.shape) for name, tensor in tensors.items()}
            raise BadInput(f"the model refused inputs of shape {shapes}: {cause}") from None


def _argument_names(module: Any) -> list[str]:
    if isinstance(module, torch.jit.ScriptModule):
        return [argument.name for argument in module.forward.schema.arguments[1:]]
    return list(inspect.signature(module.forward).parameters)


def _to_arrays(result: Any) -> Tensors:
    if isinstance(result, Mapping):
        named = dict(result)
    elif isinstance(result, tuple | list):
        named = {f"output-{index}": tensor for index, tensor in enumerate(result)}
    else:
        named = {SOLE_OUTPUT: result}
    return {str(name): _to_array(value) for name, value in named.items() if value is not None}


def _to_array(value: Any) -> Array:
    tensor = torch.as_tensor(value).cpu()
    array: Array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
    return array


def load(saved: SavedModel) -> Model:
    if saved.needs_gpu:
        _require_gpu()
    path = model_file(saved.folder, ".pt", ".pth", ".pt2")
    with reading(path), warnings.catch_warnings(action="ignore"):
        if path.suffix == ".pt2":
            zipfile.ZipFile(path).close()  # torch.export would log pages about a broken archive
            return Module(torch.export.load(path).module())
        if _is_torchscript(path):
            return Module(torch.jit.load(path, map_location="cpu").eval())
        weights = _read_state_dict(path)
    module = _find_class(path.parent, saved.class_name)()
    module.load_state_dict(weights)
    return Module(module.eval())


def _require_gpu() -> None:
    try:
        torch.cuda.init()
    # A build without CUDA raises AssertionError.
    except (RuntimeError, AssertionError) as error:
        raise Failure(f"a GPU was asked for, but PyTorch can use none: {error}") from None


def _is_torchscript(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())


def _read_state_dict(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise Failure(
            f"{path.name} is corrupt or not a state dict: save it with "
            "torch.save(model.state_dict(), ...)"
        ) from None


def _find_class(folder: Path, name: str) -> Any:
    source = defining_file(folder, name)
    if source is None:
        raise Failure(f"a state dict needs exactly one .py file that defines class {name}")
    module = import_file(source)
    if not hasattr(module, name):
        raise Failure(f"{source.name} defines no class {name}: set modelClassName")
    return getattr(module, name)
