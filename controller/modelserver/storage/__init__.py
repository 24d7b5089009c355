"""Downloads a model. Each kind of source is a module with `fetch(uri, folder)`."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from controller.failure import Failure
from controller.modelserver.layout import Layout, move_as_versions
from controller.modelserver.storage.archives import is_archive, unpack
from controller.modelserver.storage.folder import Folder, staging
from controller.modelserver.termination import one_line

SOURCES = {
    "file": "local",
    "http": "web",
    "https": "web",
    "s3": "buckets",
    "gs": "buckets",
    "az": "buckets",
    "abfs": "buckets",
    "abfss": "buckets",
    "hf": "hub",
    "storage-config": "buckets",
}
AZURE_BLOB_URL = re.compile(r"https://[^/.]+\.blob\.core\.windows\.net/", re.IGNORECASE)


def download_model(uri: str, destination: Path, layout: Layout = Layout.AS_STORED) -> list[int]:
    """Returns the files' sizes. Nothing appears in `destination` until everything has arrived."""
    try:
        return _download(uri.strip(), destination, layout)
    except (Failure, OSError, ValueError) as error:
        message = f"cannot download {uri.strip()}: {one_line(error)}"
        raise Failure(without_secrets(message)) from None


def without_secrets(text: str) -> str:
    """Drops passwords and signatures from URLs, since the text ends up in a resource's status."""
    text = re.sub(r"(://)[^/\s@:]*:[^/\s]*@", r"\1", text)
    return re.sub(r"(://[^\s?]*)\?\S*?(?=:?(\s|$))", r"\1", text)


def _download(uri: str, destination: Path, layout: Layout) -> list[int]:
    fetch = _source(uri)
    with staging(destination) as stage:
        model = Folder(stage / "fetched")
        fetch(uri, model)
        match model.files():
            case [only] if is_archive(only):
                model = Folder(stage / "unpacked")
                unpack(only, model)
        sizes = [path.stat().st_size for path in model.files()]
        if not sizes:
            raise Failure("there are no files there")
        if layout is Layout.TENSORFLOW_SERVING:
            stored, model = model, Folder(stage / "versions")
            move_as_versions(stored.root, model.root)
        model.move_into(destination)
        return sizes


def _source(uri: str) -> Callable[[str, Folder], None]:
    if not uri:
        raise Failure("the URI is empty")
    scheme = uri.partition("://")[0].lower() if "://" in uri else "file"
    if scheme == "pvc":
        raise Failure("only a pod can read a claim: give the path where it is mounted")
    if scheme not in SOURCES:
        raise Failure(f"the scheme {scheme!r} is not one of {', '.join(SOURCES)}")
    name = "buckets" if AZURE_BLOB_URL.match(uri) else SOURCES[scheme]
    try:
        fetch: Callable[[str, Folder], None] = import_module(f"{__name__}.{name}").fetch
    except ImportError as error:
        raise Failure(f"it needs Tidegate's `storage` extra: {error}") from None
    return fetch
