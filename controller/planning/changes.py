"""The fields in which two specs differ."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from controller.api.grove.revision import Revision
from controller.planning.kinds.leaderworkerset import as_written

_LONGEST_VALUE = 120


class FieldChange(msgspec.Struct, frozen=True):
    """A side that lacks the field is None."""

    path: str
    before: Any
    after: Any

    @property
    def values(self) -> str:
        return f"{_brief(self.before)} -> {_brief(self.after)}"

    def __str__(self) -> str:
        return f"{self.path}: {self.values}"


class _NamedItems(NamedTuple):
    order: list[str]
    items: dict[str, Any]


def changes(path: str, before: object, after: object) -> list[FieldChange]:
    """Items that have names are matched by them, as in `containers[main].image`."""
    old, new = (msgspec.json.decode(msgspec.json.encode(each)) for each in (before, after))
    return list(_compare(path, old, new))


def revision_changes(before: Revision, after: Revision) -> list[FieldChange]:
    if before.identity and after.identity:
        return changes("", as_written(before), as_written(after))
    old, new = before.data, after.data
    found = changes("priorityClassName", old.priority_class_name, new.priority_class_name)
    for name, template in new.cliques.items():
        found += changes(f"cliques[{name}]", old.cliques.get(name), template)
    return found


def summary(found: list[FieldChange]) -> str:
    """Each field by its last name, and once however many cliques share the change."""
    briefs = (FieldChange(each.path.rpartition("].")[2], each.before, each.after) for each in found)
    first = list(dict.fromkeys(map(str, briefs)))
    return "; ".join(first[:2]) + (f"; and {len(first) - 2} more" if len(first) > 2 else "")


def _compare(path: str, old: Any, new: Any) -> Iterator[FieldChange]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _compare(f"{path}.{key}".lstrip("."), old.get(key), new.get(key))
    elif (before := _by_name(old)) and (after := _by_name(new)):
        for name in before.items | after.items:
            yield from _compare(f"{path}[{name}]", before.items.get(name), after.items.get(name))
        kept = [name for name in before.order if name in after.items]
        if kept != [name for name in after.order if name in before.items]:
            yield FieldChange(f"{path} (order)", before.order, after.order)
    else:
        yield FieldChange(path, old, new)


def _by_name(value: Any) -> _NamedItems | None:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        return None
    items = {str(each["name"]): each for each in value if "name" in each}
    return _NamedItems(list(items), items) if len(items) == len(value) else None


def _brief(value: Any) -> str:
    if value is None:
        return "(none)"
    text = value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
