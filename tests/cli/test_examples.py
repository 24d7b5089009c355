import re

import pytest
import yaml

from tests.cli.support import EXAMPLES, Cli
from tests.harness.objects import images
from tests.harness.serving import Served
from tests.sets.manifests import until_ready


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("surging-clique", "embedder"),
        ("leader-worker", "llm"),
        ("prefill-decode", "chat"),
        ("surviving-gang", "sturdy"),
        ("fewest-loads", "quick"),
    ],
)
async def test_an_example_runs_and_updates_on_the_default_local_cluster(world, file, name):
    text = (EXAMPLES / f"{file}.yaml").read_text()
    await world.start(nodes=4, gpus=8)
    await world.apply(text)
    await until_ready(world, name)

    updated = text.replace(":v1\n", ":v2\n")
    assert "would be updated" in await Cli(world)("plan", "-f", "-", stdin=updated)
    await world.apply(updated)
    await until_ready(world, name, timeout=120)
    assert all(pod["spec"]["containers"][0]["image"].endswith(":v2") for pod in world.pods())


async def test_the_vllm_examples_run_and_update_on_simulated_nodes(world):
    files = {"qwen": "vllm", "deepseek": "vllm-multi-node", "split": "vllm-prefill-decode"}
    texts = [(EXAMPLES / f"{file}.yaml").read_text() for file in files.values()]
    assert all("not on GPUs" in text for text in texts)
    # The scheduler may give each small pod a node of its own, and two gangs need four whole ones.
    await world.start(nodes=16, gpus=8, routers=1)

    for version in ("v0.18.0", "v0.18.1"):
        manifests = "---\n".join(texts).replace(":v0.18.0", f":{version}")
        await world.apply(manifests)
        for name in files:
            await Served(world, name).settled()
        assert images(world.pods()) == {f"vllm/vllm-openai:{version}", "example.com/vllm-router:v1"}

    for container in (pod["spec"]["containers"][0] for pod in world.pods()):
        used = re.findall(r"\$\((\w+)\)", " ".join(container["command"] + container["args"]))
        assert {*used} <= {each["name"] for each in container["env"]}
    scaled = texts[-1].replace(":v0.18.0", ":v0.18.1").replace("replicas: 2", "replicas: 3")
    assert "with no restart" in await Cli(world)("plan", "-f", "-", stdin=scaled)


def test_every_container_in_the_examples_has_a_readiness_probe():
    def containers(node):
        if isinstance(node, dict):
            if "image" in node:
                yield node
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            yield from containers(child)

    found = [*containers([list(yaml.safe_load_all(e.read_text())) for e in EXAMPLES.iterdir()])]
    assert found and [each for each in found if "readinessProbe" not in each] == []
