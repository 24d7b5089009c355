"""Drains nodes as an administrator does, and reads what came of it."""

from controller.local.control_plane import KubectlFailed
from tests.harness.objects import name

SURGE = {"onNodeDrain": "Surge"}


def node_of(pod):
    return pod["spec"].get("nodeName")


def nodes_of(pods):
    return set(map(node_of, pods))


async def drain(world, node, timeout=90):
    try:
        await world.kubectl("drain", node, f"--timeout={timeout}s")
    except KubectlFailed:
        await world.until(lambda: node not in nodes_of(world.pods()), 0)  # to show the cluster
        raise


async def evict(world, pod):
    """Whether the API server would allow it. A dry run spends nothing of a budget."""
    path = f"/api/v1/namespaces/{world.namespace}/pods/{name(pod)}/eviction?dryRun=All"
    body = f'{{"apiVersion":"policy/v1","kind":"Eviction","metadata":{{"name":"{name(pod)}"}}}}'
    try:
        await world.kubectl("create", "--raw", path, "-f", "-", stdin=body)
    except KubectlFailed as refusal:
        assert "disruption budget" in str(refusal)
        return False
    return True


async def until_held(world, pods, budgets=1):
    """Until the real disruption controller has counted that many pods, and allows no eviction."""

    def counted():
        found = world.list("pdb")
        assert all(x["status"]["observedGeneration"] == x["metadata"]["generation"] for x in found)
        assert all(each["status"]["disruptionsAllowed"] == 0 for each in found)
        return len(found) >= budgets and sum(x["status"]["currentHealthy"] for x in found) == pods

    await world.until(counted)


def events(world, reason):
    return [each["message"] for each in world.list("event") if each["reason"] == reason]
