"""What happened in a namespace on the way: which pods were made, and when each clock started."""

from collections import Counter

from tests.harness.objects import images, name


class Journal:
    def __init__(self, mirror, namespace):
        self._namespace = namespace
        self._pods = set()
        self.begin()
        mirror.listeners.append(self._note)

    def begin(self):
        self.births = Counter()  # by hostname and image
        self.restarted_clocks = []
        self.clocks = {}

    def _note(self, change):
        obj = change.obj
        if obj["metadata"].get("namespace") != self._namespace:
            return
        if obj["kind"] == "Pod" and obj["metadata"]["uid"] not in self._pods:
            self._pods.add(obj["metadata"]["uid"])
            self.births[obj["spec"]["hostname"], *images([obj])] += 1
        if obj["kind"] in ("PodCliqueSet", "KFService"):
            for what, watch in _clocks_of(obj.get("status", {})):
                self._note_clock((name(obj), *what), watch)

    def _note_clock(self, what, watch):
        """Only a clock that stood still may move its start, to leave out the time that it stood."""
        before, self.clocks[what] = self.clocks.get(what), watch
        if before and "stoppedAt" not in before and before["startedAt"] != watch["startedAt"]:
            self.restarted_clocks.append(f"{what}: {before}, then {watch}")


def _clocks_of(status):
    if abort := status.get("abort"):
        yield ("abort",), {"startedAt": abort["at"]}
    for drain in status.get("drains", ()):
        yield ("drain", drain["name"]), {"startedAt": drain["since"]}
    for restart in status.get("restarts", ()):
        yield ("restart", restart["name"]), {"startedAt": restart["at"]}
    for update in filter(None, [status.get("update"), *status.get("rollouts", ())]):
        target = update.get("revision") or update["toRevision"], update.get("slot")
        yield target, {"startedAt": update["startedAt"]}
        for unit in update.get("timed", ()):
            for clock, watch in unit["clocks"].items():
                yield (*target, unit.get("component"), unit["index"], clock), watch
