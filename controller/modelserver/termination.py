"""Tells Kubernetes why a container failed, so that the cause reaches the KFService's status."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from controller.failure import Failure

LONGEST_CAUSE = 600


def one_line(error: BaseException) -> str:
    """A library's error without its line breaks and native stack trace."""
    text = str(error).split("Stack trace:")[0]
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(printable.split())[:LONGEST_CAUSE] or type(error).__name__


@contextmanager
def termination_log() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if path := os.environ.get("TIDEGATE_TERMINATION_LOG"):
            # The cause still goes to stderr, so an unwritable log must not replace it.
            with suppress(OSError):
                Path(path).write_text(f"{failure}\n", encoding="utf-8", errors="replace")
        raise
