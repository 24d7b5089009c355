"""`tidegate serve`: the built-in model server."""

import os
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from controller.kube.logs import configure_logging
from controller.kube.process import run
from controller.modelserver.cpu_limit import fit_threads_to_cpu_limit
from controller.modelserver.frameworks import Framework, SavedModel
from controller.modelserver.layout import require_versions
from controller.modelserver.termination import termination_log

MIB = 1024 * 1024


def serve(
    framework: Annotated[Framework, typer.Option(help="What saved the model.")],
    model_name: Annotated[str, typer.Option(help="The model's name in URLs.")],
    model_dir: Annotated[Path, typer.Option(help="The model's folder.")] = Path("/mnt/models"),
    model_class_name: Annotated[
        str, typer.Option(help="The class that a PyTorch state dict is loaded into.")
    ] = "PyTorchModel",
    host: Annotated[
        str,
        typer.Option(envvar="TIDEGATE_HOST", help="The address to listen on, or * for all."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8080,
    grpc_port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, envvar="TIDEGATE_GRPC_PORT", help="Also serve V2 over gRPC."
        ),
    ] = None,
    workers: Annotated[
        int, typer.Option(min=1, envvar="TIDEGATE_WORKERS", help="Predictions that run at once.")
    ] = 1,
    max_body_mib: Annotated[
        int, typer.Option(min=1, envvar="TIDEGATE_MAX_BODY_MIB", help="The largest request body.")
    ] = 16,
    gpu: Annotated[
        bool,
        typer.Option("--gpu", envvar="TIDEGATE_GPU", help="The model is meant to run on a GPU."),
    ] = False,
    as_tensorflow_serving: Annotated[
        bool,
        typer.Option(
            "--as-tensorflow-serving",
            help="Take only numbered version folders, and open the port only after loading.",
        ),
    ] = False,
) -> None:
    """Serve one saved model over the V1 and V2 inference protocols."""
    with termination_log():
        fit_threads_to_cpu_limit(os.environ)
        try:
            # Needs NumPy, which comes with a framework; `tidegate --help` must work with none.
            from controller.modelserver.server import Settings, serve_model
        except ImportError as error:
            raise framework.not_installed(error) from None
        configure_logging("info")
        settings = Settings(model_name, host, port, workers, max_body_mib * MIB, gpu, grpc_port)
        load = SavedModel(framework, model_dir, model_class_name, gpu).load
        if as_tensorflow_serving:
            require_versions(model_dir)
            load = cache(load)
            load()
        run(partial(serve_model, settings, load))
