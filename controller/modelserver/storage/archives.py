"""Unpacks archives member by member, so that no link, device or mode is ever recreated."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO

from controller.failure import Failure
from controller.modelserver.storage.folder import CHUNK_BYTES, Folder

# By name, not by content: a PyTorch file is a zip too, and must stay whole.
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((*TAR_SUFFIXES, ".zip", ".gz"))


def unpack(archive: Path, folder: Folder) -> None:
    name = archive.name.lower()
    try:
        if name.endswith(TAR_SUFFIXES):
            _unpack_tar(archive, folder)
        elif name.endswith(".zip"):
            _unpack_zip(archive, folder)
        else:
            with gzip.open(archive) as content, folder.create(archive.stem) as file:
                shutil.copyfileobj(content, file, CHUNK_BYTES)
    # zipfile raises RuntimeError for a password or a compression method that it doesn't know.
    except (*DAMAGE, RuntimeError) as error:
        raise Failure(f"{archive.name} can't be unpacked: {error}") from None


def _unpack_tar(path: Path, folder: Folder) -> None:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isdir():
                folder.make_folder(member.name)
                continue
            with _content_of(member, archive) as content, folder.create(member.name) as file:
                shutil.copyfileobj(content, file, CHUNK_BYTES)
        _require_whole(archive)


def _require_whole(archive: tarfile.TarFile) -> None:
    """tarfile takes a cut between members for the end, and stops short of the checksum."""
    stream = archive.fileobj
    assert stream is not None
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it is cut short or damaged")
    while stream.read(CHUNK_BYTES):
        pass


def _content_of(member: tarfile.TarInfo, archive: tarfile.TarFile) -> IO[bytes]:
    """A link to another member reads as that member's content."""
    try:
        content = archive.extractfile(member)
    except (KeyError, RecursionError):
        content = None
    if content is None:
        raise Failure(f"{member.name!r} is neither a file nor a link to a file in the archive")
    return content


def _unpack_zip(path: Path, folder: Folder) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                raise Failure(f"{member.filename!r} is a link: zip the file itself")
            if member.filename.endswith(("/", "\\")):
                folder.make_folder(member.filename)
                continue
            with archive.open(member) as content, folder.create(member.filename) as file:
                shutil.copyfileobj(content, file, CHUNK_BYTES)
