"""The HTTP face of one model. Nothing here blocks: bodies are decoded on the worker too."""

import re
from collections.abc import Callable
from functools import partial

import msgspec
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from controller.modelserver import v1, v2
from controller.modelserver.binary import JSON_LENGTH_HEADER
from controller.modelserver.model import BadInput, Model
from controller.modelserver.served import NoSuchModel, Served, StillLoading, failure_of
from controller.modelserver.tensors import parse_json
from controller.modelserver.termination import one_line

log = structlog.get_logger()

Protocol = Callable[[Model, bytes], web.Response]


class BrokenBody(BadInput):
    """The parser has failed, so the connection can take no further request."""


class Endpoint:
    def __init__(self, served: Served) -> None:
        self.name = served.name
        self._served = served

    def routes(self) -> list[web.RouteDef]:
        routes = [
            web.get("/", self._live),
            web.get("/v2", self._server_metadata),
            web.get("/v2/health/live", self._live),
            web.get("/v2/health/ready", self._ready),
            web.get("/v1/models", self._list),
            web.get("/models", self._list),
        ]
        for model in ("/models/{name:[^/:]+}", "/models/{name:[^/:]+}/versions/{version:[^/:]+}"):
            routes += [
                web.get(model, self._ready),
                web.post(f"{model}:predict", self._predict),
                web.get(f"/v1{model}", self._ready),
                web.post(f"/v1{model}:predict", self._predict),
                web.get(f"/v2{model}", self._model_metadata),
                web.get(f"/v2{model}/ready", self._ready),
                web.post(f"/v2{model}/infer", self._infer),
            ]
        return routes

    async def _live(self, request: web.Request) -> web.Response:
        return web.json_response({"live": True, "status": "alive"})

    async def _list(self, request: web.Request) -> web.Response:
        return web.json_response({"models": [self.name]})

    async def _server_metadata(self, request: web.Request) -> web.Response:
        return web.json_response(v2.server_metadata())

    async def _ready(self, request: web.Request) -> web.Response:
        self._addressed_model(request)
        return web.json_response({"name": self.name, "ready": True})

    async def _model_metadata(self, request: web.Request) -> web.Response:
        return web.json_response(v2.metadata(self._addressed_model(request), self.name))

    async def _predict(self, request: web.Request) -> web.Response:
        return await self._answer(request, _v1_reply)

    async def _infer(self, request: web.Request) -> web.Response:
        json_length = request.headers.get(JSON_LENGTH_HEADER)
        return await self._answer(request, partial(_v2_reply, self.name, json_length))

    async def _answer(self, request: web.Request, protocol: Protocol) -> web.Response:
        model = self._addressed_model(request)
        body = await _read_body(request)
        return await self._served.on_worker(partial(_reply, protocol, model, body))

    def _addressed_model(self, request: web.Request) -> Model:
        path = request.match_info
        return self._served.find(path.get("name", self.name), path.get("version", ""))


def _reply(protocol: Protocol, model: Model, body: bytes) -> web.Response:
    try:
        return protocol(model, body)
    except UnicodeEncodeError as error:
        if error.encoding != "utf-8":
            raise
        raise BadInput("the body has a text with only half of a surrogate pair") from None


def _v1_reply(model: Model, body: bytes) -> web.Response:
    reply = msgspec.json.encode(v1.predict(model, parse_json(body)))
    return web.Response(body=reply, content_type="application/json")


def _v2_reply(name: str, json_length: str | None, model: Model, body: bytes) -> web.Response:
    if json_length is not None and not re.fullmatch("[0-9]{1,12}", json_length):
        raise BadInput(f"{JSON_LENGTH_HEADER}: must be a whole number")
    if (end := int(json_length or len(body))) > len(body):
        raise BadInput(f"{JSON_LENGTH_HEADER}: is {end}, but the body has {len(body)} bytes")
    reply = v2.infer(model, parse_json(body[:end]), name=name, attached=body[end:])
    attached, text = v2.detach(reply), msgspec.json.encode(reply)
    if not attached:
        return web.Response(body=text, content_type="application/json")
    headers = {JSON_LENGTH_HEADER: str(len(text))}
    return web.Response(body=b"".join([text, *attached]), headers=headers)


async def _read_body(request: web.Request) -> bytes:
    limit = request.client_max_size
    try:
        if (request.content_length or 0) <= limit:
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except (web.RequestPayloadError, ConnectionError) as error:
        raise BrokenBody(f"the body can't be read: {one_line(error)}") from None
    raise web.HTTPRequestEntityTooLarge(limit, text=f"the body is over the limit of {limit} bytes")


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BadInput as error:
        response = web.json_response({"error": one_line(error)}, status=400)
        if isinstance(error, BrokenBody):
            response.force_close()  # or a proxy would send another caller's request on it
        return response
    except (NoSuchModel, StillLoading) as error:
        status = 404 if isinstance(error, NoSuchModel) else 503
        return web.json_response({"error": str(error)}, status=status)
    except web.HTTPError as error:
        unrouted = error is request.match_info.http_exception
        cause = f"{error.reason}: {request.method} {request.path}" if unrouted else error.text
        headers = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return web.json_response({"error": cause}, status=error.status, headers=headers)
    except Exception as error:
        log.exception("prediction failed", path=request.path)
        return web.json_response({"error": failure_of(error)}, status=500)
