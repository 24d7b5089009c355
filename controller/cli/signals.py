"""The kernel gives a container's first process no default action for SIGTERM."""

import os
import signal
import threading
from typing import NoReturn


def end_on_sigterm() -> None:
    """Ends PID 1 as any other process would end, until a command sets a handler of its own."""
    if os.getpid() != 1:
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGTERM, _end)
    # A handler waits for the main thread, which a storage client can hold for minutes.
    signal.set_wakeup_fd(writer)
    threading.Thread(target=_watch, args=(reader,), name="sigterm", daemon=True).start()


def _watch(signal_numbers: int) -> None:
    while signal.SIGTERM not in os.read(signal_numbers, 64):
        pass
    _end()


def _end(*_: object) -> NoReturn:
    os._exit(128 + signal.SIGTERM)
