"""What makes a conversation, and which pod and revision it gets."""

import json
import math
import random
from collections import Counter

import pytest

from controller.router.picking import Candidate, Turn, next_average, pick, slow_start_weight
from controller.router.prompts import read_prompt
from tests.router.engine import BASE, CHAT, Engine, chat, publish, who
from tests.router.rig import Gate, target, until

KEYS = [Turn(b"%d" % number) for number in range(2000)]


def conversation(body):
    return read_prompt(json.dumps(body).encode()).conversation


def homes(pods):
    return [pods[pick(key, pods)].uid for key in KEYS]


def idle(names):
    return [Candidate(name, 0) for name in names]


def test_every_turn_has_the_key_of_the_first_and_a_shared_system_prompt_makes_none_equal():
    turns = ["hello", *(f"turn {number}" for number in range(40))]
    assert len({conversation(chat(*turns[:count])) for count in range(1, 42, 2)}) == 1
    assert len({conversation(chat(f"question {number}")) for number in range(100)}) == 100
    continued = [read_prompt(json.dumps(chat(*turns[:n])).encode()).continued for n in (1, 3)]
    assert continued == [False, True]


def test_a_second_user_message_or_a_cache_key_sets_like_openings_apart():
    def with_task(task):
        return {
            "messages": [*chat("shared context")["messages"], {"role": "user", "content": task}]
        }

    assert conversation(with_task("a")) != conversation(with_task("b"))
    assert len({conversation(chat("same", prompt_cache_key=key)) for key in "ab"}) == 2
    assert len({conversation(chat(text, prompt_cache_key="a")) for text in "xy"}) == 1


@pytest.mark.parametrize(
    ("field", "shared"),
    [
        ("messages", {"prompt": None, "input": None}),
        ("input", {"messages": None}),
        ("input", {"prompt": {"id": "stored"}}),
    ],
)
def test_a_null_field_or_a_stored_prompt_makes_no_conversations_equal(field, shared):
    def key(*turns):
        return conversation(shared | {field: chat(*turns)["messages"]})

    assert key("a") == key("a", "reply", "more") != key("b")


def test_plain_text_changes_its_key_only_as_it_doubles():
    text = "".join(random.Random(0).choices("abc ", k=16_000))
    assert len({conversation({"prompt": text[:n]}) for n in range(4200, 16_000, 100)}) == 2
    assert conversation({"prompt": text[:3000] + text}) != conversation({"prompt": text})


@pytest.mark.parametrize(
    "body",
    [
        {"messages": 7},
        {"messages": [1, [], None]},
        {"messages": None},
        {"prompt": []},
        {"input": "a"},
    ],
)
def test_a_body_of_an_odd_shape_is_left_for_the_model_to_refuse(body):
    assert read_prompt(json.dumps(body | {"model": "m"}).encode()).model == "m"


def test_routers_agree_and_a_pod_moves_only_its_own_conversations():
    before = homes(idle("abcd"))
    assert homes(idle("dcba")) == before
    assert Counter(before) == pytest.approx(dict.fromkeys("abcd", 500), rel=0.15)
    moves = Counter(x for x in zip(before, homes(idle("abcde")), strict=True) if x[0] != x[1])
    assert {to for _, to in moves} == {"e"} and moves.total() == pytest.approx(400, rel=0.15)
    assert all(x == y or x == "d" for x, y in zip(before, homes(idle("abc")), strict=True))


@pytest.mark.parametrize("seed", range(20))
def test_no_pod_passes_the_bound_however_few_the_keys(seed):
    chance = random.Random(seed)
    loads, keys = [0] * chance.randint(1, 12), KEYS[: chance.choice((1, 3, 2000))]
    for total in range(1, 200):
        loads[pick(chance.choice(keys), [Candidate(str(n), x) for n, x in enumerate(loads)])] += 1
        mean = total / len(loads)
        assert max(loads) <= max(1.25 * mean, math.ceil(mean), 2)


@pytest.mark.parametrize("seed", range(10))
def test_conversations_that_hash_unevenly_keep_a_pods_average_within_the_bound(seed):
    chance = random.Random(seed)
    talks = [Turn(chance.randbytes(8), has_history=True) for _ in range(32)]
    where, averages, totals, stayed = {}, [0.0] * 4, Counter(), 0
    for _ in range(3000):
        before = where.pop(turn := chance.choice(talks), None)
        loads = Counter(where.values())
        averages = [next_average(x, loads[n], len(where)) for n, x in enumerate(averages)]
        where[turn] = pick(turn, [Candidate(str(n), loads[n], 1, averages[n]) for n in range(4)])
        totals += loads
        stayed += where[turn] == before
    assert max(totals.values()) <= 1.27 * totals.total() / 4 and stayed > 2700


def test_a_passing_peak_moves_a_new_conversation_and_not_one_with_a_history():
    key = next(x for x in KEYS if pick(x, idle("abcd")) == 0).conversation

    def stays(load, average, *, has_history):
        others = (Candidate(name, 8, 1, 8) for name in "bcd")
        return pick(Turn(key, has_history), [Candidate("a", load, 1, average), *others]) == 0

    assert stays(14, 8, has_history=True) and not stays(14, 8, has_history=False)
    assert not stays(14, 14, has_history=True) and not stays(30, 8, has_history=True)


def test_a_slow_start_only_ever_adds_conversations():
    def on_new(age):
        pods = [*idle("abc"), Candidate("new", 0, slow_start_weight(age, 30))]
        return {key for key, home in zip(KEYS, homes(pods), strict=True) if home == "new"}

    early, half, whole = map(on_new, (-5, 15, 300))
    assert early < half < whole
    assert list(map(len, (early, half, whole))) == pytest.approx([65, 286, 500], rel=0.25)


async def test_a_conversation_keeps_its_revision_and_its_pod(rig):
    pods = {x: [await rig.pod(Engine(f"{x}-{n}")) for n in range(2)] for x in ("v1", "v2")}
    publish(rig, pods, targets=(target("v1", 50), target("v2", 50)), affinity="Prefix")
    seen = [
        {await who(rig, chat(f"topic {number}", *["more"] * turns)) for turns in (0, 2, 4)}
        for number in range(60)
    ]
    assert {len(each) for each in seen} == {1} and len(set.union(*seen)) == 4


async def test_a_crowd_that_begins_alike_is_spread_over_revisions_and_pods(rig):
    gates = {x: [Gate(), Gate()] for x in ("v1", "v2")}
    pods = {x: [await rig.pod(each) for each in gates[x]] for x in gates}
    publish(rig, pods, targets=(target("v1", 80), target("v2", 20)), affinity="Prefix")
    for _ in range(101):
        rig.later("POST", BASE + CHAT, "router", json=chat("the same"))
    await until(lambda: sum(each.waiting for pair in gates.values() for each in pair) == 101)
    assert sum(each.waiting for each in gates["v2"]) in (20, 21)
    assert max(each.waiting for each in gates["v1"]) <= 1.25 * 81 / 2
