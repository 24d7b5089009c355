import pytest

from tests.cli.support import EXAMPLES, Cli
from tests.sets.manifests import until_ready


@pytest.mark.parametrize(
    ("file", "name"),
    [("surging-clique", "embedder"), ("leader-worker", "llm"), ("prefill-decode", "chat")],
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
