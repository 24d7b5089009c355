"""What the tests of adoption look at."""

from tests.harness.objects import condition, name, uids


def is_refused(obj, reason):
    """The message, if it is stalled for that reason."""
    stalled = condition(obj, "Stalled")
    return stalled.get("reason") == reason and stalled["message"]


def events(world, reason):
    return [each["message"] for each in world.list("event") if each["reason"] == reason]


class DnsWatch:
    """Replays every change to the world's present pods and Services, in the API server's order."""

    def __init__(self, world):
        self._start = [*world.list("service"), *world.pods()]
        self._changes = []
        world.mirror.listeners.append(self._changes.append)

    def gaps(self):
        """The pods that their own headless Service did not select at some moment."""
        state, followed = {(x["kind"], name(x)): x for x in self._start}, uids(self._start)
        gaps = set()
        for change in sorted(self._changes, key=lambda each: each.version):
            if change.obj["metadata"]["uid"] in followed:
                state[change.obj["kind"], name(change.obj)] = change.obj
            for pod in (each for each in state.values() if each["kind"] == "Pod"):
                selector = state["Service", pod["spec"]["subdomain"]]["spec"]["selector"]
                if not selector.items() <= pod["metadata"]["labels"].items():
                    gaps.add(name(pod))
        return gaps
