"""The routers' counts for each service, until a pass takes them."""

from collections import defaultdict
from dataclasses import dataclass, field

from controller.api.kfservice.routing import MAX_CALLERS, Sample
from controller.kube.objects import Key

_MAX_WAITING = 50_000  # for each service, should its passes fail for long


@dataclass
class _Inbox:
    samples: list[Sample] = field(default_factory=list)
    # By comparison and caller: the router whose count of that caller is the one that is used.
    routers: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))


class Samples:
    def __init__(self) -> None:
        self._inboxes: dict[Key, _Inbox] = defaultdict(_Inbox)

    def add(self, sample: Sample, router: str) -> None:
        inbox = self._inboxes[Key(sample.namespace, sample.service)]
        if sample.caller:
            callers = inbox.routers[sample.id]
            if len(callers) < MAX_CALLERS:
                callers.setdefault(sample.caller, router)
            if callers.get(sample.caller) != router:
                return
        if len(inbox.samples) < _MAX_WAITING:
            inbox.samples.append(sample)

    def take(self, service: Key, comparisons: set[str]) -> list[Sample]:
        """Forgets the callers of all other comparisons."""
        inbox = self._inboxes.pop(service, _Inbox())
        for name in comparisons & inbox.routers.keys():
            self._inboxes[service].routers[name] = inbox.routers[name]
        return inbox.samples
