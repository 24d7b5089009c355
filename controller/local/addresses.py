"""Loopback ports and pod addresses that no other local cluster on this machine will use."""

import random
import socket
from collections import deque
from collections.abc import Iterator
from ipaddress import ip_network

from controller.failure import Failure

# Below the kernel's ephemeral range, so no outgoing connection takes the port of a server that is
# being restarted.
_PORTS = range(20000, 32000)
_reserved_ports: deque[socket.socket] = deque()
_MOST_RESERVED_PORTS = 200
_random = random.SystemRandom()


def _reserve(name: str) -> socket.socket | None:
    """An abstract socket is a machine-wide lock that the kernel drops when its holder dies."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0tidegate-{name}")
    except OSError:
        lock.close()
        return None
    return lock


def can_bind(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
        return True


def free_port() -> int:
    for port in _random.sample(_PORTS, 200):
        if can_bind(port) and (lock := _reserve(f"port-{port}")):
            _reserved_ports.append(lock)
            if len(_reserved_ports) > _MOST_RESERVED_PORTS:
                _reserved_ports.popleft().close()
            return port
    raise Failure(f"no free port on 127.0.0.1 between {_PORTS.start} and {_PORTS.stop}")


class PodAddresses:
    """Hands out the addresses of `network`, by default a /16 of 127.0.0.0/8 that is ours alone."""

    def __init__(self, network: str | None = None) -> None:
        self._lock: socket.socket | None = None
        self.network = ip_network(network or self._reserve_network())
        self._fresh: Iterator[object] = iter(self.network.hosts())
        self._returned: deque[str] = deque()

    def _reserve_network(self) -> str:
        for block in _random.sample(range(16, 255), 239):
            if lock := _reserve(f"pods-{block}"):
                self._lock = lock
                return f"127.{block}.0.0/16"
        raise Failure("too many local clusters are running: no pod address range is free")

    def take(self) -> str | None:
        """Reuses an address as late as possible, so that a request to a deleted pod fails."""
        if address := next(self._fresh, None):
            return str(address)
        return self._returned.popleft() if self._returned else None

    def give_back(self, address: str) -> None:
        self._returned.append(address)

    def close(self) -> None:
        if self._lock:
            self._lock.close()
