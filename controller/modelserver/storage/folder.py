"""The only way that a name from outside becomes a path on disk."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from controller.failure import Failure

STAGE = ".tidegate-download"
CHUNK_BYTES = 1024 * 1024


class Folder:
    """Starts empty and never holds a link, so a relative name with no `..` stays inside it."""

    def __init__(self, root: Path) -> None:
        root.mkdir()
        self.root = root

    def path(self, name: str) -> Path:
        # Windows archivers write backslashes.
        relative = PurePosixPath(name.replace("\\", "/"))
        if relative.is_absolute() or ".." in relative.parts:
            raise Failure(f"{name!r} would be written outside the model folder")
        if STAGE in relative.parts:
            raise Failure(f"{name!r} uses the reserved name {STAGE}")
        return self.root / relative

    def make_folder(self, name: str) -> None:
        self.path(name).mkdir(parents=True, exist_ok=True)

    def create(self, name: str) -> BinaryIO:
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")

    def files(self) -> list[Path]:
        return [path for path in self.root.rglob("*") if path.is_file()]

    def move_into(self, destination: Path) -> None:
        _merge(self.root, destination)


def _merge(source: Path, destination: Path) -> None:
    """Replaces files of the same name, keeps the others, and follows no link that it finds."""
    for entry in list(source.iterdir()):
        target = destination / entry.name
        if target.is_symlink() or (entry.is_dir() and target.is_file()):
            target.unlink()
        if entry.is_dir() and target.is_dir():
            _merge(entry, target)
        else:
            entry.replace(target)


@contextmanager
def staging(destination: Path) -> Iterator[Path]:
    """Scratch space inside the destination, which is often the only writable volume."""
    stage = destination / STAGE
    if stage.is_symlink():
        stage.unlink()
    elif stage.exists():  # left by a run that was killed
        shutil.rmtree(stage)
    stage.mkdir(parents=True)
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)
