"""The writer and its expectations, behind a watch that lags and a server that loses replies."""

import asyncio

import pytest

from controller.kube import expectations as expectations_module
from controller.kube.errors import Conflict, Foreign, Invalid, NotFound, Unavailable
from controller.kube.expectations import Expectations
from controller.kube.objects import Key
from controller.kube.writer import Writer
from tests.kube.support import MAPS, OURS, PODS, config_map, names, pod, running, until, widgets

OWNER = Key("any", "owner")


@pytest.fixture
async def expected():
    expectations = Expectations()
    async with running(expectations.run()):
        yield expectations


@pytest.fixture
def writer(proxied, expected):
    return Writer(proxied, expected, OWNER)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(expectations_module, "_FIRST_CHECK", 0.05)
    monkeypatch.setattr(expectations_module, "_SWEEP_SECONDS", 0.02)


@pytest.fixture
def patient(monkeypatch):
    """Only an informer can end the wait."""
    monkeypatch.setattr(expectations_module, "_FIRST_CHECK", 3600)
    monkeypatch.setattr(expectations_module, "_SWEEP_SECONDS", 3600)


async def woken(expectations):
    met = asyncio.Event()
    expectations.call_when_satisfied(OWNER, met.set)
    await asyncio.wait_for(met.wait(), 20)
    assert not len(expectations)


async def live_reads(proxy, count):
    """Wait for that many answered live reads."""
    await until(
        lambda: sum(bool(c.code) for c in proxy.seen("list") if "fieldSelector" in c.query) >= count
    )


@pytest.mark.parametrize("verb", ["create", "patch", "delete"])
async def test_a_write_is_awaited_until_its_event(
    verb, patient, inform, proxy, writer, expected, client, namespace
):
    existing = await client.create(MAPS, config_map(namespace, "a"))
    maps = await inform()
    lag = proxy.lag_watches()
    await {
        "create": lambda: writer.create(maps, config_map(namespace, "b")),
        "patch": lambda: writer.patch(maps, existing, {"data": {"x": "1"}}),
        "delete": lambda: writer.delete(maps, existing),
    }[verb]()
    assert not expected.satisfied(OWNER)
    assert expected.satisfied(Key("any", "other"))

    lag.lift()
    await woken(expected)
    assert list(maps.all()) == await client.list(MAPS, namespace, labels=OURS)
    assert not maps._waiters


async def test_a_slow_watch_is_waited_out(impatient, inform, proxy, writer, expected, namespace):
    maps = await inform()
    lag = proxy.lag_watches()
    for name in "abcdefgh":
        await writer.create(maps, config_map(namespace, name))
    await live_reads(proxy, 3)
    assert not expected.satisfied(OWNER)
    lag.lift()
    await woken(expected)
    assert len(maps.all()) == 8


async def test_a_relist_meets_what_the_watch_lost(
    patient, inform, proxy, writer, expected, client, namespace
):
    maps = await inform()
    proxy.half_open_watches()
    made = await writer.create(maps, config_map(namespace, "a"))
    await client.delete(MAPS, made.metadata.key)
    proxy.expire_watches()
    await woken(expected)
    assert maps.events == []


async def test_a_patch_that_changes_nothing_is_not_awaited(
    inform, writer, expected, client, namespace
):
    made = await client.create(MAPS, config_map(namespace, "a", x="1"))
    await writer.patch(await inform(), made, {"data": {"x": "1"}})
    assert expected.satisfied(OWNER)


async def test_writes_that_the_selector_hides_do_not_wedge(
    impatient, inform, writer, expected, namespace
):
    maps = await inform()
    for name in "abc":
        await writer.create(maps, config_map(namespace, name, labels={}))
    await woken(expected)
    assert maps.all() == ()


async def test_a_missing_optional_kind_does_not_wedge(inform, writer, expected, namespace):
    informer = await inform(widgets(namespace), optional=True)
    with pytest.raises(NotFound):
        await writer.create(informer, {"metadata": {"namespace": namespace, "name": "a"}})
    await woken(expected)


async def test_what_nobody_asks_about_is_dropped(
    impatient, inform, proxy, writer, expected, namespace
):
    maps = await inform()
    lag = proxy.lag_watches()
    await writer.create(maps, config_map(namespace, "a"))
    assert len(expected) == 1
    lag.lift()
    await until(lambda: not len(expected))


async def test_a_terminating_object_counts_as_deleted(
    patient, inform, writer, expected, client, namespace
):
    body = config_map(namespace, "a")
    body["metadata"]["finalizers"] = ["example.com/hold"]
    made = await client.create(MAPS, body)
    maps = await inform()
    await writer.delete(maps, made)
    await woken(expected)
    assert maps.get(made.metadata.key).metadata.terminating
    await client.patch(MAPS, made.metadata.key, {"metadata": {"finalizers": None}})


async def test_a_taken_name_is_ours_only_by_owner_uid(
    inform, proxy, writer, expected, client, namespace
):
    ours, theirs = [await client.create(MAPS, config_map(namespace, n, labels={})) for n in "xy"]
    maps = await inform()
    proxy.lag_watches()
    await client.create(MAPS, config_map(namespace, "orphan"))
    await client.create(MAPS, config_map(namespace, "theirs", owner=theirs))
    first = await client.create(MAPS, config_map(namespace, "ours", owner=ours))

    for name, told in (("orphan", "has no owner"), ("theirs", "belongs to ConfigMap y")):
        with pytest.raises(Foreign, match=told):
            await writer.create(maps, config_map(namespace, name, owner=ours))
    assert expected.satisfied(OWNER)
    assert await writer.create(maps, config_map(namespace, "ours", owner=ours)) == first
    assert not expected.satisfied(OWNER)


@pytest.mark.parametrize("kind", ["merge", "strategic", "json", "apply", "delete"])
async def test_no_write_lands_on_a_namesake_or_past_its_guard(
    kind, inform, writer, expected, client, namespace
):
    async def write(obj, **options):
        if kind == "delete":
            return await writer.delete(maps, obj, **options)
        data = {"by": "writer"}
        body = [{"op": "add", "path": "/data", "value": data}] if kind == "json" else {"data": data}
        return await writer.patch(maps, obj, body, kind=kind, **options)

    maps = await inform()
    key = Key(namespace, "a")
    dead = await client.create(MAPS, config_map(namespace, "a"))
    await client.delete(MAPS, key)
    stale = await client.create(MAPS, config_map(namespace, "a"))
    current = await client.patch(MAPS, key, {"data": {"by": "user"}})

    with pytest.raises(Conflict):
        await write(dead)
    with pytest.raises(Conflict):
        await write(stale, guarded=True)
    await woken(expected)
    assert maps.get(key) == current == await client.get(MAPS, key)

    await write(stale)
    left = [each.data for each in await client.list(MAPS, namespace, labels=OURS)]
    assert left == ([] if kind == "delete" else [{"by": "writer"}])


@pytest.mark.parametrize("kind", ["merge", "apply"])
async def test_patching_what_is_gone_waits_for_the_cache(
    kind, inform, proxy, writer, expected, client, namespace
):
    made = await client.create(MAPS, config_map(namespace, "a"))
    maps = await inform()
    lag = proxy.lag_watches()
    await client.delete(MAPS, made.metadata.key)
    with pytest.raises((NotFound, Conflict)):
        await writer.patch(maps, made, {"data": {"x": "1"}}, kind=kind)
    await live_reads(proxy, 1)
    assert not expected.satisfied(OWNER)
    lag.lift()
    await woken(expected)
    assert (maps.all(), await client.list(MAPS, namespace, labels=OURS)) == ((), [])


@pytest.mark.parametrize("custom", [True, False])
async def test_a_status_is_replaced_whole_and_alone(
    custom, widget_kind, inform, writer, client, namespace
):
    kind = widget_kind if custom else PODS
    applied = {"annotations": {"a": "b"}, "finalizers": ["example.com/hold"]}
    body = pod(namespace, "a", labels={"kept": "yes"}, **applied)
    made = await client.patch(kind, Key(namespace, "a"), body, kind="apply")
    informer = await inform(kind)
    first = await writer.update_status(informer, made, {"reason": "A", "message": "first"})
    second = await writer.update_status(informer, first, {"reason": "B"})
    with pytest.raises(Conflict):
        await writer.update_status(informer, first, {"reason": "C"})

    assert (second.body["status"]["reason"], second.body["status"].get("message")) == ("B", None)
    assert (second.body["spec"], second.metadata.labels) == (made.body["spec"], {"kept": "yes"})
    assert made.body["metadata"]["managedFields"][0] in second.body["metadata"]["managedFields"]
    await client.patch(kind, made.metadata.key, {"metadata": {"finalizers": None}})


async def test_a_refusal_leaves_nothing_to_wait_for(inform, writer, expected, namespace):
    maps = await inform()
    with pytest.raises(Invalid):
        await writer.create(maps, config_map(namespace, "Not_A_Name"))
    with pytest.raises(ValueError, match=r"needs metadata\.name"):
        await writer.create(maps, {"metadata": {"namespace": namespace, "generateName": "a-"}})
    assert expected.satisfied(OWNER)


async def test_a_lost_reply_is_settled_by_a_live_read(
    impatient, inform, proxy, writer, expected, namespace
):
    maps = await inform()
    lag = proxy.lag_watches()
    proxy.lose_reply()
    outage = proxy.fail(verbs="list", times=None)
    with pytest.raises(Unavailable):
        await writer.create(maps, config_map(namespace, "a"))
    await until(lambda: outage.hits >= 2)
    assert not expected.satisfied(OWNER)
    outage.lift()
    await live_reads(proxy, 2)
    assert not expected.satisfied(OWNER)
    lag.lift()
    await woken(expected)
    assert names(maps.all()) == ["a"]


async def test_a_create_that_lands_late_neither_wedges_nor_doubles(
    inform, proxy, writer, expected, client, namespace
):
    owner = await client.create(MAPS, config_map(namespace, "owner", labels={}))
    body = config_map(namespace, "a", owner=owner)
    maps = await inform()
    late = proxy.land_late()
    with pytest.raises(Unavailable):
        await writer.create(maps, body)
    await woken(expected)
    assert maps.all() == ()

    late.lift()
    await until(proxy.writes)
    again = await writer.create(maps, body)
    await woken(expected)
    assert maps.all() == (again,)
    assert [write.code for write in proxy.writes()] == [201, 409]


async def test_a_cancelled_write_is_in_doubt(inform, proxy, proxied, namespace):
    expected = Expectations()
    maps = await inform()
    stall = proxy.stall(verbs="create")
    async with running(Writer(proxied, expected, OWNER).create(maps, config_map(namespace, "a"))):
        await until(lambda: stall.hits)
    assert not expected.satisfied(OWNER)
    expected.forget(OWNER)
    assert expected.satisfied(OWNER)
