"""The flags that kubectl users expect, and the connection that they describe."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from controller.api.grove.template import DNS_LABEL
from controller.failure import Failure
from controller.kube.client import Client, connect
from controller.kube.errors import KubeError

T = TypeVar("T")


class Format(StrEnum):
    text = "text"
    json = "json"


Name = Annotated[
    str, Argument(metavar="NAME", help="NAME or KIND/NAME, as in pcs/llm or isvc/iris.")
]
Namespace = Annotated[str | None, Option("--namespace", "-n", help="Default: the context's.")]
Context = Annotated[str | None, Option(help="The kubeconfig's context to use.")]
Kubeconfig = Annotated[Path | None, Option(help="Default: $KUBECONFIG, else ~/.kube/config.")]
Output = Annotated[Format, Option("--output", "-o", help="The output's format.")]


@dataclass(frozen=True)
class Access:
    kubeconfig: Path | None = None
    context: str | None = None
    namespace: str | None = None

    def __post_init__(self) -> None:
        if self.namespace and not re.fullmatch(DNS_LABEL, self.namespace):
            raise Failure(f"--namespace: {self.namespace!r} is not a namespace's name")

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        try:
            async with connect(self.kubeconfig, context=self.context) as client:
                client.namespace = self.namespace or client.namespace
                yield client
        except KubeError as error:
            raise Failure(str(error)) from error

    def run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with self.connect() as client:
                return await work(client)

        return asyncio.run(connected())

    def flags(self, namespace: str = "") -> str:
        """What a suggested command needs in order to reach the same cluster."""
        words = ["-n", namespace] if namespace else []
        words += ["--context", self.context] if self.context else []
        words += ["--kubeconfig", str(self.kubeconfig)] if self.kubeconfig else []
        return shlex.join(words)
