"""Which service a Host header names."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from controller.api.kfservice.routing import Routing, seniority
from controller.kube.objects import Key, ObjectMeta

_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_HOST = re.compile(rf"(?=[a-z])({_LABEL}(?:\.{_LABEL})*)\.?(?::[0-9]{{0,5}})?")
_LONGEST_HOST = 260  # a DNS name, its final dot and a port
_FORMS = "use NAME.NAMESPACE, or canary.NAME.NAMESPACE for the canary"


class BadHost(ValueError):
    """The Host names no service, whatever exists in the cluster."""


class Address(NamedTuple):
    service: Key
    canary: bool


@lru_cache(maxsize=8192)
def parse_host(host: str) -> Address:
    """Reads NAME.NAMESPACE, canary.NAME.NAMESPACE or NAME-canary.NAMESPACE, under any domain.

    The forms can't be confused: no service is named `canary` or ends in `-canary`.
    """
    parts = _dns_name(host).split(".")
    if parts[0] == "canary":
        canary, parts = True, parts[1:]
    else:
        canary, parts[0] = parts[0].endswith("-canary"), parts[0].removesuffix("-canary")
    if len(parts) < 2:
        raise BadHost(f"Host {host!a} has no namespace; {_FORMS}")
    return Address(Key(parts[1], parts[0]), canary)


@lru_cache(maxsize=8192)
def _dns_name(host: str) -> str:
    plausible = len(host) <= _LONGEST_HOST and host.isascii()
    match = _HOST.fullmatch(host.lower()) if plausible else None
    if not match:
        raise BadHost(f"Host {host[:_LONGEST_HOST]!a} is not a service's name; {_FORMS}")
    return match[1]


class Aliases:
    """The further names of InferenceServices. Of two KFServices with one, the older has it."""

    def __init__(self) -> None:
        self._claimants: dict[str | Key, dict[Key, ObjectMeta]] = {}  # by whole host, or by name
        self._holders: dict[str | Key, Key] = {}
        self._names: dict[Key, set[str | Key]] = {}

    def claim(self, service: ObjectMeta, routing: Routing) -> None:
        self.release(service.key)
        alias = [Key(service.namespace, routing.alias)] if routing.alias else []
        for name in self._names.setdefault(service.key, {*routing.hosts, *alias}):
            self._claimants.setdefault(name, {})[service.key] = service
            self._elect(name)

    def release(self, service: Key) -> None:
        for name in self._names.pop(service, ()):
            del self._claimants[name][service]
            self._elect(name)

    def find(self, host: str, services: Container[Key]) -> Address:
        """An alias never hides a KFService that has the same name."""
        if self._holders and (holder := self._holders.get(_dns_name(host))):
            return Address(holder, canary=False)
        address = parse_host(host)
        if self._holders and address.service not in services:
            name, namespace, *_ = _dns_name(host).split(".")
            if holder := self._holders.get(Key(namespace, name)):
                return Address(holder, canary=False)
        return address

    def _elect(self, name: str | Key) -> None:
        if claimants := self._claimants[name]:
            self._holders[name] = min(claimants.values(), key=seniority).key
        else:
            del self._claimants[name], self._holders[name]
