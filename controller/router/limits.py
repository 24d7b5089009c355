"""What the router accepts, and for how long it waits."""

from dataclasses import dataclass

MAX_TARGET_BYTES = 16 << 10  # the path and query
MAX_FIELD_BYTES = 32 << 10  # one header; room for a large bearer token
MAX_FIELDS = 128
MAX_HEAD_BYTES = 64 << 10
BUFFER_BYTES = 64 << 10  # a body up to this size is read whole; a larger one is streamed
MAX_PROMPT_BYTES = 32 << 20  # a body that is read for its model or its prefix
MAX_READ_AHEAD_BYTES = 256 << 20  # of one held request
MAX_STREAMS = 1_000  # gRPC calls on one connection; a client queues the rest
STREAM_WINDOW_BYTES = 256 << 10  # how far the sender of a gRPC stream may be ahead of its reader
CLIENT_IDLE_SECONDS = 620.0  # above cloud load balancers' 600 s, so that they close first


@dataclass(frozen=True)
class Limits:
    hold_seconds: float = 300.0
    max_held: int = 1_000  # for each service
    max_in_flight: int = 10_000  # for each service, held requests included
    held_bytes: int = 256 << 20  # memory for the held requests of all services together
    assured_held: int = 16  # what each service may hold even so
    spool_bytes: int = 4 << 30  # disk for the bodies that have been read and not yet sent
    body_pause_seconds: float = 60.0  # the longest silence within a request's body


class Refusal(Exception):
    """A request that the router answers itself. `reason` labels the error metric."""

    def __init__(self, code: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
