"""file:// and plain paths. Copies, since the server doesn't mount the source."""

import shutil
from pathlib import Path
from urllib.parse import unquote

from controller.failure import Failure
from controller.modelserver.storage.folder import CHUNK_BYTES, STAGE, Folder

# The root of a volume has a lost+found that only root can read.
SKIPPED = {"lost+found", STAGE}


def fetch(uri: str, folder: Folder) -> None:
    source = _path_of(uri)
    if not source.exists():
        raise Failure(f"{source} does not exist")
    if source.is_dir() and folder.root.resolve().is_relative_to(source.resolve()):
        raise Failure("the destination is inside the source")
    _copy(source, "" if source.is_dir() else source.name, folder, frozenset())


def _path_of(uri: str) -> Path:
    if "://" not in uri:
        return Path(uri)
    text = uri.partition("://")[2]
    if text.startswith("localhost/"):
        text = text.removeprefix("localhost")
    # People write both file:///my models and file:///my%20models.
    return Path(text) if Path(text).exists() else Path(unquote(text))


def _copy(source: Path, name: str, folder: Folder, ancestors: frozenset[Path]) -> None:
    if source.is_file():
        with source.open("rb") as content, folder.create(name) as file:
            shutil.copyfileobj(content, file, CHUNK_BYTES)
        return
    if not source.is_dir():
        raise Failure(f"{source} is a broken link or a special file")
    real = source.resolve()
    if real in ancestors:
        raise Failure(f"{source} links to a folder that contains it")
    folder.make_folder(name)
    for entry in source.iterdir():
        if entry.name not in SKIPPED:
            _copy(entry, str(Path(name, entry.name)), folder, ancestors | {real})
