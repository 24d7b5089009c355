"""Makes the cost of a pass over a large set follow what has changed.

A unit or a set replica is *at rest* if a pass found it whole and ready, wanted no write for it, and
no event has touched it since. Those of one kind are interchangeable, so the next pass is shown only
the few that it could pick, and the number of the others. The planner stays a pure function, and
gives the result that it would give on everything.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from controller.api import labels
from controller.api.core.builtin import AUTOSCALER, SERVICE
from controller.api.core.pod import POD
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.kube.objects import ObjectMeta
from controller.planning.rollout.budget import budget_for
from controller.planning.workload import rest
from controller.planning.workload.components import ComponentPlan
from controller.planning.workload.desired import Desired
from controller.planning.workload.discovery import plan_discovery
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.observed import Children
from controller.planning.workload.plan import SetPlan
from controller.planning.workload.rest import PODS_OF, REPLICA, SLOT, Name, Restless
from controller.planning.workload.window import HiddenUnits, Window

_MANY_REPLICAS = 8  # from here on set replicas are hidden, and not their units
_SPARE = 2  # shown beyond those that a pass could take, so that "the last one" never seems near


class _Resting(NamedTuple):
    kind: Hashable
    names: Sequence[Name]  # its objects, and all else by which an event can touch it
    protected: int
    times: Sequence[float] = ()  # in each, the earliest of a row is always shown


class _Row:
    """A component's units, or a set's replicas."""

    def __init__(self, reach: int, *, highest_first: bool = False) -> None:
        """One pass takes at most `reach` of a kind, from one end."""
        self._ends = (_SPARE, reach + _SPARE) if highest_first else (reach + _SPARE, _SPARE)
        self.resting: dict[int, _Resting] = {}
        self.others: set[int] = set()
        self.by_kind: dict[Hashable, list[int]] = {}
        self.protected = 0
        self._by_time: tuple[list[tuple[float, int]], ...] = ([], [])

    def add(self, index: int, entry: _Resting) -> None:
        self.others.discard(index)
        self.resting[index] = entry
        self.protected += entry.protected
        insort(self.by_kind.setdefault(entry.kind, []), index)
        for order, moment in zip(self._by_time, entry.times, strict=False):
            insort(order, (moment, index))

    def remove(self, index: int) -> Sequence[Name]:
        self.others.add(index)
        if (entry := self.resting.pop(index, None)) is None:
            return ()
        self.protected -= entry.protected
        peers = self.by_kind[entry.kind]
        del peers[bisect_left(peers, index)]
        if not peers:
            del self.by_kind[entry.kind]
        for order, moment in zip(self._by_time, entry.times, strict=False):
            del order[bisect_left(order, (moment, index))]
        return entry.names

    def samples(self) -> set[int]:
        low, high = self._ends
        ends = {index for own in self.by_kind.values() for index in (*own[:low], *own[-high:])}
        return ends | {order[0][1] for order in self._by_time if order}

    def hidden(self, samples: Iterable[int]) -> Counter[Hashable]:
        """By kind."""
        counts = Counter({kind: len(own) for kind, own in self.by_kind.items()})
        return counts - Counter(self.resting[index].kind for index in samples)


class Focus:
    """It holds for one spec. It must hear of every change to the set's pods and children."""

    def __init__(self) -> None:
        self._heading = ""  # empty until it has learnt from a pass
        self._rows: dict[str, _Row] = {}  # by component; that of the set replicas has no name
        self._places: dict[Name, tuple[_Row, int]] = {}
        self._pillars: set[Name] = set()  # a change to one of these may concern every unit
        self._loose: set[Name] = set()  # objects that are not at rest
        self._touched: set[Name] = set()
        self._discovery: dict[str, object] = {}

    def touch(self, kind: str, metadata: ObjectMeta) -> None:
        """Call it with the object as it was, and as it is. It may run beside `learn`."""
        keys, owner = metadata.labels, metadata.controller
        self._touched |= {(kind, metadata.name), (REPLICA, keys.get(labels.SET_REPLICA, ""))}
        if kind == POD.kind and owner:
            index = keys.get(labels.POD_INDEX, "").lstrip("0") or "0"
            self._touched |= {(PODS_OF, owner.name), (SLOT, f"{owner.name}/{index}")}

    def narrow(self) -> tuple[Window, set[Name]] | None:
        """The next pass's window and the objects that it must see. None if it must see all."""
        touched, self._touched = self._touched, set()
        if not (self._rows and touched.isdisjoint(self._pillars)):
            return None
        self._loose |= touched
        for name in touched:
            if place := self._places.get(name):
                self._wake(*place)
        shown, units, replicas, protected = set(self._loose), {}, {}, 0
        for component, row in self._rows.items():
            samples = row.samples()
            entries = [row.resting[index] for index in samples]
            shown.update(*(each.names for each in entries))
            protected += row.protected - sum(each.protected for each in entries)
            indices, hidden = sorted(samples | row.others), row.hidden(samples)
            if component:
                units[component] = HiddenUnits(indices, _by_hash(hidden))
            else:
                replicas = dict.fromkeys(indices, 1)
                replicas |= {row.by_kind[kind][-1]: 1 + count for kind, count in hidden.items()}
        return Window(self._heading, units, replicas, protected, self._discovery), shown

    def learn(self, desired: Desired, plan: SetPlan) -> None:
        """From each pass: first a full one, and then those on what `narrow` gave."""
        if not self._heading:
            self._heading = desired.revisions.heading.hash
            self._choose_rows(desired, plan)
        if not self._rows:
            return
        children, restless = desired.inputs.children, Restless(desired, plan)
        self._loose = set(_names(children, self._rows))
        services: dict[str, list[Name]] = {}
        for name, service in children.services.items():
            replica = service.metadata.labels.get(labels.SET_REPLICA, "")
            services.setdefault(replica, []).append((SERVICE.kind, name))
        for layout, _ in desired.layouts:
            index = layout.plan.view.index
            if "" in self._rows and layout.plan.view.wanted:
                entry = _of_replica(layout, services.get(str(index), []), restless)
                self._put(self._rows[""], index, entry)
            for component in layout.plan.components:
                if row := self._rows.get(component.view.object_name):
                    self._learn_units(row, layout, component, restless)

    def _choose_rows(self, desired: Desired, plan: SetPlan) -> None:
        spec = desired.inputs.spec
        if not rest.may_hide(desired, plan):
            return
        if spec.replicas >= _MANY_REPLICAS:
            self._rows[""] = _Row(spec.update_strategy.max_concurrent_replicas)
            return
        for layout, batching in desired.layouts:
            for component in layout.plan.components:
                view = component.view
                # A step replaces one batch and then sizes the surge by the old units that remain.
                reach = 2 * (budget_for(view.settings, len(view.wanted), 0).batch + 1)
                worth_it = len(view.wanted) > 2 * (reach + _SPARE)
                if worth_it and rest.may_hide_units(component, layout, batching, desired):
                    lws = desired.revisions.spec.identity is not None
                    self._rows[view.object_name] = _Row(reach, highest_first=lws)
                    found = plan_discovery(layout, desired.revisions, desired.inputs)
                    self._discovery[layout.name] = found
                    kind = SCALING_GROUP if view.group else POD_CLIQUE
                    self._pillars |= {(kind.kind, view.object_name), (POD_GANG.kind, layout.name)}

    def _learn_units(
        self, row: _Row, layout: Layout, component: ComponentPlan, restless: Restless
    ) -> None:
        resting = set(restless.resting_units(layout, component))
        entries = {
            unit.index: _of_unit(unit) for unit in resting if rest.may_hide_unit(unit, layout)
        }
        for index in component.view.wanted:
            self._put(row, index, entries.get(index))

    def _put(self, row: _Row, index: int, entry: _Resting | None) -> None:
        if entry is None or entry != row.resting.get(index):
            self._wake(row, index)
            if entry:
                row.add(index, entry)
                self._places |= dict.fromkeys(entry.names, (row, index))
        self._loose.difference_update(entry.names if entry else ())

    def _wake(self, row: _Row, index: int) -> None:
        for name in row.remove(index):
            del self._places[name]
            self._loose.add(name)


def _names(children: Children, rows: Iterable[str]) -> Iterator[Name]:
    """Pods are named only in a standalone clique with hidden ones. Others go with their clique."""
    for resource, objects in (
        (POD_CLIQUE, children.cliques),
        (SCALING_GROUP, children.groups),
        (POD_GANG, children.gangs),
        (SERVICE, children.services),
        (AUTOSCALER, children.autoscalers),
    ):
        yield from ((resource.kind, name) for name in objects)
    yield from ((POD.kind, pod.metadata.name) for x in rows for pod in children.pods.get(x, ()))


def _kind_of(unit: PlannedUnit) -> tuple[str, str]:
    return unit.view.label(labels.UNIT_HASH), unit.view.label(labels.REVISION)


def _by_hash(by_kind: Counter[Hashable]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for kind, count in by_kind.items():
        assert isinstance(kind, tuple)
        counts[kind[0]] += count
    return counts


def _of_unit(unit: PlannedUnit) -> _Resting:
    """Gang termination goes by a set replica's oldest pod, and by the one placed first."""
    created = min(pod.created_at for pod in unit.pods)
    placed = min(pod.scheduled_at or float("inf") for pod in unit.pods)
    protected = sum(slot.protected for slot in unit.slots)
    return _Resting(_kind_of(unit), list(rest.names_of(unit)), protected, (created, placed))


def _of_replica(layout: Layout, services: list[Name], restless: Restless) -> _Resting | None:
    names = {(REPLICA, str(layout.plan.view.index)), (POD_GANG.kind, layout.name), *services}
    for component in layout.plan.components:
        name = component.view.object_name
        names |= {(AUTOSCALER.kind, name)}
        if component.view.group:
            names |= {(SCALING_GROUP.kind, name)}
        else:
            names |= {(POD_CLIQUE.kind, name), (PODS_OF, name)}
    names.update(*(rest.names_of(unit) for unit in layout.units if unit.component.view.group))
    if not restless.replica_rests(layout, names):
        return None
    kinds = Counter((x.component.view.name, len(x.pods), *_kind_of(x)) for x in layout.units)
    protected = sum(slot.protected for slot in layout.slots())
    return _Resting(frozenset(kinds.items()), sorted(names), protected)
