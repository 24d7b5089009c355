"""The gRPC face of one model. Nothing here blocks: requests are decoded on the worker too."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import grpc
import structlog
from google.protobuf.message import DecodeError

from controller.failure import Failure
from controller.modelserver import grpc_messages as messages
from controller.modelserver import grpc_tensors, v2
from controller.modelserver.model import BadInput
from controller.modelserver.served import NoSuchModel, Served, StillLoading, failure_of
from controller.modelserver.termination import one_line

log = structlog.get_logger()

_STATUSES: dict[type[Exception], grpc.StatusCode] = {
    BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    DecodeError: grpc.StatusCode.INVALID_ARGUMENT,
    NoSuchModel: grpc.StatusCode.NOT_FOUND,
    StillLoading: grpc.StatusCode.UNAVAILABLE,
}
_LONGEST_MESSAGE = 500  # characters; a client drops a status whose encoded text passes 8 KiB
_LARGEST_OPTION = 2**31 - 1
_FOREVER = 365 * 86400.0


class GrpcServer:
    def __init__(self, served: Served, max_message_bytes: int) -> None:
        self._served = served
        unary = {
            "ServerLive": self._live,
            "ServerReady": self._ready,
            "ServerMetadata": self._server_metadata,
            "ModelReady": self._model_ready,
            "ModelMetadata": self._model_metadata,
            "ModelInfer": self._infer,
        }
        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            name: grpc.unary_unary_rpc_method_handler(partial(_answer, method))
            for name, method in unary.items()
        }
        methods["ModelStreamInfer"] = grpc.stream_stream_rpc_method_handler(self._stream)
        self._server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(messages.SERVICE, methods)],
            options=[
                ("grpc.max_receive_message_length", min(max_message_bytes, _LARGEST_OPTION)),
                ("grpc.so_reuseport", 0),  # or two servers would share a port in silence
            ],
        )

    async def listen(self, host: str, port: int) -> int:
        address = "::" if host == "*" else host
        try:
            bound = self._server.add_insecure_port(
                f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
            )
        except RuntimeError:
            raise Failure(f"cannot listen on {host}:{port} for gRPC") from None
        await self._server.start()
        return bound

    async def drain(self) -> None:
        """Has no deadline of its own: the pod's termination grace period is the deadline."""
        await self._server.stop(_FOREVER)

    async def close(self) -> None:
        await self._server.stop(None)

    async def _live(self, request: bytes) -> Any:
        return messages.Flag(value=True)

    async def _ready(self, request: bytes) -> Any:
        return messages.Flag(value=self._served.model is not None)

    async def _server_metadata(self, request: bytes) -> Any:
        return messages.ServerMetadata(**v2.server_metadata())

    async def _model_ready(self, request: bytes) -> Any:
        asked = messages.Model.FromString(request)
        try:
            self._served.find(asked.name, asked.version)
        except StillLoading:
            return messages.Flag(value=False)
        return messages.Flag(value=True)

    async def _model_metadata(self, request: bytes) -> Any:
        asked = messages.Model.FromString(request)
        model = self._served.find(asked.name, asked.version)
        return messages.ModelMetadata(**v2.metadata(model, asked.name))

    async def _infer(self, request: bytes) -> Any:
        def work() -> Any:
            asked = messages.InferRequest.FromString(request)
            model = self._served.find(asked.model_name, asked.model_version)
            return grpc_tensors.infer(model, asked)

        self._served.find(self._served.name, "")  # while it loads, the worker is taken
        return await self._served.on_worker(work)

    async def _stream(self, requests: AsyncIterator[bytes], context: Any) -> AsyncIterator[bytes]:
        """Triton's extension, in which a bad request gets a reply and the stream goes on."""
        async for request in requests:
            try:
                reply = messages.StreamResponse(infer_response=await self._infer(request))
            except Exception as error:
                reply = messages.StreamResponse(error_message=_explain(error)[1])
            yield reply.SerializeToString()


async def _answer(method: Callable[[bytes], Awaitable[Any]], request: bytes, context: Any) -> Any:
    try:
        return (await method(request)).SerializeToString()
    except Exception as error:
        await context.abort(*_explain(error))


def _explain(error: Exception) -> tuple[grpc.StatusCode, str]:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, one_line(error)[:_LONGEST_MESSAGE]
    log.error("prediction failed", exc_info=error)
    return grpc.StatusCode.INTERNAL, failure_of(error)[:_LONGEST_MESSAGE]
