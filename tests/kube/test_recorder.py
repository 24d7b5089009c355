from controller.kube import recorder as recorder_module
from controller.kube.client import untyped
from controller.kube.correlator import Correlator, Occurrence, Subject
from controller.kube.objects import ObjectMeta
from controller.kube.recorder import EVENT, Recorder
from tests.kube.support import MAPS, config_map, running, until

SUBJECT = Subject("v1", "Pod", "ns", "a", "uid")


def occurrence(message, time=0.0, *, kind="Normal", subject=SUBJECT):
    return Occurrence(subject, kind, "Reason", message, time)


def test_ten_different_messages_combine_until_ten_quiet_minutes_pass():
    correlator = Correlator()
    series = [correlator.observe(occurrence(f"m{n}", n)) for n in range(12)]
    assert [each.message for each in series[:9]] == [f"m{n}" for n in range(9)]
    assert series[9] is series[11]
    assert (series[11].count, series[11].message) == (3, "(combined from similar events): m11")
    assert correlator.observe(occurrence("later", 612)).message == "later"


def test_an_object_has_a_budget_and_what_it_drops_is_still_counted():
    correlator = Correlator()
    assert sum(correlator.observe(occurrence("m")) is not None for _ in range(40)) == 25
    assert correlator.observe(occurrence("m", kind="Warning"))
    assert correlator.observe(occurrence("m")._replace(reason="Another"))
    assert correlator.observe(occurrence("m", subject=SUBJECT._replace(name="another")))
    assert correlator.observe(occurrence("m", 301)).count == 41
    assert correlator.observe(occurrence("m", 302)) is None


def test_the_oldest_are_forgotten():
    correlator = Correlator()
    for name in range(4097):
        correlator.observe(occurrence("m", subject=SUBJECT._replace(name=name)))
    counts = [
        correlator.observe(occurrence("m", subject=SUBJECT._replace(name=name))).count
        for name in (1, 0)
    ]
    assert counts == [2, 1]


def test_an_object_that_is_deleted_or_made_anew_starts_afresh():
    correlator = Correlator()
    assert [correlator.observe(occurrence("m")).count for _ in range(2)] == [1, 2]
    correlator.forget(SUBJECT._replace(uid=""))
    assert correlator.observe(occurrence("m")).count == 1
    assert correlator.observe(occurrence("m", subject=SUBJECT._replace(uid="new"))).count == 1


def test_a_full_backlog_drops():
    recorder = Recorder(None, "test")
    for _ in range(1500):
        recorder.normal(MAPS, ObjectMeta("a"), "Reason", "message")
    assert recorder._backlog.qsize() == 1000


async def test_a_deleted_object_is_forgotten_even_if_the_backlog_was_full(client, namespace):
    recorder, subject = Recorder(client, "test"), ObjectMeta("a", namespace)
    for _ in range(1500):
        recorder.normal(MAPS, subject, "Reason", "message")
    recorder.forget(MAPS, subject.key)
    async with running(recorder.run()):
        await until(recorder._backlog.empty)
    gone = Subject(MAPS.api_version, MAPS.kind, namespace, "a", "")
    assert (
        recorder._correlator.observe(Occurrence(gone, "Normal", "Reason", "message", 0.0)).count
        == 1
    )


async def test_events_repeat_expire_and_survive_faults(
    proxy, proxied, client, namespace, monkeypatch
):
    async def stored():
        return await client.list(untyped(EVENT), namespace)

    async def showing(*wanted):
        async def shown():
            bodies = [each.body for each in await stored()]
            return sorted((b["type"], b["count"], len(b["message"])) for b in bodies) == [*wanted]

        await until(shown)

    monkeypatch.setattr(recorder_module, "_RETRY_SECONDS", 0.01)
    subject = (await client.create(MAPS, config_map(namespace, "a" * 253))).metadata
    recorder = Recorder(proxied, "test")
    async with running(recorder.run()):
        proxy.fail("events", status=403)
        proxy.fail("events", times=2)
        proxy.lose_reply("events")
        recorder.normal(MAPS, subject, "Refused", "dropped")
        for _ in range(3):
            recorder.normal(MAPS, subject, "Scaled", "to 3")
        recorder.warning(MAPS, subject, "Stuck", "x" * 5000)
        await showing(("Normal", 3, 4), ("Warning", 1, 1024))

        for event in await stored():
            assert event.body["involvedObject"]["uid"] == subject.uid
            await client.delete(EVENT, event.metadata.key)
        recorder.normal(MAPS, subject, "Scaled", "to 3")
        await showing(("Normal", 4, 4))
