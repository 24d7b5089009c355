"""Follows a model's answer as it passes: when its tokens come, how many, and whether it ends."""

import json
from collections.abc import Mapping
from time import monotonic
from typing import Annotated, Any

import msgspec

from controller.router.meter import TokenMeter

_LONGEST_DOCUMENT = 4 << 20  # an event, or a reply that is no stream
_RESPONSE_ENDS = ("response.completed", "response.incomplete")
_RESPONSE_FAILS = ("response.failed", "error")

_Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**9)] | None


class _Details(msgspec.Struct):
    cached_tokens: _Tokens = None


class _Usage(msgspec.Struct):
    """Completions have the first three, and the Responses API the rest."""

    prompt_tokens: _Tokens = None
    completion_tokens: _Tokens = None
    prompt_tokens_details: _Details | None = None
    input_tokens: _Tokens = None
    output_tokens: _Tokens = None
    input_tokens_details: _Details | None = None


class _Said(msgspec.Struct):
    content: Any = None
    reasoning: Any = None
    reasoning_content: Any = None
    refusal: Any = None
    tool_calls: Any = None
    function_call: Any = None
    audio: Any = None


class _Choice(msgspec.Struct):
    text: Any = None
    delta: _Said | None = None
    message: _Said | None = None

    @property
    def has_text(self) -> bool:
        said = self.delta or self.message
        return bool(self.text) or (said is not None and any(msgspec.structs.astuple(said)))


class _Response(msgspec.Struct):
    usage: _Usage | None = None


class _Document(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    type: str = ""
    delta: Any = None
    output: Any = None
    response: _Response | None = None


_decode = msgspec.json.Decoder(_Document).decode
_NO_USAGE = _Usage()


class Answer:
    def __init__(self, asked_at: float) -> None:
        self.meter: TokenMeter | None = None  # a mirrored copy's answer is in none
        self.streamed = False
        self.whole = False  # it has come to its proper end
        self.errored = False  # its stream said that it had failed
        self.first_at = self.last_at = 0.0  # of its events that had text
        self.pieces = 0  # those events
        self._asked_at = asked_at
        self._followed = False
        self._usage = _NO_USAGE
        self._rest = bytearray()

    @property
    def tokens(self) -> int:
        """Where the server gives no usage, each event is taken for one."""
        return self._usage.completion_tokens or self._usage.output_tokens or self.pieces

    @property
    def prompt_tokens(self) -> int:
        return self._usage.prompt_tokens or self._usage.input_tokens or 0

    @property
    def cached_tokens(self) -> int:
        details = self._usage.prompt_tokens_details or self._usage.input_tokens_details
        return (details.cached_tokens or 0) if details else 0

    @property
    def cut(self) -> bool:
        """After `end`: the stream stopped, and nothing in it says so."""
        return self.streamed and self._followed and not (self.whole or self.errored)

    def pace(self, sent_at: float, now: float) -> float | None:
        """Mean seconds between tokens. A stream that is left unfinished has waited until `now`."""
        if not self.streamed:
            return (now - sent_at) / self.tokens if self.whole and self.tokens else None
        if not self.pieces or (self.whole and self.pieces == 1):
            return None
        return ((self.last_at if self.whole else now) - self.first_at) / max(1, self.tokens - 1)

    def begin(self, code: int, headers: Mapping[str, str]) -> None:
        self._followed = code == 200 and headers.get("Content-Encoding", "identity") == "identity"
        is_stream = headers.get("Content-Type", "").lower().startswith("text/event-stream")
        self.streamed = self._followed and is_stream

    def feed(self, data: bytes) -> None:
        if not self._followed:
            return
        if self.streamed and b"\n" in data:
            *lines, rest = (bytes(self._rest) + data if self._rest else data).split(b"\n")
            self._rest[:] = rest
            self._take_lines(lines)
        else:
            self._rest += data
            self._followed = len(self._rest) <= _LONGEST_DOCUMENT

    def end(self) -> None:
        """The pod has sent all that it will."""
        if self._followed and self.streamed:
            self._take_lines([bytes(self._rest)])
        elif self._followed and (document := self._take(self._rest)):
            self.whole, self.pieces = True, int(_has_text(document))

    def last_words(self, error: object) -> bytes:
        """An event that OpenAI's clients raise as an error. None can follow half a line."""
        return b"" if self._rest else b"\ndata: %s\n\n" % json.dumps(error).encode()

    def _take_lines(self, lines: list[bytes]) -> None:
        pieces = 0
        for line in lines:
            if not line.startswith(b"data:"):
                continue
            if (payload := line[5:].strip()) == b"[DONE]":
                self.whole = True
            elif event := self._take(payload):
                self.whole |= event.type in _RESPONSE_ENDS
                self.errored |= bool(event.error) or event.type in _RESPONSE_FAILS
                pieces += _has_text(event)
        if pieces:
            self._count(pieces, monotonic())

    def _take(self, text: bytes | bytearray) -> _Document | None:
        try:
            document = _decode(text)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        self._usage = (document.response or document).usage or self._usage
        return document

    def _count(self, pieces: int, now: float) -> None:
        if self.meter and self.pieces:
            self.meter.between.observe((now - self.last_at) / pieces, pieces)
        elif self.meter:
            self.meter.first.observe(now - self._asked_at)
        self.first_at, self.last_at = self.first_at or now, now
        self.pieces += pieces


def _has_text(document: _Document) -> bool:
    for choice in document.choices or ():
        if choice.has_text:
            return True
    return bool(document.delta or document.output)
