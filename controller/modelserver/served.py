"""The model that a server has, as HTTP and gRPC both address it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TypeVar

from controller.modelserver.model import Model
from controller.modelserver.termination import one_line

_T = TypeVar("_T")


class NoSuchModel(Exception):
    pass


class StillLoading(Exception):
    pass


class Served:
    def __init__(self, name: str, workers: Executor) -> None:
        self.name = name
        self.model: Model | None = None
        self._workers = workers

    def find(self, name: str, version: str) -> Model:
        """An empty `version` means any."""
        if name != self.name:
            raise NoSuchModel(f"no model {name!r} here: this server has {self.name!r}")
        if self.model is None:
            raise StillLoading(f"model {name!r} is still loading")
        if version not in ("", self.model.version):
            raise NoSuchModel(f"only version {self.model.version} of model {name!r} is served")
        return self.model

    async def on_worker(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._workers, work)


def failure_of(error: Exception) -> str:
    return f"the model failed: {type(error).__name__}: {one_line(error)}"
