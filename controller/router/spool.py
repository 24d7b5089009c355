"""Request bodies that have been read and can't be sent yet. Large ones wait on disk."""

import os
import tempfile
from typing import IO

from controller.router.limits import BUFFER_BYTES


class Spool:
    """The disk space of all backlogs."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0

    @property
    def crowded(self) -> bool:
        """Held requests get half, so that those which can be served always have room."""
        return 2 * self.used >= self.capacity


class Backlog:
    """A queue of bytes: first those in a file with no name, then those in memory."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._file: IO[bytes] | None = None
        self._written = self._taken = 0
        self._tail = bytearray()

    def __len__(self) -> int:
        return self._written - self._taken + len(self._tail)

    def add(self, data: bytes) -> bool:
        """It always keeps `data`. Returns False if there is no room for more."""
        self._tail += data
        while len(self._tail) > BUFFER_BYTES:
            if self._spool.used + len(self._tail) > self._spool.capacity:
                return False
            try:
                self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                written = os.pwrite(self._file.fileno(), self._tail, self._written)
            except OSError:
                return False
            self._written += written
            self._spool.used += written
            del self._tail[:written]
        return True

    def peek(self) -> bytes:
        return self._read(self._written - self._taken) + self._tail

    def take(self) -> bytes:
        if data := self._read(BUFFER_BYTES):
            self._taken += len(data)
            return data
        data = bytes(self._tail)
        self.clear()
        return data

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self._spool.used -= self._written
        self._file, self._written, self._taken, self._tail = None, 0, 0, bytearray()

    def _read(self, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, self._taken) if self._file else b""
