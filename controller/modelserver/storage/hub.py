"""hf://OWNER/MODEL[:REVISION][/PATH]: a Hugging Face repository, or a file or folder in it."""

import glob
import logging
import os
import re

from huggingface_hub import get_token, snapshot_download
from huggingface_hub.utils.logging import set_verbosity
from huggingface_hub.utils.tqdm import disable_progress_bars

from controller.failure import Failure
from controller.modelserver.storage.folder import Folder

# KServe writes the revision after a colon, and Hugging Face's own tools after an at sign.
HUB_URI = re.compile(r"(?P<repo>[^/:@]+/[^/:@]+)([:@](?P<revision>[^/]+))?(/(?P<path>.*))?")
# Xet holds what has arrived until it is written, up to gigabytes. A download's pod has 1Gi.
XET_BUFFERS = {
    "HF_XET_RECONSTRUCTION_DOWNLOAD_BUFFER_SIZE": "128mb",
    "HF_XET_RECONSTRUCTION_DOWNLOAD_BUFFER_PERFILE_SIZE": "64mb",
    "HF_XET_RECONSTRUCTION_DOWNLOAD_BUFFER_LIMIT": "256mb",
}


def fetch(uri: str, folder: Folder) -> None:
    parts = HUB_URI.fullmatch(uri.partition("://")[2])
    if not parts:
        raise Failure("write it as hf://OWNER/MODEL[:REVISION][/PATH]")
    path = (parts["path"] or "").strip("/")
    # The library also keeps its own records there, which are no part of the model.
    snapshot = Folder(folder.root.with_name("snapshot"))
    wanted = snapshot.path(path)
    # Xet, the Hub's store for large files, takes its settings only from the environment. Its
    # cache would be under HOME, which a pod may be unable to write.
    os.environ["HF_XET_CACHE"] = str(folder.root.with_name("xet").absolute())
    for name, size in XET_BUFFERS.items():
        os.environ.setdefault(name, size)
    disable_progress_bars()
    set_verbosity(logging.ERROR)
    try:
        snapshot_download(
            parts["repo"],
            revision=parts["revision"],
            local_dir=snapshot.root,
            cache_dir=folder.root.with_name("cache"),
            allow_patterns=[glob.escape(path), f"{glob.escape(path)}/*"] if path else None,
            token=_token() or False,
        )
    # Its transports share no base class for their errors.
    except Exception as error:
        raise Failure(f"{type(error).__name__}: {error}") from None
    if wanted.is_file():
        wanted.replace(folder.path(wanted.name))
    elif wanted.is_dir():
        for entry in list(wanted.iterdir()):
            if entry.name != ".cache":
                entry.replace(folder.path(entry.name))


def _token() -> str | None:
    try:
        return get_token()
    except OSError:  # it also looks under HOME, which a pod may be unable to read
        return None
