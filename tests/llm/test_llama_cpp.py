"""The example, with a real engine, a real model and the stock client."""

import asyncio
from collections import Counter

import openai
import pytest
import yaml

from controller.api.kfservice.routing import REVISION_HEADER
from controller.local import tools
from tests.cli.support import EXAMPLES
from tests.harness.objects import uids
from tests.harness.serving import Served
from tests.llm.small_model import NAME, gguf_file
from tests.router.engine import digest

pytestmark = pytest.mark.heavy

TOKENS = 24
FRANCE = [{"role": "user", "content": "What is the capital of France?"}]


async def stream(client, messages, tokens):
    """Its revision, once it has been read to an end that is in order."""
    reply = await client.chat.completions.create(
        model=NAME,
        messages=messages,
        max_tokens=tokens,
        stream=True,
        stream_options={"include_usage": True},
        extra_body={"ignore_eos": True},
    )
    *events, last = [each async for each in reply]
    assert (events[-1].choices[0].finish_reason, last.usage.completion_tokens) == ("length", tokens)
    return reply.response.headers[REVISION_HEADER]


async def test_two_replicas_roll_while_the_stock_client_streams_and_no_stream_is_cut(world):
    model, *_ = await asyncio.gather(
        asyncio.to_thread(gguf_file),
        asyncio.to_thread(tools.fetch, tools.LLAMA_CPP),
        world.start(routers=1),
    )
    (await world.claim("models") / "model.gguf").symlink_to(model)
    manifest = yaml.safe_load((EXAMPLES / "kfservice-llm.yaml").read_text())
    manifest["spec"]["routing"]["apiKeys"] = [digest("sesame")]
    await world.apply(manifest)
    await (service := Served(world, "smol")).settled(120)
    old, before = service.status["default"]["name"], uids(service.pods())
    client = openai.AsyncOpenAI(
        base_url=f"{world.router.url}/namespaces/{world.namespace}/v1",
        api_key="sesame",
        max_retries=0,
        http_client=openai.DefaultAsyncHttpxClient(trust_env=False),
    )
    served, rolled = Counter(), asyncio.Event()

    async def talk(topic):
        while not rolled.is_set():
            served[await stream(client, [{"role": "user", "content": topic}], TOKENS)] += 1

    async with client:
        assert [each.id async for each in client.models.list()] == [NAME]
        options = {"model": NAME, "max_tokens": 12, "temperature": 0}
        first = await client.chat.completions.create(messages=FRANCE, **options)
        assert "Paris" in first.choices[0].message.content
        said = {"role": "assistant", "content": first.choices[0].message.content}
        turns = [*FRANCE, said, {"role": "user", "content": "And of Italy?"}]
        second = await client.chat.completions.create(messages=turns, **options)
        assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens

        async with asyncio.TaskGroup() as tasks:
            for topic in ("Tell a story.", "Describe the sea.", "Count to fifty."):
                tasks.create_task(talk(topic))
            await world.until(lambda: served[old], 120)
            manifest["spec"]["default"]["custom"]["container"]["args"] += ["--seed", "2"]
            await world.apply(manifest)
            await service.settled(120)
            rolled.set()
        new = await stream(client, FRANCE, 2)

    assert new == service.status["default"]["name"] != old
    assert len(service.pods()) == 2 and not set(before) & set(uids(service.pods()))
    timed = "tidegate_router_time_to_first_token_seconds_count"
    assert await world.router.metric(timed, revision=new) == served[new] + 1
    print(f"\nwhole streams by revision: {dict(served)}")
