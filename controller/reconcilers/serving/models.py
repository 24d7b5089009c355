"""Finds the model names that two KFServices of a namespace claim."""

from collections.abc import Callable, Iterator

from controller.api.kfservice.routing import model_holders
from controller.api.kfservice.service import KFService
from controller.kube.informer import Informer
from controller.kube.objects import Key, ObjectMeta
from controller.kube.watch_events import Updated, WatchEvent


def _claims(service: KFService) -> Iterator[tuple[str, str]]:
    return ((service.metadata.namespace, each) for each in service.status.routing.models)


class ModelClaims:
    """It goes by `status.routing`, as the routers do."""

    def __init__(self, services: Informer[KFService], enqueue: Callable[[Key], None]) -> None:
        self._claimants, self._enqueue = services.add_index(_claims), enqueue
        services.subscribe(self._on_service)

    def taken(self, service: ObjectMeta, models: tuple[str, ...]) -> dict[str, str]:
        """Those of `models` that another service has, each with that one's name."""
        others = [
            (each.metadata, [model])
            for model in models
            for each in self._claimants.get((service.namespace, model))
        ]
        holders = model_holders([(service, models), *others])
        return {model: each.name for model, each in holders.items() if each.name != service.name}

    def _on_service(self, event: WatchEvent[KFService]) -> None:
        changed = set(_claims(event.obj))
        if isinstance(event, Updated):
            changed ^= set(_claims(event.old))
        for claim in changed:
            for each in self._claimants.get(claim):
                self._enqueue(each.metadata.key)
