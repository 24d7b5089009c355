"""Stand-ins for LLM servers, each with a bounded prefix cache. Arguments: one PORT for each."""

import asyncio
import json
import sys
import time
from collections import OrderedDict
from contextlib import suppress

import uvloop
from aiohttp import web

MODEL = "model"
BLOCK_TOKENS, BLOCK_CHARACTERS = 16, 64
CACHE_BLOCKS = 3_000
PREFILL_SECONDS = 0.0001  # for each token that is not cached
EVENT_SECONDS = 0.1
PIECE = "word " * 10  # the text of each event


class Engine:
    def __init__(self) -> None:
        self._blocks: OrderedDict[int, None] = OrderedDict()  # the least recently used first
        self._totals = {"prompt": 0, "cached": 0, "busy_seconds": 0.0}

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method != "POST":
            return web.json_response({"served_model_name": MODEL, **self._totals})
        began, body = time.monotonic(), await request.json()
        text = "".join(f"<{each['role']}>{each['content']}" for each in body["messages"])
        prompt, cached = len(text) // BLOCK_CHARACTERS * BLOCK_TOKENS, self._use(text)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await asyncio.sleep(PREFILL_SECONDS * (prompt - cached))
            event = _event(PIECE)
            for _ in range(body["max_completion_tokens"]):
                await response.write(event)
                await asyncio.sleep(EVENT_SECONDS)
            self._use(f"{text}<assistant>{PIECE * body['max_completion_tokens']}")
            await response.write(b"data: [DONE]\n\n")
        for key, amount in zip(
            self._totals, (prompt, cached, time.monotonic() - began), strict=True
        ):
            self._totals[key] += amount
        return response

    def _use(self, text: str) -> int:
        """Caches it, and returns how many of its first tokens were there already."""
        chain = [0]
        for end in range(BLOCK_CHARACTERS, len(text) + 1, BLOCK_CHARACTERS):
            chain.append(hash((chain[-1], text[end - BLOCK_CHARACTERS : end])))
        found = sum(block in self._blocks for block in chain[1:])
        for block in reversed(chain[1:]):  # so that a block never outlasts one before it
            self._blocks[block] = None
            self._blocks.move_to_end(block)
        while len(self._blocks) > CACHE_BLOCKS:
            self._blocks.popitem(last=False)
        return found * BLOCK_TOKENS


def _event(text: str) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "logprobs": None, "finish_reason": None}
    chunk = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": MODEL}
    return b"data: %s\n\n" % json.dumps(chunk | {"choices": [choice]}).encode()


async def serve(ports: list[int]) -> None:
    for port in ports:
        server = web.Server(Engine(), access_log=None)
        await asyncio.get_running_loop().create_server(server, "127.0.0.1", port, backlog=2048)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve([int(each) for each in sys.argv[1:]]))
