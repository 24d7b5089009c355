from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.kube.objects import Key
from controller.router.hosts import Address, BadHost, parse_host
from controller.router.split import Split

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
dns_labels = st.from_regex(r"[a-z0-9]([-a-z0-9]{0,20}[a-z0-9])?", fullmatch=True)
names = st.from_regex(r"[a-z]([-a-z0-9]{0,54}[a-z0-9])?", fullmatch=True).filter(
    lambda name: name != "canary" and not name.endswith("-canary")
)


@seeded
@given(
    names,
    dns_labels | st.just("canary"),
    st.lists(dns_labels, max_size=4),
    st.sampled_from(["{}", "canary.{}", "{}-canary"]),
    st.sampled_from(["", ".", ":80", ".:8080", ":"]),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_every_form_of_a_host_names_its_service(name, namespace, domain, form, ending, case):
    host = case(".".join([form.format(name), namespace, *domain]) + ending)
    assert parse_host(host) == Address(Key(namespace, name), canary=form != "{}")


@seeded
@given(st.text() | st.lists(st.sampled_from([*"a.-:1K\n@/", "canary", "\u212a"])).map("".join))
def test_any_text_is_refused_or_names_what_it_spells(host):
    try:
        (namespace, name), _ = parse_host(host)
    except BadHost as error:
        assert str(error).isascii()
    else:
        assert host.isascii() and name and namespace
        spelt = host.lower().removeprefix("canary.")
        assert spelt.startswith((f"{name}.{namespace}", f"{name}-canary.{namespace}"))


@pytest.mark.parametrize("host", ["iris", "iris:80", "iris.", "iris-canary", "canary.iris"])
def test_a_host_without_a_namespace_says_so(host):
    with pytest.raises(BadHost, match="has no namespace"):
        parse_host(host)


@pytest.mark.parametrize(
    "host", ["", "127.0.0.1:80", "[::1]:80", "a..b", "a.b\n", "u@a.b", "a.b:x", "a." * 5000]
)
def test_what_is_not_a_name_is_refused(host):
    with pytest.raises(BadHost, match="not a service's name"):
        parse_host(host)


@seeded
@given(st.lists(st.integers(0, 100), min_size=1, max_size=4), st.integers(0, 300))
def test_every_full_run_of_picks_is_exact(weights, offset):
    named = {f"v{index}": weight for index, weight in enumerate(weights)}
    split = Split(named)
    picks = [split.pick() for _ in range(offset + sum(weights))]
    assert Counter(picks[offset:]) == +Counter(named)


def test_a_small_share_is_spread_evenly():
    split = Split({"default": 80, "canary": 20})
    turns = [turn for turn in range(100) if split.pick() == "canary"]
    assert turns == list(range(turns[0], 100, 5))
