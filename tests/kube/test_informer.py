import asyncio
import time
from dataclasses import replace

import pytest

from controller.kube import client as client_module
from controller.kube import informer as informer_module
from controller.kube.informer import Informer
from controller.kube.objects import Key
from controller.kube.watch_events import Added
from tests.kube.support import CRDS, MAPS, OURS, config_map, install, names, running, until, widgets


def story(informer):
    return [f"{type(event).__name__} {event.obj.metadata.name}" for event in informer.events]


async def has_seen(informer, written):
    await until(lambda: informer.resource_version >= int(written.metadata.resource_version))


async def test_events_follow_the_store_and_its_indexes(inform, client, namespace):
    key = Key(namespace, "b")
    await client.create(MAPS, config_map(namespace, "a", colour="red"))
    informer = await inform()
    by_colour = informer.add_index(lambda each: [each.data["colour"]])
    reds = []
    informer.subscribe(lambda _: reds.append("".join(names(by_colour.get("red")))))

    await client.create(MAPS, config_map(namespace, "b", colour="red"))
    await client.patch(MAPS, key, {"data": {"colour": "blue"}})
    await client.delete(MAPS, key)
    await client.patch(MAPS, Key(namespace, "a"), {"metadata": {"labels": None}})
    await until(lambda: len(informer.events) == 5)

    assert story(informer) == ["Added a", "Added b", "Updated b", "Deleted b", "Deleted a"]
    assert [event.initial for event in informer.events[:2]] == [True, False]
    assert informer.events[2].old.data == {"colour": "red"}
    assert reds == ["a", "ab", "a", "a", ""]
    assert (informer.all(), by_colour._buckets) == ((), {})


async def test_a_watch_that_ends_or_drops_resumes_without_a_list(inform, proxy, client, namespace):
    informer = await inform(watch_seconds=1)
    contact = informer.last_contact
    await until(lambda: len(proxy.seen("watch")) == 2 and informer.last_contact > contact)
    lag = proxy.lag_watches()
    made = await client.create(MAPS, config_map(namespace, "a"))
    await until(lambda: lag.hits)
    proxy.drop_watches()
    lag.lift()

    await has_seen(informer, made)
    assert story(informer) == ["Added a"]
    assert len(proxy.seen("list")) == 1


async def test_a_half_open_watch_is_given_up(inform, proxy, client, namespace):
    informer = await inform(watch_seconds=1)
    proxy.half_open_watches()
    await has_seen(informer, await client.create(MAPS, config_map(namespace, "a")))
    assert story(informer) == ["Added a"]
    assert len(proxy.seen("watch")) > 1


async def test_lag_is_per_kind(inform, proxy, client, namespace):
    informer = await inform()
    proxy.lag_watches("pods")
    proxy.lag_watches("configmaps", seconds=0.3)
    started = time.monotonic()
    await has_seen(informer, await client.create(MAPS, config_map(namespace, "a")))
    assert time.monotonic() - started >= 0.29


@pytest.mark.parametrize("in_stream", [True, False])
async def test_a_410_relists_and_reports_only_the_difference(
    in_stream, inform, proxy, client, namespace
):
    for name in ("changed", "gone", "reborn", "same"):
        await client.create(MAPS, config_map(namespace, name))
    informer = await inform()
    same = informer.get(Key(namespace, "same"))
    informer.events.clear()
    proxy.half_open_watches()
    await client.patch(MAPS, Key(namespace, "changed"), {"data": {"x": "1"}})
    for name in ("gone", "reborn"):
        await client.delete(MAPS, Key(namespace, name))
    await client.create(MAPS, config_map(namespace, "reborn"))
    last = await client.create(MAPS, config_map(namespace, "new"))

    proxy.expire_watches(in_stream=in_stream)
    await has_seen(informer, last)

    assert story(informer) == [
        "Deleted gone",
        "Updated changed",
        "Added new",
        "Deleted reborn",
        "Added reborn",
    ]
    assert not any(event.initial for event in informer.events if isinstance(event, Added))
    assert informer.get(Key(namespace, "same")) is same


async def test_a_list_that_fails_halfway_changes_nothing(
    inform, proxy, client, namespace, monkeypatch
):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    for name in "bcd":
        await client.create(MAPS, config_map(namespace, name))
    informer = await inform()
    proxy.half_open_watches()
    last = await client.create(MAPS, config_map(namespace, "a"))
    broken = proxy.fail(status=410, times=None, when=lambda call: "continue" in call.query)
    proxy.expire_watches()
    await until(lambda: broken.hits >= 2)
    assert names(informer.all()) == list("bcd")

    broken.lift()
    await has_seen(informer, last)
    assert story(informer) == ["Added b", "Added c", "Added d", "Added a"]


@pytest.mark.parametrize("status", [429, 502, 403])
async def test_refused_watches_back_off_and_resume(status, inform, proxy, client, namespace):
    informer = await inform()
    proxy.fail(status=status, verbs="watch", times=1 if status == 429 else 3, retry_after=None)
    proxy.drop_watches()
    await until(lambda: len(proxy.seen("watch")) > 1)
    await has_seen(informer, await client.create(MAPS, config_map(namespace, "a")))

    attempts = proxy.seen("watch")
    assert attempts[-1].time - attempts[1].time >= 0.69
    assert len(proxy.seen("list")) == 1


async def test_a_bookmark_advances_the_version_silently(inform, proxy, client, namespace):
    informer = await inform(watch_seconds=4)
    unselected = await client.create(MAPS, config_map(namespace, "a", labels={}))
    await has_seen(informer, unselected)
    assert (informer.events, len(proxy.seen("list"))) == ([], 1)


async def test_an_event_may_be_megabytes_long(inform, client, namespace):
    informer = await inform()
    text = "<" * 1_000_000  # the server escapes each as six bytes
    await has_seen(informer, await client.create(MAPS, config_map(namespace, "a", text=text)))
    assert informer.get(Key(namespace, "a")).data["text"] == text


async def test_bad_objects_and_bad_subscribers_harm_no_others(inform, proxy, client, namespace):
    def decode(raw):
        decoded = MAPS.decode(raw)
        int(decoded.data["number"])
        return decoded

    await client.create(MAPS, config_map(namespace, "bad", number="x"))
    informer = await inform(replace(MAPS, decode=decode))
    informer.subscribe(lambda _: 1 / 0)
    informer.add_index(lambda _: 1 / 0)
    key = (await client.create(MAPS, config_map(namespace, "a", number="1"))).metadata.key
    await has_seen(informer, await client.patch(MAPS, key, {"data": {"number": "x"}}))
    proxy.expire_watches()
    await until(lambda: len(proxy.seen("list")) == 2 and proxy.watching())
    assert informer.get(key).data == {"number": "1"}

    await client.delete(MAPS, key)
    await until(lambda: not informer.all())
    assert story(informer) == ["Added a", "Deleted a"]


async def test_an_optional_kind_comes_and_goes(inform, client, namespace, monkeypatch):
    monkeypatch.setattr(informer_module, "_INSTALL_POLL", 0.1)
    kind = widgets(namespace)
    informer = await inform(kind, optional=True)
    flips = []
    informer.on_installed(lambda: flips.append(informer.installed))
    assert (informer.installed, informer.all()) == (False, ())

    crd = await install(client, kind)
    await client.create(kind, {"metadata": {"namespace": namespace, "name": "a"}})
    await until(informer.all)
    await client.delete(CRDS, crd.metadata.key)
    await until(lambda: not informer.installed)
    assert (flips, informer.all()) == ([True, False], ())


async def test_only_a_dead_or_wedged_informer_is_unhealthy(proxy, proxied, namespace, monkeypatch):
    informer = Informer(proxied, MAPS, namespace=namespace)
    monkeypatch.setattr(informer_module, "_LONGEST_RETRY", 0.01)
    outage = proxy.fail(times=None)
    async with running(informer.run()):
        await until(lambda: outage.hits > 5)
        assert informer.healthy
        assert not informer.synced.is_set()
        stall = proxy.stall()
        outage.lift()
        with monkeypatch.context() as patched:
            patched.setattr(informer_module, "_WEDGED_AFTER", 0.2)
            await until(lambda: not informer.healthy)
        stall.lift()
        await until(informer.synced.is_set)
        assert informer.healthy
    assert not informer.healthy


@pytest.mark.parametrize("component", ["kube-apiserver", "etcd"])
async def test_it_catches_up_after_a_restart(component, control_plane, client, namespace):
    informer = Informer(client, MAPS, namespace=namespace, labels=OURS)
    await client.create(MAPS, config_map(namespace, "before"))
    async with running(informer.run()):
        await until(informer.synced.is_set)
        await asyncio.to_thread(control_plane.restart, component)
        assert informer.healthy
        await has_seen(informer, await client.create(MAPS, config_map(namespace, "after")))
        assert names(informer.all()) == ["after", "before"]
