"""Rows of the results table."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

HEADER = "| Work | Tidegate | Baseline | Result | Target | Met |\n|---|---|---|---|---|---|"


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    result: str
    target: str
    met: bool | None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return "| " + " | ".join([*self[:-1], verdict]) + " |"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, and the range in brackets."""

    def short(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    text = f"{short(median(values))}{unit}"
    return f"{text} ({short(min(values))} to {short(max(values))})" if len(values) > 1 else text


def ratio(
    work: str,
    ours: Sequence[float],
    baseline: Sequence[float],
    unit: str,
    *,
    at_most: float | None = None,
    at_least: float | None = None,
) -> Row:
    """Ratios are taken within each pair, so that the machine's drift cancels."""
    ratios = [mine / theirs for mine, theirs in zip(ours, baseline, strict=True)]
    target, met = "report", None
    if at_most is not None:
        target, met = f"at most {at_most}x", median(ratios) <= at_most
    if at_least is not None:
        target, met = f"at least {at_least}x", median(ratios) >= at_least
    return Row(work, spread(ours, unit), spread(baseline, unit), spread(ratios, "x"), target, met)


def bound(work: str, values: Sequence[float], unit: str, *, at_most: float) -> Row:
    return Row(
        work, spread(values, unit), "", "", f"at most {at_most}{unit}", median(values) <= at_most
    )
