"""Which indices a component's units have, once `keepSurge` has let surge units stay.

A kept unit takes its predecessor's *position*, and keeps its own index. The base gang, the
partition and scale-in go by position. Until the first swap, each unit's index is its position.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, count, groupby, islice

from controller.api.limits import MAX_REPLICAS

_RUN = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


class _Indices(tuple[int, ...]):
    """As quick to search as the `range` that it stands in for."""

    def __contains__(self, index: object) -> bool:
        return index in self._members

    @cached_property
    def _members(self) -> frozenset[int]:
        return frozenset(self)


def first_indices(order: str, how_many: int) -> Sequence[int]:
    """By position. Positions past the end of `order` get the lowest indices that are free."""
    return _first_indices(order, how_many) if order else range(how_many)


@lru_cache(maxsize=32)
def _first_indices(order: str, how_many: int) -> Sequence[int]:
    listed = dict.fromkeys(decode(order))
    free = (index for index in count() if index not in listed)
    return _Indices(islice(chain(listed, free), how_many))


def encode(indices: Iterable[int]) -> str:
    """Such as `4,0-2`. An update rotates the indices, so there are few runs."""
    runs = (list(run) for _, run in groupby(enumerate(indices), lambda each: each[1] - each[0]))
    return ",".join(f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs)


def decode(text: str) -> list[int]:
    """Anyone may edit an annotation, so what is not a run of indices is skipped."""
    runs = filter(None, map(_RUN.fullmatch, text.split(",")))
    indices = (range(int(run[1]), int(run[2] or run[1]) + 1) for run in runs)
    return list(islice(chain.from_iterable(indices), MAX_REPLICAS))
