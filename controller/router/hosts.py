"""Which service a Host header names."""

import re
from functools import lru_cache
from typing import NamedTuple

from controller.kube.objects import Key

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
    plausible = len(host) <= _LONGEST_HOST and host.isascii()
    match = _HOST.fullmatch(host.lower()) if plausible else None
    if not match:
        raise BadHost(f"Host {host[:_LONGEST_HOST]!a} is not a service's name; {_FORMS}")
    parts = match[1].split(".")
    if parts[0] == "canary":
        canary, parts = True, parts[1:]
    else:
        canary, parts[0] = parts[0].endswith("-canary"), parts[0].removesuffix("-canary")
    if len(parts) < 2:
        raise BadHost(f"Host {host!a} has no namespace; {_FORMS}")
    return Address(Key(parts[1], parts[0]), canary)
