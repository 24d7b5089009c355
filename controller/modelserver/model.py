"""What the protocols need from a model, whatever its framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]

# The names that KServe gives to a model's only input and output.
SOLE_INPUT = "input-0"
SOLE_OUTPUT = "output-0"


class BadInput(Exception):
    """The request is at fault, and the message says how."""


@dataclass(frozen=True)
class TensorSpec:
    name: str
    datatype: str
    shape: tuple[int, ...]  # -1 stands for any size


class Model(ABC):
    platform: str
    version = "1"
    device = "cpu"
    # Empty where the saved model doesn't describe itself.
    inputs: Sequence[TensorSpec] = ()
    outputs: Sequence[TensorSpec] = ()
    # Outputs that are worked out only for a request that names them.
    methods: Mapping[str, Callable[[Tensors], Array]] = {}

    @abstractmethod
    def predict(self, inputs: Tensors) -> Tensors:
        """Blocks. Raises BadInput for inputs that the model can't take."""

    def with_signature(self, name: str) -> "Model":
        raise BadInput(f"signature_name: a {self.platform} model has no signature {name!r}")
