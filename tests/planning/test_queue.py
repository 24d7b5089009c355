"""Who gets room, and whose clock stands still."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from controller.api.times import to_datetime
from controller.kube.objects import Key
from controller.planning.diagnosis import Queued
from controller.planning.placement.claims import UNJUDGED, Claim, Holding, Needs, Owner, Purpose
from controller.planning.placement.queue import Queue
from tests.planning.support import demand, node, pod, room_of, seeded

NOW = 1000


def named(name):
    return Owner("PodCliqueSet", Key("", name))


def queue_with(*pods, gpus=8, **more):
    return Queue(room_of([node("a", gpus)], pods), **more)


def ask(queue, owner, gpus, *, holdings=(), freeing=(), **claim):
    wanted = Claim("gang", ((owner, demand(gpus)),), component="main", **claim)
    return queue.submit(named(owner), Needs((wanted,), holdings, freeing), NOW)["gang"]


def surge(queue, owner, gpus, since):
    holdings = (Holding("main", since, ()),)
    return ask(queue, owner, gpus, purpose=Purpose.SURGE, since=since, holdings=holdings)


def reviewed(queue, owner, now=NOW):
    list(queue.review(now))
    return queue.verdicts(named(owner))["gang"]


def test_room_is_reserved_until_the_claim_is_withdrawn():
    queue = queue_with()
    assert ask(queue, "first", 8).admitted
    assert "needs 8 nvidia.com/gpu, 0 free" in ask(queue, "second", 8).cause.message
    queue.submit(named("first"), Needs(), NOW)
    assert queue.needs_review
    assert reviewed(queue, "second").admitted
    assert not queue.needs_review


def test_nobody_is_let_through_until_every_set_has_been_heard():
    queue = queue_with()
    queue.wait_for([named("slow")])
    assert ask(queue, "quick", 8) is UNJUDGED
    assert not queue.needs_review
    queue.heard(named("slow"))
    ask(queue, "slow", 8, purpose=Purpose.REPLACEMENT, since=5)
    assert (reviewed(queue, "slow").admitted, reviewed(queue, "quick").admitted) == (True, False)


@seeded
@given(
    st.lists(
        st.tuples(st.integers(1, 9), st.integers(0, 2), st.integers(0, 99)),
        max_size=7,
        unique_by=lambda each: each[2],
    )
)
def test_gangs_go_by_priority_then_age_and_one_that_cannot_fit_blocks_none(gangs):
    tenant = pod("a", 8)
    queue = queue_with(tenant)
    for gpus, priority, since in gangs:
        assert not ask(queue, str(since), gpus, priority=priority, since=since).admitted
    queue.capacity.remove_pod(tenant)
    queue.capacity_changed()
    free = 8
    for gpus, _, since in sorted(gangs, key=lambda each: (-each[1], each[2])):
        assert reviewed(queue, str(since)).admitted == (gpus <= free)
        free -= gpus * (gpus <= free)


def test_the_room_that_an_update_frees_goes_to_its_replacement():
    old = pod("a", 8)
    queue = queue_with(old)
    ask(queue, "rival", 8, priority=9)
    assert (
        ask(queue, "update", 8, purpose=Purpose.REPLACEMENT, freeing=(old,)).queued
        is Queued.EXCUSED
    )
    queue.capacity.remove_pod(old)
    queue.capacity_changed()
    assert (reviewed(queue, "update").admitted, reviewed(queue, "rival").admitted) == (True, False)


def test_a_smaller_replacement_keeps_the_room_for_its_rollback():
    queue = queue_with()
    assert ask(queue, "update", 2, purpose=Purpose.REPLACEMENT, rollback=(demand(8),)).admitted
    assert not ask(queue, "rival", 4).admitted


def test_a_terminating_pod_excuses_a_wait_only_within_its_grace_period():
    queue = queue_with(pod("a", 8, leaves_at=NOW + 30))
    assert ask(queue, "gang", 8).queued is Queued.EXCUSED
    assert queue.next_lapse(NOW) == NOW + 30
    assert (queue.lapsed(NOW + 29), queue.lapsed(NOW + 30)) == (False, True)
    assert reviewed(queue, "gang", NOW + 30).queued is Queued.NO


def test_a_replacement_keeps_its_room_while_the_kubelet_deletes_the_old_pod():
    old = pod("a", 4, leaves_at=NOW + 30)
    queue = queue_with(old)
    ask(queue, "replacement", 8, purpose=Purpose.REPLACEMENT)
    ask(queue, "rival", 4)
    backdated = replace(old.metadata, deletion_timestamp=to_datetime(NOW - 1))
    queue.capacity.set_pod(replace(old, metadata=backdated))
    assert not reviewed(queue, "rival").admitted
    queue.capacity.remove_pod(old)
    assert reviewed(queue, "replacement").admitted


def test_a_surge_is_excused_behind_an_update_that_holds_enough():
    holder = pod("a", 8)
    queue = queue_with(holder)
    queue.submit(named("holder"), Needs(holdings=(Holding("main", 50, (holder,)),)), NOW)
    for owner, gpus, since in (("later", 8, 60), ("earlier", 8, 40), ("larger", 9, 70)):
        surge(queue, owner, gpus, since)
    excused = [
        owner
        for owner in ("later", "earlier", "larger")
        if reviewed(queue, owner).queued is Queued.EXCUSED
    ]
    assert excused == ["later", "earlier"]
    assert "behind the update of holder" in reviewed(queue, "later").cause.message


def test_a_single_pod_is_held_only_if_it_would_take_reserved_room():
    queue = queue_with()
    ask(queue, "gang", 8)
    assert not ask(queue, "fits-but-for-the-promise", 8, single=True).admitted
    ask(queue, "never-fits", 9, single=True)
    assert reviewed(queue, "never-fits").admitted


def test_elastic_capacity_lets_one_gang_through_at_a_time_and_fixed_names_the_flag():
    assert "--capacity=elastic" in ask(queue_with(), "gang", 9).cause.message
    queue = queue_with(elastic=True)
    ask(queue, "first", 9, since=1)
    ask(queue, "second", 9, since=2)
    assert (reviewed(queue, "first").admitted, reviewed(queue, "second").admitted) == (True, False)


def holding(queue, owner, tenant, since, *, stopped=False):
    queue.submit(named(owner), Needs(holdings=(Holding("main", since, (tenant,), stopped),)), NOW)


def test_a_surge_stays_queued_behind_an_update_that_pauses_and_names_it():
    tenant = pod("a", 8)
    queue = queue_with(tenant)
    holding(queue, "team-a", tenant, 50)
    surge(queue, "team-b", 8, 60)
    assert reviewed(queue, "team-b").queued is Queued.EXCUSED

    holding(queue, "team-a", tenant, 50, stopped=True)

    assert queue.needs_review
    verdict = reviewed(queue, "team-b")
    assert (verdict.queued, verdict.ahead) == (Queued.BLOCKED, named("team-a"))
    assert "team-a, which is paused or stalled" in verdict.cause.message


def test_a_surge_behind_a_paused_update_keeps_nobody_from_the_room_that_is_free():
    tenant = pod("a", 4)
    queue = queue_with(tenant)
    holding(queue, "team-a", tenant, 50, stopped=True)
    surge(queue, "team-b", 8, 60)
    assert reviewed(queue, "team-b").queued is Queued.BLOCKED
    assert ask(queue, "small", 4).admitted


def test_two_updates_that_each_hold_room_never_both_stand_still():
    tenants = {"earlier": pod("a", 4), "later": pod("a", 4)}
    queue = queue_with(*tenants.values())
    for since, (owner, tenant) in enumerate(tenants.items()):
        holdings = (Holding("main", since, (tenant,)),)
        ask(queue, owner, 4, purpose=Purpose.SURGE, since=since, holdings=holdings)
    assert [reviewed(queue, owner).queued for owner in tenants] == [Queued.NO, Queued.EXCUSED]


def test_the_room_that_a_service_reserves_is_for_its_sets_pods_alone():
    queue = queue_with()
    assert ask(queue, "service", 8, purpose=Purpose.SURGE, heir=named("its-set")).admitted
    assert not ask(queue, "stranger", 4, single=True).admitted
    ask(queue, "its-set", 4, single=True)
    assert reviewed(queue, "its-set").admitted


def test_room_that_appears_in_mid_review_goes_to_the_first_in_the_queue():
    tenants = pod("a", 4), pod("a", 4)
    queue = queue_with(*tenants)
    ask(queue, "first", 8, since=1)
    ask(queue, "second", 8, since=2)
    queue.capacity.remove_pod(tenants[0])
    review = queue.review(NOW)
    next(review)

    queue.capacity.remove_pod(tenants[1])

    assert named("first") in list(review)
    admitted = [queue.verdicts(named(each))["gang"].admitted for each in ("first", "second")]
    assert admitted == [True, False]


def test_a_surge_behind_its_own_sets_does_not_name_that_set():
    queue = queue_with(tenant := pod("a", 8))
    holdings = (Holding("other", 1, (tenant,)), Holding("main", 2, ()))
    verdict = ask(queue, "set", 8, holdings=holdings, purpose=Purpose.SURGE, since=2)
    assert verdict.ahead == named("set")
    assert verdict.cause.message.endswith("in line behind another part of the same update")
