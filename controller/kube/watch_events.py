"""What an informer tells its subscribers, after its store and indexes have changed."""

from dataclasses import dataclass
from typing import Generic, TypeAlias

from controller.kube.objects import T_co


@dataclass(frozen=True, slots=True)
class Added(Generic[T_co]):
    obj: T_co
    initial: bool = False  # it was there before the informer started


@dataclass(frozen=True, slots=True)
class Updated(Generic[T_co]):
    """Both have the same UID: a name that is reused gives a Deleted and then an Added."""

    old: T_co
    obj: T_co


@dataclass(frozen=True, slots=True)
class Deleted(Generic[T_co]):
    """The object is gone, or has left the informer's selector."""

    obj: T_co  # as the cache last held it


WatchEvent: TypeAlias = Added[T_co] | Updated[T_co] | Deleted[T_co]
