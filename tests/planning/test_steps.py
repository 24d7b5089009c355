"""The update planner on its own."""

from itertools import product

import pytest

from controller.api.grove import indices
from controller.api.rolling_update import RollingUpdate
from controller.planning.rollout.budget import budget_for
from controller.planning.rollout.steps import Goal, Unit, is_done, plan_steps

# Capitals are ready. `S` is new and ready, but has yet to count. `R` is old and retired.
KINDS = {
    "O": (False, True, True),
    "o": (False, False, False),
    "N": (True, True, True),
    "n": (True, False, False),
    "S": (True, True, False),
    "R": (False, True, True),
}


def units_of(row, replicas):
    """One letter for each index, and `-` for none."""
    return [
        Unit(
            index,
            *KINDS[letter],
            surge=index >= replicas and letter in "NnS",
            retired=letter == "R",
        )
        for index, letter in enumerate(row)
        if letter != "-"
    ]


def plan(row, surge=1, unavailable=0, *, replicas=3, minimum=1, **goal):
    budget = budget_for(RollingUpdate(surge, unavailable), replicas, minimum)
    return plan_steps(range(replicas), units_of(row, replicas), budget, Goal(**goal))


def actions(*args, **more):
    steps = plan(*args, **more)
    names = ("replace", "remove", "create", "fallback", "swap")
    return {name: getattr(steps, name) for name in names if getattr(steps, name)}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("OOO", {"create": [3]}),
        ("OOOn", {}),
        ("OOOS", {}),
        ("OOON", {"replace": [0]}),
        ("nOON", {}),
        ("NOON", {"replace": [1]}),
        ("NNON", {"replace": [2]}),
        ("NNnN", {}),
        ("NNNN", {"remove": [3]}),
        ("NNN", {}),
    ],
)
def test_the_surge_sequence(row, expected):
    assert actions(row) == expected


def test_broken_old_units_go_in_batches_or_at_once_below_min_available():
    assert actions("Ooo", 0, 1) == {"replace": [1]}
    assert actions("Ono", 0, 1) == {}
    assert actions("Ooo", 0, 1, minimum=2) == {"replace": [1, 2]}
    assert actions("Ooo", 0, 1, rolling_back=True) == {"replace": [1, 2]}


def test_a_lost_unit_takes_the_target_only_once_that_is_proven():
    assert actions("O-On", verified=False) == {"fallback": [1]}
    assert actions("O-On", verified=False, replacing=[1]) == {"create": [1]}
    assert actions("O-ON") == {"create": [1]}


def test_scale_in_drops_the_highest_indices_as_the_floor_allows():
    assert actions("NNOO", 0, 1, replicas=2) == {"remove": [3, 2]}
    assert actions("nnOO", 0, 1, replicas=2) == {"remove": [3]}


def test_an_unready_surge_gives_way_to_a_unit_that_the_floor_holds_back():
    assert actions("oOn", replicas=1) == {"replace": [0], "remove": [2]}


def test_a_pause_or_another_replicas_turn_replaces_nothing():
    assert actions("OoON", paused=True) == {}
    assert actions("OoO", has_turn=False) == {}


def test_peers_hold_a_component_back():
    assert actions("OOO", 0, 2) == {"replace": [0, 1]}
    assert actions("OOO", 0, 2, max_updated=1) == {"replace": [0]}
    assert actions("NNO", 0, 2, keep_last_old=True) == {}


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("replicas", [1, 2, 3])
def test_from_any_row_the_steps_keep_the_budget_and_either_move_or_await_a_unit(replicas, keep):
    """Reachable or not: so no number of disturbances can lead the planner to break these."""
    budgets = [each for each in product(range(3), repeat=2) if any(each)]
    for (surge, unavailable), minimum in product(budgets, range(1, replicas + 1)):
        floor = min(replicas - (not surge), max(replicas - unavailable, minimum))
        for row in map("".join, product("OoNnS-", repeat=replicas + 1)):
            steps = plan(
                row, surge, unavailable, replicas=replicas, minimum=minimum, keep_surge=keep
            )
            after, case = carried_out(row, steps), (row, surge, unavailable, minimum)
            assert count_ready(after) >= min(floor, count_ready(row)), case
            if any(index >= replicas for index in steps.create):
                assert count_all(after) <= replicas + surge, case
            assert not any(row[index : index + 1].strip("-") for index in steps.create), case
            moved = steps.replace or steps.remove or steps.create or steps.swap
            assert (
                moved or steps.blocking or is_done(range(replicas), units_of(row, replicas), ())
            ), case


def carried_out(row, steps):
    letters = dict(enumerate(row)) | dict.fromkeys([*steps.remove, *steps.swap], "-")
    return "".join((letters | dict.fromkeys(steps.replace + steps.create, "n")).values())


def count_ready(row):
    return sum(map(str.isupper, row))


def count_all(row):
    return sum(map(str.isalpha, row))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("OOO", {"create": [3]}),
        ("OOON", {"replace": [2]}),
        ("OONN", {}),  # the surge stays
        ("oONN", {}),
        ("O-NN", {"fallback": [1]}),
        ("OO-N", {"create": [2]}),
    ],
)
def test_units_below_the_partition_stay_and_return_on_the_stable_revision(row, expected):
    assert actions(row, partition=2) == expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("OOO", {"create": [3]}),
        ("OOOS", {}),
        ("OOON", {"swap": {0: 3}}),
        ("OoON", {"swap": {1: 3}}),
        ("nOON", {}),
        ("NOOR", {"replace": [3]}),  # the next surge unit takes the retired one's index
        ("nOOR", {}),
        ("NNNR", {"remove": [3]}),
    ],
)
def test_the_sequence_with_a_kept_surge(row, expected):
    assert actions(row, keep_surge=True) == expected


def test_a_kept_surge_obeys_the_pause_the_partition_and_the_peers():
    assert actions("OOON", keep_surge=True, partition=2) == {"swap": {2: 3}}
    for row, goal in (
        ("OOON", {"paused": True}),
        ("OON", {"partition": 2}),
        ("NOON", {"max_updated": 1}),
        ("NNON", {"keep_last_old": True}),
        ("nNNR", {"has_turn": False}),
    ):
        assert actions(row, keep_surge=True, **goal) == {}, goal


def test_indices_are_stored_in_runs_and_bad_text_is_skipped():
    assert indices.encode([4, 0, 1, 2, 7, 6]) == "4,0-2,7,6"
    assert list(indices.first_indices("4,0-2,7,6", 8)) == [4, 0, 1, 2, 7, 6, 3, 5]
    assert list(indices.first_indices(f"x,2,2,-1,5-3,²,{'9' * 5000}", 3)) == [2, 0, 1]


def test_a_leader_worker_set_goes_from_the_highest_index_down():
    assert actions("OOON", highest_first=True) == {"replace": [2]}
