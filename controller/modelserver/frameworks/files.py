"""Finds a model's files in the folder that the download filled."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from controller.failure import Failure
from controller.modelserver.termination import one_line

LFS_POINTER = b"version https://git-lfs"


def entries(folder: Path) -> list[Path]:
    """Leaves out what archivers, file systems and Python put beside a model."""
    clutter = (".", "__MACOSX", "__pycache__", "lost+found")
    return sorted(path for path in folder.iterdir() if not path.name.startswith(clutter))


def model_root(folder: Path) -> Path:
    """Steps into the lone folder that an archive often wraps a model in."""
    if not folder.is_dir():
        raise Failure("it is not a folder" if folder.exists() else "the folder does not exist")
    match entries(folder):
        case [only] if only.is_dir() and not only.name.isdecimal():
            return model_root(only)
    return folder


def contents(folder: Path) -> str:
    names = [path.name for path in entries(folder)]
    if not names:
        return "the folder is empty"
    return f"the folder holds {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}"


def model_file(folder: Path, *suffixes: str, signature: bytes = b"") -> Path:
    """The only file with one of the suffixes or, among several, the one called `model`.

    If none of those starts like a model, the files that do stand in, whatever their names.
    """
    root = model_root(folder)
    files = [path for path in entries(root) if path.is_file()]
    found = [path for path in files if path.suffix.lower() in suffixes]
    signed = [path for path in files if signature and re.match(signature, _start(path), re.DOTALL)]
    if signed and not any(path in signed or path.stem == "model" for path in found):
        found = signed
    if not found:
        raise Failure(f"no {' or '.join(suffixes)} file; {contents(root)}")
    chosen = found if len(found) == 1 else [path for path in found if path.stem == "model"]
    if len(chosen) != 1:
        names = ", ".join(path.name for path in found)
        raise Failure(f"several files could be the model ({names}): name exactly one model.*")
    return chosen[0]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(128)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames the file, by name, for whatever its framework raises."""
    start = _start(path)
    if not start:
        raise Failure(f"{path.name} is empty")
    if start.startswith(LFS_POINTER):
        raise Failure(f"{path.name} is a Git LFS pointer, not the model: run `git lfs pull`")
    try:
        yield
    except Failure:
        raise
    except ImportError as error:
        raise Failure(f"{path.name} needs a package that is missing: {one_line(error)}") from None
    except Exception as error:
        cause = f"{type(error).__name__}: {one_line(error)}"
        raise Failure(f"{path.name} is corrupt or incompatible ({cause})") from None
