"""What the checker itself has seen of one set or service: pods, the user's edits, and time.

It reads no status. Where it can't tell the very moment at which the controller learns something,
it keeps two bounds: what *may* be so by now, noted before each pass, and what *must* be so, noted
when the controller has come to rest. Time passes only while the controller is at rest.
"""

from typing import NamedTuple

from tests.proofs.units import counts, floor, is_looping, is_placed, is_ready, is_surge
from tests.proofs.workloads import DEFAULT_PROBATION, Component, Workload

SLACK = 50  # seconds: passes and crashes take moments that no witness counts


class Part(NamedTuple):
    """A component in one set replica."""

    replica: int
    component: Component
    wanted: int
    units: dict  # pods by index
    indices: tuple = ()  # of a set's wanted units

    def new(self):
        """The units that are on the spec's version."""
        version = self.component.version
        return [pods for pods in self.units.values() if pods[0].version == version]

    def is_wanted(self, index):
        return isinstance(index, str) or index in self.indices


class Waited(NamedTuple):
    """How long a unit on the spec's version has gone without counting, pauses aside."""

    total: float = 0
    own_fault: float = 0  # less the time for which it could have had room
    was_placed: bool = False


class Bounds(NamedTuple):
    """A service's loosest numbers since it last settled, as an outgoing revision keeps its own."""

    fewest: int
    most: int
    floor: int
    surge: int


class Witness(NamedTuple):
    owner: str
    written: Workload
    workload: Workload  # in force: the last valid one
    stored: bool = False  # the controller must have stored the spec as it is written
    overrides: frozenset = frozenset()  # by `/scale`: replica, component, template's count, count
    heard: tuple = ()  # the revision and both annotations, at the last rest

    # P9
    established: bool = False  # some revision must have become the one to return to
    trusted: frozenset = frozenset()  # revisions that may be the one to return to
    arrived: frozenset | None = None  # a revision that may be on probation
    arrived_for: float = 0
    settled_at: float | None = None  # by when the spec's revision must have taken over
    settled_for: float = 0
    veto: str = ""  # "asked", then "binding"

    # P10. Each lasts until a retry or a new revision.
    clocks: frozenset = frozenset()  # of unit and `Waited`
    evidence: frozenset = frozenset()  # the kinds of abort that would be fair
    without_surge: frozenset = frozenset()  # components that may go on in place
    tried: bool = False  # a unit on the spec's revision has been placed
    lost_room: bool = False
    lost_pod: bool = False

    cordoned_for: float | None = None  # since the first cordon

    # Gangs are also deleted for reasons of their own.
    placed_whole: frozenset = frozenset()  # set replicas
    short_for: frozenset = frozenset()  # of set replica and seconds below minAvailable

    # A service decides in one pass, and its sets act in later ones.
    bounds: Bounds | None = None
    overtaken: bool = False  # something happened between the decision and the act

    def __str__(self):
        defaults = self._field_defaults
        seen = {name: value for name, value in self._asdict().items() if name in defaults}
        return str({name: value for name, value in seen.items() if value != defaults[name]})

    def wanted(self, replica, component):
        for *key, count in self.overrides:
            if key == [replica, component.name, component.replicas]:
                return count
        return component.replicas

    def parts(self, cluster):
        """Those of the set replicas that the user wants. A canary is no part of a service's."""
        workload, found = self.workload, {}
        for unit, pods in cluster.units(self.owner).items():
            if pods[0].image != workload.canary:
                found.setdefault(unit[1:3], {})[unit.index] = pods
        return [
            Part(
                replica,
                each,
                wanted := self.wanted(replica, each),
                found.get((replica, each.name), {}),
                cluster.indices(self.owner, replica, each, wanted),
            )
            for replica in range(workload.replicas)
            for each in workload.components
        ]

    @property
    def can_return(self):
        return self.established and self.workload.revision not in self.trusted

    def is_new(self, version):
        return not any(version in revision for revision in self.trusted)

    def floor(self, part):
        in_place = part.component.name in self.without_surge
        return floor(part.component, part.wanted, without_surge=in_place)

    def edited(self, cluster, written):
        before = self.workload
        after = before._replace(paused=written.paused, retry=written.retry, abort=written.abort)
        if not written.invalid:
            after = written
        if after.on_delete:  # which allows no rollingUpdate block
            defaults = {"surge": 0, "unavailable": 1, "min_ready": 0, "moves": False}
            after = after.edit(**defaults, keeps=False)
            after = after._replace(probation=DEFAULT_PROBATION, at_once=1)
        self = self._replace(written=written, workload=after, stored=False)
        self = self.surprised(cluster)._with_bounds()
        if after.revision != before.revision:
            self = self._replace(settled_at=None, settled_for=0)
        if (after.revision, after.retry) != (before.revision, before.retry):
            return self._replace(veto="")
        is_fresh = after.abort == after.revision != before.abort
        if is_fresh and self.heard == (after.revision, after.retry, before.abort):
            return self._replace(veto="asked")
        return self

    def scaled(self, replica, component, in_template, count):
        kept = self.child_reset(replica, component).overrides
        return self._replace(overrides=kept | {(replica, component, in_template, count)})

    def child_reset(self, replica, component):
        kept = (each for each in self.overrides if each[:2] != (replica, component))
        return self._replace(overrides=frozenset(kept))

    def squeezed(self):
        return self._replace(lost_room=True)

    def cordoned(self, cluster):
        seen = self._replace(cordoned_for=self.cordoned_for or 0, lost_room=True)
        return seen.surprised(cluster)

    def robbed(self, cluster):
        return self._replace(lost_pod=True).surprised(cluster)

    def lost_history(self):
        return self._replace(established=False)

    def surprised(self, cluster):
        return self._replace(overtaken=True) if cluster.mid_run and self.workload.service else self

    def removed(self, cluster, live):
        """A clock ends when the controller drops a unit that the user doesn't ask for."""
        unit, component = live.unit, self.workload.component(live.unit.component)
        count = self.wanted(unit.replica, component)
        wanted = cluster.indices(self.owner, unit.replica, component, count)
        if isinstance(unit.index, str) or unit.index in wanted or not live.pod.node:
            return self
        return self._replace(clocks=frozenset(x for x in self.clocks if x[0] != unit[1:]))

    def before_pass(self, cluster):
        workload, parts = self.workload, self.parts(cluster)
        revision, arrived, trusted = workload.revision, self.arrived, set(self.trusted)
        if not self.established:
            trusted |= self._first_revisions(parts)
        if arrived not in (None, revision):  # a new revision ends a probation
            trusted.add(arrived)
            arrived = None
        arrived_for = self.arrived_for if arrived else 0
        if not arrived and revision not in trusted and self._may_have_arrived(parts, cluster.now):
            arrived = revision
        if arrived and arrived_for >= workload.probation - SLACK:
            trusted.add(arrived)
            arrived, arrived_for = None, 0
        return self._replace(
            trusted=frozenset(trusted),
            arrived=arrived,
            arrived_for=arrived_for,
            evidence=self.evidence | self._present_evidence(parts, cluster.now),
            tried=self.tried or any(self._is_trying(each) for each in parts),
            placed_whole=self._placed_whole(parts),
        )

    def at_rest(self, cluster):
        workload = self.workload
        self = self._replace(overtaken=False, stored=not cluster.refused)
        if "status" in cluster.refused:  # so nothing that the controller heard is sure to last
            return self._replace(heard=())
        heard = workload.revision, workload.retry, workload.abort
        if self.heard and self.heard[:2] != heard[:2]:
            fresh = dict.fromkeys(("clocks", "evidence"), frozenset())
            if self.heard[0] != heard[0]:  # a retry on probation changes nothing
                fresh["without_surge"] = frozenset()
            if self.evidence:  # it may have been rolled back since it settled
                fresh |= {"settled_at": None, "settled_for": 0}
            self = self._replace(**fresh, tried=False, lost_room=False, lost_pod=False).before_pass(
                cluster
            )
        self = self._replace(heard=heard)
        if self.veto == "asked":
            self = self._replace(veto="binding" if self.can_return else "")
        if self.veto:
            self = self._replace(arrived=None, arrived_for=0)
        if self.evidence or cluster.refused:
            return self
        if self.settled_at is None and self._has_settled(self.parts(cluster), cluster.now):
            self = self._replace(settled_at=cluster.now, clocks=frozenset(), bounds=None)
        passed = self.settled_for >= workload.probation + SLACK or not self.established
        if self.settled_at is not None and passed:
            only = frozenset({workload.revision})
            self = self._replace(established=True, trusted=only, arrived=None, arrived_for=0)
        return self._with_bounds()

    def waited(self, cluster, seconds):
        workload, parts = self.workload, self.parts(cluster)
        most = workload.probation + SLACK
        if self.arrived and (workload.service or any(each.wanted for each in parts)):
            self = self._replace(arrived_for=min(most, self.arrived_for + seconds))
        if self.settled_at is not None and parts and all(each.wanted for each in parts):
            self = self._replace(settled_for=min(most, self.settled_for + seconds))
        if workload.termination_delay:
            before = dict(self.short_for)
            short = {each.replica for each in parts if not _has_minimum(each, is_ready)}
            self = self._replace(
                short_for=frozenset((each, before.get(each, 0) + seconds) for each in short)
            )
        if self.cordoned_for is not None:
            self = self._with_drain_clock(seconds)
        if "status" in cluster.refused and self.tried:  # so a clock that runs can't be stopped
            self = self._replace(evidence=self.evidence | {"TimedOut"})
        return self if workload.paused else self._run_clocks(cluster, parts, seconds)

    def _with_drain_clock(self, seconds):
        """No pause stops it."""
        limit = self.workload.timeout - SLACK
        waited = min(limit, self.cordoned_for + seconds)
        in_place = {
            each.name
            for each in self.workload.components
            if waited >= limit and "ContinueWithoutSurge" in (each.on_schedule, each.on_ready)
        }
        seen = self._replace(cordoned_for=waited, without_surge=self.without_surge | in_place)
        return seen._with_bounds()

    def _run_clocks(self, cluster, parts, seconds):
        limit, clocks = self.workload.timeout - SLACK, dict(self.clocks)
        evidence, without_surge = set(self.evidence), set(self.without_surge)
        for part in parts:
            component = part.component
            for index, pods in self._awaited(part, cluster.now):
                key = part.replica, component.name, index
                total, own_fault, was_placed = clocks.get(key, Waited())
                was_placed |= bool(pods) and any(each.pod.node for each in pods)
                backs_off = (not pods and index != "absent") or (component.restarts and self.tried)
                blamed = was_placed or backs_off or not self._could_have_room(cluster, part)
                total, own_fault = total + seconds, own_fault + seconds * blamed
                clocks[key] = Waited(min(total, limit), min(own_fault, limit), was_placed)
                if own_fault >= limit:
                    evidence.add("TimedOut")
                policies = component.on_schedule, component.on_ready
                if total >= limit and "ContinueWithoutSurge" in policies:
                    without_surge.add(component.name)
        return self._replace(
            clocks=frozenset(clocks.items()),
            evidence=frozenset(evidence),
            without_surge=frozenset(without_surge),
        )._with_bounds()

    def _awaited(self, part, now):
        """Units that don't count, of a revision that may be on its way in or out."""
        component = part.component
        if self.trusted == {self.workload.revision} and len(part.new()) == len(part.units):
            return []
        found = [
            (index, pods)
            for index, pods in part.units.items()
            if (pods[0].version == component.version or self.evidence)
            and not counts(pods, component, now)
        ]
        # A gang that backs off has no pods, and nor has a service that is queued.
        timed = (key[2] for key, _ in self.clocks if key[:2] == (part.replica, component.name))
        found += [(index, []) for index in timed if component.grouped and index not in part.units]
        return found or ([("absent", [])] if len(part.new()) < part.wanted else [])

    def _could_have_room(self, cluster, part):
        """Whether one surge unit fits, if updates take turns and nobody else takes the room."""
        own_pods = (each for each in cluster.pods.values() if each.unit.owner == self.owner)
        if self.lost_room or any(map(cluster.schedulable, own_pods)):
            return False
        # Its own surge proves that there is room, unless it took that of a lost or smaller unit.
        sizes = {
            (image.endswith("+"), gpus)
            for revision in (*self.trusted, self.workload.revision)
            for name, image, gpus in revision
            if name == part.component.name
        }
        own_counts = len(sizes) == 1 and not self.lost_pod
        room = {node: cluster.free(node) for node in cluster.nodes}
        for unit, held in cluster.units().items():
            own = unit.owner == self.owner
            if cluster.witnesses[unit.owner]._is_spare(cluster, held) and (own_counts or not own):
                for each in filter(lambda each: each.pod.node, held):
                    room[each.pod.node] += each.gpus
        fits = sum(max(0, gpus) // part.component.gpus for gpus in room.values())
        return fits >= part.component.pods

    def _is_spare(self, cluster, pods):
        """Whether the unit takes room that its update will give back."""
        if not self.workload.service:
            return is_surge(pods) or pods[0].retired
        (part,) = self.parts(cluster)
        placed = [each for each in part.units.values() if is_placed(each, part.component)]
        hands_over = part.component.surge is not None and part.component.surge < part.wanted
        fits = all(each in placed for each in part.new())  # a blue-green needs a whole copy
        return (hands_over or fits) and pods in placed[self.bounds.most :]

    def _is_trying(self, part):
        new = part.new() if self.is_new(part.component.version) else ()
        return any(each.pod.node for pods in new for each in pods)

    def _present_evidence(self, parts, now):
        found = {"Vetoed"} if self.workload.abort == self.workload.revision else set()
        for part in parts:
            looping = sum(is_looping(pods, now) for pods in part.new())
            least = floor(part.component, part.wanted)
            if looping and (part.wanted - looping < max(1, least) or self.workload.service):
                found.add("Crashed")
        return found

    def _first_revisions(self, parts):
        """A first revision is trusted once it serves, as there is none to go back to."""
        if self.workload.service:
            units = parts[0].units.values()
            return {frozenset({pods[0].version}) for pods in units if pods[0].pod.ready}
        serving = any(is_ready(pods, part.component) for part in parts for pods in part.new())
        return {self.workload.revision} if serving else set()

    def _may_have_arrived(self, parts, now):
        if self.workload.paused or self.veto == "binding":
            return False
        if not self.workload.service and any(len(each.new()) < len(each.units) for each in parts):
            return False
        wanting = {each.component.version for each in parts if each.wanted or self.workload.service}
        counting = {
            part.component.version
            for part in parts
            if any(counts(pods, part.component, now) for pods in part.new())
        }
        changes = (wanting - earlier for earlier in self.trusted)
        return any(changed and changed <= counting for changed in changes)

    def _has_settled(self, parts, now):
        return (
            bool(parts)
            and not self.workload.paused
            and all(
                0 < part.wanted == len(part.units) == len(part.new())
                and all(map(part.is_wanted, part.units))
                and all(
                    counts(pods, part.component, now - 2 * bool(part.component.min_ready))
                    for pods in part.new()
                )
                for part in parts
            )
        )

    def _placed_whole(self, parts):
        replicas = {each.replica for each in parts if each.units}
        unplaced = {each.replica for each in parts if not _has_minimum(each, is_placed)}
        return frozenset(replicas & self.placed_whole | replicas - unplaced)

    def _with_bounds(self):
        if not self.workload.service:
            return self
        (model,) = self.workload.components
        count = max(1, model.replicas)
        before = self.bounds or Bounds(model.replicas, count, model.replicas, 0)
        fewest, most = min(before.fewest, model.replicas), max(before.most, count)
        least = min(before.floor, floor(model, fewest, without_surge=bool(self.without_surge)))
        surge = max(before.surge, most if model.surge is None else model.surge)
        return self._replace(bounds=Bounds(fewest, most, least, surge))


def _has_minimum(part, holds):
    enough = sum(holds(pods, part.component) for pods in part.units.values())
    return enough >= min(part.wanted, part.component.min_available)
