"""One loader for each framework. Only the one that is asked for is imported."""

from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from controller.failure import Failure
from controller.modelserver.termination import one_line

if TYPE_CHECKING:
    from controller.modelserver.model import Model


class Framework(StrEnum):
    """Each value names a module here and an extra of the package."""

    SKLEARN = "sklearn"
    XGBOOST = "xgboost"
    PYTORCH = "pytorch"
    TENSORFLOW = "tensorflow"

    def not_installed(self, error: ImportError) -> Failure:
        return Failure(f"serving {self} needs Tidegate's `{self}` extra: {one_line(error)}")


@dataclass(frozen=True)
class SavedModel:
    framework: Framework
    folder: Path
    class_name: str
    needs_gpu: bool = False

    def load(self) -> "Model":
        try:
            loader = import_module(f"{__name__}.{self.framework}")
        except ImportError as error:
            raise self.framework.not_installed(error) from None
        try:
            model: Model = loader.load(self)
        except Failure as failure:
            cause = one_line(failure)
        # Unpickling and the model's own code can raise anything, and can call sys.exit().
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {one_line(error)}"
        else:
            return model
        raise Failure(f"cannot load the {self.framework} model in {self.folder}: {cause}")
