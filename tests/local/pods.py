"""Bare pods for tests of the simulated nodes."""

from tests.harness.objects import is_ready


def pod(name="p", image="model:v1", container=None, **spec):
    containers = [{"name": "main", "image": image, **(container or {})}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {"containers": containers, **spec},
    }


async def ready_pod(world, body):
    name = (await world.create(body))["metadata"]["name"]
    await world.until(lambda: is_ready(world.get("pod", name)), timeout=60)
    return world.get("pod", name)


def container_status(pod):
    return pod["status"]["containerStatuses"][0]


def url(pod):
    return f"http://{pod['status']['podIP']}:8080"
