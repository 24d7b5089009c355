"""`tidegate download`: what a model server's init container runs."""

from pathlib import Path
from typing import Annotated

import typer

from controller.modelserver.layout import Layout
from controller.modelserver.storage import download_model
from controller.modelserver.termination import termination_log


def download(
    uri: Annotated[
        str, typer.Argument(help="s3://, gs://, az://, http(s)://, hf://, file:// or a path.")
    ],
    folder: Annotated[Path, typer.Argument(help="Where the model goes.")],
    layout: Annotated[
        Layout, typer.Option(envvar="TIDEGATE_LAYOUT", help="How the server needs the files.")
    ] = Layout.AS_STORED,
) -> None:
    """Download a model into a folder, and unpack it if it is an archive."""
    with termination_log():
        sizes = download_model(uri, folder, layout)
    files = "1 file" if len(sizes) == 1 else f"{len(sizes)} files"
    print(f"Downloaded {files} ({sum(sizes):,} bytes) to {folder}")
