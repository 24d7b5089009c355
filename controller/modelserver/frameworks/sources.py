"""The Python files that a model brings along."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from controller.failure import Failure
from controller.modelserver.frameworks.files import entries
from controller.modelserver.termination import one_line


def defining_file(folder: Path, name: str) -> Path | None:
    """Among several files, a training script that merely uses the name must not be run."""
    sources = [path for path in entries(folder) if path.suffix == ".py"]
    definition = re.compile(rf"\b(class|def) {re.escape(name)}\b".encode())
    if len(sources) > 1:
        sources = [path for path in sources if definition.search(path.read_bytes())]
    return sources[0] if len(sources) == 1 else None


def import_file(source: Path) -> ModuleType:
    _make_importable(source.parent)
    # The file's own name could hide an installed module.
    spec = spec_from_file_location("served_model", source)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise Failure(f"{source.name} failed: {type(error).__name__}: {one_line(error)}") from None
    return module


@contextmanager
def unpickling_from(folder: Path) -> Iterator[None]:
    """A pickle names its classes by module, which is `__main__` if their script saved it."""
    imported, main = cache(import_file), vars(sys.modules["__main__"])

    def find(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        source = defining_file(folder, name)
        if source is None or not hasattr(imported(source), name):
            raise Failure(f"it needs exactly one .py file beside it that defines {name}")
        return getattr(imported(source), name)

    _make_importable(folder)
    main["__getattr__"] = find
    try:
        yield
    finally:
        del main["__getattr__"]


def _make_importable(folder: Path) -> None:
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True
