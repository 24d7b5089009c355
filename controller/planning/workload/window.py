"""What a pass is told of the units and set replicas that it doesn't see. `focus.py` picks those."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class TooNarrow(Exception):
    """The pass turned out to concern what it doesn't see, and must be made again on everything."""


class HiddenUnits(NamedTuple):
    """Of one component. Each is wanted, whole and ready, and counts."""

    shown: Sequence[int]  # the other wanted indices
    by_hash: Mapping[str, int]  # how many are hidden, by unit hash


class Window(NamedTuple):
    heading: str  # the revision under which the hidden ones were found to need nothing
    units: Mapping[str, HiddenUnits]  # by the component's object name
    # If set replicas are hidden: the others, each with how many like it it stands for.
    replicas: Mapping[int, int]
    protected: int  # hidden pods that the disruption budget holds
    discovery: Mapping[str, object]  # by set replica: what its hidden pods are labelled for
