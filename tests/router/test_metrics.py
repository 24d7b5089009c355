from prometheus_client import CollectorRegistry, generate_latest

from controller.router.metrics import RouterMetrics
from tests.router.rig import IRIS, Gate, saying, target, until

V1 = {"namespace": "ns", "name": "iris", "revision": "v1"}


def registry_of(rig):
    registry = CollectorRegistry()
    registry.register(RouterMetrics(rig.table))
    return registry


async def test_requests_are_counted_by_revision(new_rig):
    rig = await new_rig(max_held=1)
    registry = registry_of(rig)

    def value(metric, **labels):
        return registry.get_sample_value(f"tidegate_router_{metric}", V1 | labels)

    rig.serve()
    held = rig.later()
    await until(lambda: value("requests_held") == value("requests_in_flight") == 1)
    await rig.call()
    rig.serve(await rig.pod(saying("ok")))
    await held
    await rig.call(host="absent.ns")

    assert value("requests_total", code="200") == value("requests_total", code="503") == 1
    assert value("errors_total", reason="QueueFull") == value("usable_pods") == 1
    assert value("request_duration_seconds_count") == 2
    assert value("request_duration_seconds_bucket", le="60.0") == 2
    assert value("request_duration_seconds_sum") > 0
    assert value("requests_held") == value("requests_in_flight") == 0
    assert b"absent" not in generate_latest(registry)


async def test_series_go_with_their_revision_and_their_service(rig):
    registry, gate = registry_of(rig), Gate()
    rig.serve(await rig.pod(gate))
    call = rig.later()
    await until(lambda: gate.waiting)
    rig.route(target("v2"))
    assert b'"v1"' in generate_latest(registry)
    gate.opened.set()
    await call
    assert b'"v1"' not in generate_latest(registry) and b'"v2"' in generate_latest(registry)
    rig.table.remove_service(IRIS)
    assert b"iris" not in generate_latest(registry)
