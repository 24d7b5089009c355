"""TensorFlow Serving loads only numbered folders, and waits for ever if it finds none."""

import re
from enum import StrEnum
from pathlib import Path

from controller.failure import Failure
from controller.modelserver.frameworks.files import contents, entries, model_root

_GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")


class Layout(StrEnum):
    AS_STORED = "as-stored"
    TENSORFLOW_SERVING = "tensorflow-serving"


def require_versions(folder: Path) -> None:
    if not folder.is_dir():
        raise Failure(f"{folder} is not a folder")
    if not any(re.fullmatch("[0-9]+", path.name) and path.is_dir() for path in entries(folder)):
        needs = "TensorFlow Serving needs a numbered folder, as in 1/saved_model.pb"
        raise Failure(f"{needs}; {contents(folder)}")


def move_as_versions(source: Path, target: Path) -> None:
    """Drops a wrapping folder, and makes a bare SavedModel version 1. `target` is empty."""
    root = model_root(source)
    try:
        require_versions(root)
    except Failure:
        if not any((root / name).is_file() for name in _GRAPH_FILES):
            raise
        target /= "1"
    root.replace(target)
