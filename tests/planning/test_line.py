"""Who gets room, and whose clock stands still."""

from hypothesis import given
from hypothesis import strategies as st

from controller.kube.objects import Key
from controller.planning.placement.claims import UNJUDGED, Claim, Holding, Needs, Purpose
from controller.planning.placement.line import Line
from tests.planning.support import demand, node, pod, room_of, seeded

NOW = 1000


def line_with(*pods, gpus=8, **more):
    return Line(room_of([node("a", gpus)], pods), **more)


def ask(line, owner, gpus, *, holdings=(), freeing=(), **claim):
    wanted = Claim("gang", ((owner, demand(gpus)),), component="main", **claim)
    return line.submit(Key("", owner), Needs((wanted,), holdings, freeing), NOW)["gang"]


def surge(line, owner, gpus, since):
    holdings = (Holding("main", since, ()),)
    return ask(line, owner, gpus, purpose=Purpose.SURGE, since=since, holdings=holdings)


def reviewed(line, owner, now=NOW):
    list(line.review(now))
    return line.verdicts(Key("", owner))["gang"]


def test_room_is_promised_until_the_claim_is_withdrawn():
    line = line_with()
    assert ask(line, "first", 8).admitted
    assert "needs 8 nvidia.com/gpu, 0 free" in ask(line, "second", 8).cause.message
    line.submit(Key("", "first"), Needs(), NOW)
    assert line.needs_review
    assert reviewed(line, "second").admitted
    assert not line.needs_review


def test_nobody_is_let_through_until_every_set_has_been_heard():
    line = line_with()
    line.wait_for([Key("", "slow")])
    assert ask(line, "quick", 8) is UNJUDGED
    assert not line.needs_review
    line.heard(Key("", "slow"))
    ask(line, "slow", 8, purpose=Purpose.REPLACEMENT, since=5)
    assert (reviewed(line, "slow").admitted, reviewed(line, "quick").admitted) == (True, False)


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
    line = line_with(tenant)
    for gpus, priority, since in gangs:
        assert not ask(line, str(since), gpus, priority=priority, since=since).admitted
    line.room.remove_pod(tenant)
    line.room_changed()
    free = 8
    for gpus, _, since in sorted(gangs, key=lambda each: (-each[1], each[2])):
        assert reviewed(line, str(since)).admitted == (gpus <= free)
        free -= gpus * (gpus <= free)


def test_the_room_that_an_update_frees_goes_to_its_replacement():
    old = pod("a", 8)
    line = line_with(old)
    ask(line, "rival", 8, priority=9)
    assert ask(line, "update", 8, purpose=Purpose.REPLACEMENT, freeing=(old,)).excused
    line.room.remove_pod(old)
    line.room_changed()
    assert (reviewed(line, "update").admitted, reviewed(line, "rival").admitted) == (True, False)


def test_a_smaller_replacement_keeps_the_room_for_its_rollback():
    line = line_with()
    assert ask(line, "update", 2, purpose=Purpose.REPLACEMENT, rollback=(demand(8),)).admitted
    assert not ask(line, "rival", 4).admitted


def test_a_terminating_pod_excuses_a_wait_only_within_its_grace_period():
    line = line_with(pod("a", 8, leaves_at=NOW + 30))
    assert ask(line, "gang", 8).excused
    assert line.next_lapse(NOW) == NOW + 30
    assert (line.lapsed(NOW + 29), line.lapsed(NOW + 30)) == (False, True)
    assert not reviewed(line, "gang", NOW + 30).excused


def test_a_surge_is_excused_only_behind_an_earlier_update_that_holds_enough():
    holder = pod("a", 8)
    line = line_with(holder)
    line.submit(Key("", "holder"), Needs(holdings=(Holding("main", 50, (holder,)),)), NOW)
    for owner, gpus, since in (("later", 8, 60), ("earlier", 8, 40), ("larger", 9, 70)):
        surge(line, owner, gpus, since)
    excused = [owner for owner in ("later", "earlier", "larger") if reviewed(line, owner).excused]
    assert excused == ["later"]
    assert "behind the update of holder" in reviewed(line, "later").cause.message


def test_a_lone_pod_is_held_only_if_it_would_take_promised_room():
    line = line_with()
    ask(line, "gang", 8)
    assert not ask(line, "fits-but-for-the-promise", 8, lone=True).admitted
    ask(line, "never-fits", 9, lone=True)
    assert reviewed(line, "never-fits").admitted


def test_elastic_capacity_lets_one_gang_through_at_a_time_and_fixed_names_the_flag():
    assert "--capacity=elastic" in ask(line_with(), "gang", 9).cause.message
    line = line_with(elastic=True)
    ask(line, "first", 9, since=1)
    ask(line, "second", 9, since=2)
    assert (reviewed(line, "first").admitted, reviewed(line, "second").admitted) == (True, False)
