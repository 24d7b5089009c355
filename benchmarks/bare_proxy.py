"""The router's baseline: an aiohttp proxy with no routing. Arguments: PORT BACKEND_URL."""

import sys
from collections.abc import AsyncIterator

import aiohttp
import uvloop
from aiohttp import web

SESSION = web.AppKey("session", aiohttp.ClientSession)


async def forward(request: web.Request) -> web.Response:
    url, body = sys.argv[2] + request.path_qs, await request.read()
    async with request.app[SESSION].request(
        request.method, url, headers=request.headers, data=body
    ) as reply:
        return web.Response(
            status=reply.status, body=await reply.read(), content_type=reply.content_type
        )


async def keep_session(app: web.Application) -> AsyncIterator[None]:
    async with aiohttp.ClientSession() as app[SESSION]:
        yield


if __name__ == "__main__":
    application = web.Application()
    application.cleanup_ctx.append(keep_session)
    application.router.add_route("*", "/{path:.*}", forward)
    web.run_app(
        application,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        access_log=None,
        loop=uvloop.new_event_loop(),
    )
