import pytest

from tests.harness.workloads import ServiceWorkload, SetWorkload

V1, V2 = "model:v1", "model:v2"
SURGE_ONE = {"maxSurge": 1, "maxUnavailable": 0}
KINDS = {"set": SetWorkload, "service": ServiceWorkload}

both_kinds = pytest.mark.parametrize("kind", KINDS)


async def serving_v1(world, kind="set", *, nodes=0, rollout=SURGE_ONE, min_available=0, **options):
    """Starts the world with one object. With `nodes`, there is room for just that many units."""
    await world.start(nodes=0 if nodes else 1, routers=int(kind == "service"))
    app = KINDS[kind](world, "llm", rollout=rollout, pool="gpu" if nodes else "", **options)
    if min_available:
        app.clique_spec["minAvailable"] = min_available
    await app.add_nodes(nodes)
    await app.roll_out(V1)
    return app


def is_aborted(app):
    return bool(app.status.get("abortedRevision"))


def restarts(pod):
    return pod["status"]["containerStatuses"][0]["restartCount"]
