"""What the proxy needs of a request, be it HTTP or gRPC."""

import asyncio
from abc import ABC, abstractmethod
from functools import cached_property

from controller.router import api_keys
from controller.router.answers import Answer
from controller.router.predictions import Reply
from controller.router.prompts import Prompt
from controller.router.table import Endpoint

CONNECTION_BYTES = 16 << 10


class NeverSent(Exception):
    """The pod has not acted on the request, so it is safe to send it again."""


class Carrier(ABC):
    grpc = False
    streamed = False  # the body is passed on as it comes, so it can be sent only once
    code = 0  # the pod's, once its response has begun and can no longer be replaced
    prompt: Prompt | None = None  # if it asks an OpenAI service for tokens
    answer: Answer | None = None  # what follows those
    _reply: asyncio.Future[Reply | None] | None = None

    @abstractmethod
    def header(self, name: str) -> str: ...

    @cached_property
    def key_digest(self) -> str:
        return api_keys.digest_of(self.header("Authorization"))

    @property
    @abstractmethod
    def footprint(self) -> int:
        """About the most memory that it takes while it waits."""

    async def read_ahead(self) -> None:  # noqa: B027
        """Runs while it is held, and does what it takes to notice that the client has left."""

    @abstractmethod
    async def send(self, endpoint: Endpoint, revision: str, *, reuse: bool, last: bool) -> None:
        """Relays the response. With `last`, the router is about to stop.

        Raises Unreachable, NeverSent or Refusal, or ConnectionError if the client has left.
        """

    @property
    @abstractmethod
    def repeatable(self) -> bool: ...

    @abstractmethod
    async def send_copy(
        self, endpoint: Endpoint, answer: Answer | None
    ) -> tuple[int, Reply | None]:
        """The copy's status, and its reply if that can be compared."""

    def expect_copy(self) -> None:
        """Called before either it or its copy is sent."""
        self._reply = asyncio.get_running_loop().create_future()

    async def kept_reply(self) -> Reply | None:
        """Once the original is over. None unless that was a whole 2xx, short enough to keep."""
        return await self._reply if self._reply else None

    def end(self) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(None)
