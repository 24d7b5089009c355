import pytest
import yaml

from tests.cli.support import EXAMPLES, Cli
from tests.sets.manifests import until_ready


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("surging-clique", "embedder"),
        ("leader-worker", "llm"),
        ("prefill-decode", "chat"),
        ("surviving-gang", "sturdy"),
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
