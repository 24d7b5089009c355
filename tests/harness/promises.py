"""The promise watcher. It imports nothing from controller/planning or controller/api."""

from tests.harness.replay import Replay

_KINDS = {"Pod", "PodCliqueSet", "PodClique", "PodCliqueScalingGroup", "Node"}


class Promises:
    """Judges by replay, since watches of different kinds lag each other and arrival order lies."""

    def __init__(self, mirror, audit):
        self.lag = 1.0
        self._mirror = mirror
        self._audit = audit
        self._changes = []
        self._mark = 0
        self._expected = set()
        mirror.listeners.append(self._record)

    def _record(self, change):
        if change.obj["kind"] in _KINDS:
            self._changes.append(change)

    def _replay(self):
        return Replay(self._changes, self._audit.deleted_by_test(), self.lag)

    def mark(self):
        self._mark = self._mirror.version

    def steps(self, component):
        later = (step for step in self._history(component) if step.version > self._mark)
        return [(step.action, step.unit) for step in later if step.action]

    def fewest_ready(self, component):
        return min(step.ready for step in self._states(component))

    def most_units(self, component):
        return max(step.units for step in self._states(component))

    def _history(self, component):
        steps = self._replay().steps
        if component not in steps:
            raise KeyError(f"no pod of {component!r} was seen, only of {sorted(steps)}")
        return steps[component]

    def _states(self, component):
        """The one at the mark, and all since."""
        history = self._history(component)
        earlier = sum(step.version <= self._mark for step in history)
        return history[max(0, earlier - 1) :]

    async def violations(self):
        await self._mirror.catch_up()
        return self._replay().violations

    def expect(self, promise):
        self._expected.add(promise)

    async def problems(self):
        found = await self.violations()
        missing = self._expected - {each.promise for each in found}
        return [
            *(str(each) for each in found if each.promise not in self._expected),
            *(f"{promise} was expected to be broken, and was kept" for promise in sorted(missing)),
        ]
