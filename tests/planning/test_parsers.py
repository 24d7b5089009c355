"""Quantities and durations: any text gives a value or a ValueError."""

import math
from contextlib import suppress
from decimal import Decimal, localcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.api.core.quantity import format_milli, parse_milli
from controller.api.times import format_duration, parse_duration, to_datetime
from tests.planning.support import seeded

fuzzed = settings(seeded, max_examples=300)
SUFFIXES = {"": 1, "n": "1e-9", "u": "1e-6", "m": "1e-3", "k": "1e3", "M": "1e6", "G": "1e9"}
SUFFIXES |= {"T": "1e12", "P": "1e15", "E": "1e18", "e3": "1e3", "E-2": "1e-2", "e+0": 1}
SUFFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}


@fuzzed
@given(st.decimals(0, 10**6, places=4), st.sampled_from(sorted(SUFFIXES)))
def test_a_quantity_is_exact_and_rounds_up(number, suffix):
    with localcontext(prec=60):
        expected = math.ceil(number * Decimal(SUFFIXES[suffix]) * 1000)
    assert parse_milli(f"{number:f}{suffix}") == expected


@pytest.mark.parametrize(("value", "milli"), [(2, 2000), (0.1, 100), (1e-05, 1), (".5", 500)])
def test_a_quantity_may_be_a_json_number(value, milli):
    assert parse_milli(value) == milli


@pytest.mark.parametrize(
    "text", ["", "Gi", "1GB", "1K", "1 Gi", "1e", "1e999999999", "0x10", "nan", "٣", "9" * 5000]
)
def test_what_is_not_a_quantity_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_milli(text)


@fuzzed
@given(st.text() | st.text("0123456789.+-eEKMGimnu _/", max_size=8) | st.floats() | st.integers())
def test_anything_is_a_quantity_or_refused_as_not_one(value):
    try:
        assert isinstance(parse_milli(value), int)
    except ValueError as error:
        assert "is not a quantity" in str(error)


@fuzzed
@given(st.integers(0, 10**15))
def test_a_written_amount_reads_back(milli):
    assert parse_milli(format_milli("cpu", milli)) == milli
    assert parse_milli(format_milli("memory", milli)) == pytest.approx(milli, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h30m", 5400), ("1.5h", 5400), ("500ms", 0.5), ("1m1ms", 60.001)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "10", "1d", "-1s", "1h ", "1s\n", "m", "٣s", "9999999h"])
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


@fuzzed
@given(st.text() | st.lists(st.sampled_from([*"09.hmsn-µ", "999999", "999999h"])).map("".join))
def test_any_duration_that_is_accepted_gives_a_deadline_that_is_a_date(text):
    seconds = 0
    with suppress(ValueError):
        seconds = parse_duration(text)
    assert 2096 <= to_datetime(4e9 + seconds).year < 9999


@fuzzed
@given(st.integers(0, 10**9))
def test_a_written_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds
