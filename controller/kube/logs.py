"""One JSON object a line on stderr, for our own logs and for those of libraries."""

import json
import logging
import sys
from typing import Any

import msgspec
import structlog

from controller.failure import Failure

_LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
}


def configure_logging(level: str = "info") -> None:
    threshold = _LEVELS.get(level.lower())
    if threshold is None:
        raise Failure(f"unknown log level {level!r}: use {', '.join(_LEVELS)}")
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            structlog.processors.format_exc_info,
            _render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    root = logging.getLogger()
    # Libraries log request details, which may hold credentials, below WARNING.
    root.setLevel(max(threshold, logging.WARNING))
    root.addHandler(_LIBRARY_HANDLER)


def _render(_logger: Any, _method: str, entry: structlog.typing.EventDict) -> str:
    try:
        return msgspec.json.encode(entry, enc_hook=str).decode()
    except (TypeError, ValueError):  # an odd value must not turn a log line into a crash
        return json.dumps(entry, default=str, skipkeys=True)


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING
        structlog.get_logger().log(
            level, record.getMessage(), logger=record.name, exc_info=record.exc_info
        )


_LIBRARY_HANDLER = _LibraryHandler(logging.WARNING)
