"""What the gateway's writers need of the controller that runs them."""

from collections.abc import Collection
from typing import Protocol, TypeVar

from controller.api.core.builtin import Service
from controller.api.core.pod import Pod
from controller.kube.clock import Clock
from controller.kube.controller import Controller, Reconcile
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, ObjectMeta, Resource

T = TypeVar("T", bound=HasMetadata)


class Caches(Protocol):
    clock: Clock
    pods: Informer[Pod]
    services: Informer[Service]

    def owned(self, resource: Resource[T], owner: ObjectMeta) -> Collection[T]: ...

    def pods_of_set(self, owner: ObjectMeta) -> list[Pod]: ...

    def controller(self, name: str, reconcile: Reconcile, workers: int) -> Controller: ...
