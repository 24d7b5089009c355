"""A stand-in for an LLM server, and OpenAI services for the rig's table."""

import asyncio
import hashlib
import json
import re

from aiohttp import web

from controller.api.kfservice.routing import Routing
from controller.api.times import to_datetime
from controller.kube.objects import ObjectMeta
from controller.router.table import Backends
from tests.router.rig import target

CHAT = "/v1/chat/completions"
BASE = "/namespaces/ns"
DONE = b"data: [DONE]\n\n"


def event(**fields):
    return b"data: %s\n\n" % json.dumps(fields).encode()


def token(text="word"):
    return event(choices=[{"delta": {"content": text}}])


def chat(*turns, model="iris", **fields):
    """The turns are the user's and the assistant's by turns, after a prompt that all share."""
    said = ({"role": ("user", "assistant")[n % 2], "content": x} for n, x in enumerate(turns))
    system = {"role": "system", "content": "Be brief. " * 300}
    return {"model": model, "messages": [system, *said], **fields}


def digest(key):
    return hashlib.sha256(key.encode()).hexdigest()


class Engine:
    def __init__(self, name="engine", *, tokens=3, first=0.0, between=0.0, ending=DONE):
        self.name, self.tokens, self.ending = name, tokens, ending
        self.first, self.between = first, between
        self.seen = []  # paths and bodies

    async def __call__(self, request):
        body = await request.content.read()
        self.seen.append((request.raw_path, body))
        usage = {"prompt_tokens": 10, "completion_tokens": self.tokens}
        usage["prompt_tokens_details"] = {"cached_tokens": 4}
        if not re.search(rb'"stream": ?true', body):
            await asyncio.sleep(self.first + self.tokens * self.between)
            choices = [{"message": {"content": self.name * bool(self.tokens)}}]
            return web.json_response({"choices": choices, "usage": usage})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(event(choices=[{"delta": {"role": "assistant", "content": ""}}]))
        for number in range(self.tokens):
            await asyncio.sleep(self.between if number else self.first)
            await response.write(token(self.name))
        await asyncio.sleep(0.001)
        await response.write(event(choices=[], usage=usage) + self.ending)
        return response


def publish(rig, pods, name="iris", *, age=0, targets=None, namespace="ns", **routing):
    """`pods` are those of the revision `v1`, or a mapping from revisions to theirs."""
    pods = pods if isinstance(pods, dict) else {"v1": pods}
    routing = Routing(targets or (target("v1"),), **{"models": (name,)} | routing)
    metadata = ObjectMeta(name, namespace, creation_timestamp=to_datetime(1000 - age))
    backends = {revision: Backends(tuple(each)) for revision, each in pods.items()}
    rig.table.set_service(metadata.key, "uid", routing, backends)
    rig.table.catalog.claim(metadata, routing.models)


async def ask(rig, body, path=CHAT, key="", **options):
    """At the base URL. Returns the status and the JSON."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    method = "GET" if body is None and not options else "POST"
    status, text = await rig.call(method, BASE + path, "router", headers, json=body, **options)
    return status, json.loads(text)


async def who(rig, body, **options):
    status, reply = await ask(rig, body, **options)
    assert status == 200, reply
    return reply["choices"][0]["message"]["content"]
