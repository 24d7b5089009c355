import asyncio
import time

import pytest
from prometheus_client import CollectorRegistry

from controller.failure import Failure
from controller.kube import client as client_module
from controller.kube.client import connect, untyped
from controller.kube.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    NotLeader,
    Unavailable,
)
from controller.kube.logs import configure_logging
from controller.kube.objects import Key, ObjectMeta
from tests.kube.support import MAPS, OURS, PODS, config_map, names, pod, until, widgets


async def test_each_kind_of_write_changes_the_object(client, namespace):
    key = Key(namespace, "a")
    made = await client.create(MAPS, {"metadata": ObjectMeta("a", namespace), "data": {"x": "0"}})
    await client.replace(MAPS, {"metadata": made.metadata, "data": {"old": "1", "put": "1"}})
    await client.patch(MAPS, key, {"data": {"old": None, "merge": "1"}})
    await client.patch(MAPS, key, {"data": {"strategic": "1"}}, kind="strategic")
    await client.patch(MAPS, key, [{"op": "add", "path": "/data/json", "value": "1"}], kind="json")
    await client.patch(MAPS, key, config_map(namespace, "a", put="2"), kind="apply")

    stored = await client.get(untyped(MAPS), key)
    assert stored.body["data"] == {"put": "2", "merge": "1", "strategic": "1", "json": "1"}
    assert stored.metadata.uid == made.metadata.uid


async def test_refusals_have_their_own_types(client, namespace):
    made = await client.create(MAPS, config_map(namespace, "a"))
    await client.patch(MAPS, made.metadata.key, {"data": {"x": "1"}})

    with pytest.raises(AlreadyExists) as taken:
        await client.create(MAPS, config_map(namespace, "a"))
    assert not isinstance(taken.value, Conflict)
    with pytest.raises(Conflict):
        await client.replace(MAPS, {"metadata": made.metadata})
    with pytest.raises(NotFound):
        await client.get(MAPS, Key(namespace, "no such?name"))
    with pytest.raises(Invalid) as invalid:
        await client.create(MAPS, config_map(namespace, "Not_A_Name"))
    assert [cause.field for cause in invalid.value.causes] == ["metadata.name"]


async def test_rbac_gives_forbidden(control_plane, namespace):
    async with connect(control_plane.kubeconfig_for("default", namespace)) as client:
        with pytest.raises(Forbidden, match="cannot list"):
            await client.list(MAPS, namespace)


async def test_a_strict_dry_run_names_a_misspelt_field_and_stores_nothing(client, namespace):
    await client.create(PODS, pod(namespace, "a"), dry_run=True, strict=True)
    misspelt = pod(namespace, "b")
    misspelt["spec"]["nodeSelectr"] = {}
    with pytest.raises(Invalid, match=r"spec\.nodeSelectr"):
        await client.create(PODS, misspelt, dry_run=True, strict=True)
    assert await client.list(PODS, namespace) == []


async def test_server_warnings_are_logged_at_debug(client, namespace, capsys):
    body = config_map(namespace, "a") | {"dta": {}}
    for level, shown in (("debug", True), ("info", False)):
        configure_logging(level)
        await client.create(MAPS, body, dry_run=True)
        assert ("unknown field" in capsys.readouterr().err) == shown


async def test_delete_keeps_to_its_preconditions(client, namespace):
    made = (await client.create(MAPS, config_map(namespace, "a"))).metadata
    for wrong in ({"uid": "another"}, {"resource_version": "1"}):
        with pytest.raises(Conflict):
            await client.delete(MAPS, made.key, **wrong)
    for name in ("", "..", "a/.."):
        with pytest.raises(Invalid, match="not the name"):
            await client.delete(MAPS, Key(namespace, name))
    assert names(await client.list(MAPS, namespace, labels=OURS)) == ["a"]

    for _ in range(2):
        await client.delete(MAPS, made.key, uid=made.uid)
    assert await client.list(MAPS, namespace, labels=OURS) == []


async def test_a_list_whose_page_token_expires_starts_over(proxy, proxied, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    for name in "abcde":
        await proxied.create(MAPS, config_map(namespace, name))
    expiry = proxy.fail(status=410, when=lambda call: "continue" in call.query)

    assert names(await proxied.list(MAPS, namespace, labels=OURS)) == list("abcde")
    assert expiry.hits == 1


async def test_discovery(client, namespace):
    assert await client.serves(MAPS)
    await client.require(MAPS, PODS)
    with pytest.raises(Failure, match=rf"lacks the CRDs widgets\.{namespace}\.example\.com:"):
        await client.require(MAPS, widgets(namespace))


async def test_a_throttled_write_is_sent_again_after_the_wait(proxy, proxied, namespace):
    proxy.throttle("configmaps", retry_after=1)
    await proxied.create(MAPS, config_map(namespace, "a"))

    refused, taken = proxy.seen("create")
    assert (refused.code, taken.code) == (None, 201)
    assert taken.time - refused.time >= 0.99


async def test_throttling_that_never_ends_is_an_error(proxy, proxied, namespace):
    throttle = proxy.throttle(times=None, retry_after=0)
    with pytest.raises(ApiError) as error:
        await proxied.list(MAPS, namespace)
    assert (error.value.status, throttle.hits) == (429, 11)


async def test_after_a_5xx_only_a_read_is_repeated(proxy, proxied, namespace):
    proxy.fail(status=504, retry_after=0, times=2)
    with pytest.raises(Unavailable, match="504: injected fault"):
        await proxied.create(MAPS, config_map(namespace, "a"))
    assert await proxied.list(MAPS, namespace, labels=OURS) == []


async def test_after_a_lost_reply_only_a_read_is_repeated(proxy, proxied, namespace):
    proxy.lose_reply(verbs="create get", times=3)
    with pytest.raises(Unavailable):
        await proxied.create(MAPS, config_map(namespace, "a", x="1"))
    assert (await proxied.get(MAPS, Key(namespace, "a"))).data == {"x": "1"}
    assert len(proxy.writes()) == 1


async def test_a_request_that_hangs_times_out(proxy, proxied, namespace):
    proxy.stall()
    with pytest.raises(Unavailable, match="no answer in time"):
        await proxied.for_leases(timeout=0.1).list(MAPS, namespace)


async def test_a_cut_lets_exactly_k_writes_through(proxy, proxied, client, namespace):
    proxy.cut_after(3)
    creates = [proxied.create(MAPS, config_map(namespace, name)) for name in "abcdefgh"]
    outcomes = await asyncio.gather(*creates, return_exceptions=True)

    assert proxy.severed.is_set()
    assert sum(isinstance(outcome, Unavailable) for outcome in outcomes) == 6
    landed = sorted(write.name for write in proxy.writes())
    assert len(landed) == 3
    assert names(await client.list(MAPS, namespace, labels=OURS)) == landed
    with pytest.raises(Unavailable):
        await proxied.list(MAPS, namespace)
    proxy.heal()
    assert names(await proxied.list(MAPS, namespace, labels=OURS)) == landed


async def test_leases_and_watches_pass_a_full_pool(proxy, proxied, namespace):
    stall = proxy.stall(verbs="create")
    bodies = [config_map(namespace, f"m{index}") for index in range(70)]
    creates = asyncio.gather(*(proxied.create(MAPS, body, dry_run=True) for body in bodies))
    await until(lambda: stall.hits == 64)

    assert await proxied.for_leases(timeout=5).list(PODS, namespace) == []
    watch = proxied.watch(PODS, namespace, version="", seconds=5)
    assert await anext(watch) == b""
    await watch.aclose()
    assert stall.hits == 64
    stall.lift()
    assert len(await creates) == 70


async def test_the_rate_limit_spaces_calls_and_spares_leases(proxy, namespace):
    async with connect(proxy.kubeconfig, qps=4, burst=1) as client:
        started = time.monotonic()
        limited = asyncio.gather(*(client.list(MAPS, namespace) for _ in range(4)))
        await asyncio.sleep(0)
        await client.for_leases(timeout=5).list(PODS, namespace)
        await limited
    assert time.monotonic() - started >= 0.75
    assert proxy.seen("list")[-1].resource == "configmaps"


async def test_the_guard_is_asked_again_after_a_wait(proxy, proxied, namespace):
    throttle = proxy.throttle(retry_after=0)

    def guard():
        if throttle.hits:
            raise NotLeader

    proxied.write_guard = guard
    with pytest.raises(NotLeader):
        await proxied.create(MAPS, config_map(namespace, "a"))
    assert await proxied.list(MAPS, namespace, labels=OURS) == []


async def test_requests_are_counted(control_plane, namespace):
    registry = CollectorRegistry()
    async with connect(control_plane.kubeconfig, registry=registry) as client:
        await client.create(MAPS, config_map(namespace, "a"))
    host = control_plane.server.removeprefix("https://")
    value = registry.get_sample_value
    assert value("rest_client_requests_total", {"code": "201", "method": "POST", "host": host}) == 1
    assert value("rest_client_request_duration_seconds_count", {"verb": "POST", "host": host}) == 1
