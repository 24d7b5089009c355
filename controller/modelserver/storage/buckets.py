"""S3, Google Cloud Storage and Azure Blob Storage: one object, or all those under a prefix."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import AzureStore, GCSStore, S3Store

from controller.failure import Failure
from controller.modelserver.storage.credentials import OPT_IN, Location, locate
from controller.modelserver.storage.folder import CHUNK_BYTES, Folder

Store = S3Store | GCSStore | AzureStore

STORES: dict[str, Any] = {"s3": S3Store, "gcs": GCSStore, "azure": AzureStore}
PARALLEL_OBJECTS = 8
# The client's default of 30 s covers a whole body. A large model need only keep coming.
TIMEOUTS = {"timeout": timedelta(days=1), "read_timeout": timedelta(seconds=120)}
RETRIES = {"max_retries": 5}


def fetch(uri: str, folder: Folder) -> None:
    location = locate(uri, os.environ)
    try:
        store = STORES[location.cloud](
            location.bucket,
            config=location.config,
            client_options=TIMEOUTS | location.client_options,
            retry_config=RETRIES,
        )
        _fetch(store, location.key, folder)
    except (BaseError, FileNotFoundError) as error:
        raise Failure(_explain(error, location)) from None


def _fetch(store: Store, key: str, folder: Folder) -> None:
    try:
        sizes = {item["path"]: item["size"] for page in store.list(key or None) for item in page}
    except BaseError:
        # A reader may be allowed one object but no listing.
        if not _is_object(store, key):
            raise
        sizes = {}
    sizes.pop(key, None)
    if sizes:
        _fetch_tree(store, key, sizes, folder)
    elif _is_object(store, key):
        _fetch_object(store, key, PurePosixPath(key).name, folder)


def _is_object(store: Store, key: str) -> bool:
    try:
        return bool(key) and store.head(key)["size"] > 0
    except (BaseError, FileNotFoundError):
        return False


def _fetch_tree(store: Store, prefix: str, sizes: dict[str, int], folder: Folder) -> None:
    parents = {str(parent) for key in sizes for parent in PurePosixPath(key).parents}

    def fetch_one(key: str) -> None:
        name = key.removeprefix(f"{prefix}/")
        # Consoles mark a folder with an empty object, `name/`, which is listed without its slash.
        if sizes[key] == 0 and (key in parents or not _exists(store, key)):
            folder.make_folder(name)
        else:
            _fetch_object(store, key, name, folder)

    with ThreadPoolExecutor(PARALLEL_OBJECTS) as pool:
        list(pool.map(fetch_one, sizes))


def _exists(store: Store, key: str) -> bool:
    try:
        store.head(key)
    except FileNotFoundError:
        return False
    return True


def _fetch_object(store: Store, key: str, name: str, folder: Folder) -> None:
    with folder.create(name) as file:
        for chunk in store.get(key).stream(min_chunk_size=CHUNK_BYTES):
            file.write(chunk)


def _explain(error: Exception, location: Location) -> str:
    text = str(error).partition("Debug source:")[0]
    if answer := re.search(r"<Code>(.*?)</Code>.*?<Message>(.*?)</Message>", text, re.DOTALL):
        text = f"{answer[1]}: {answer[2]}"
    if location.anonymous and re.search(r"Denied|Forbidden|Unauthorized|Authentication", text):
        return f"{text} (no credentials were given; for workload identity set {OPT_IN}=true)"
    return text
