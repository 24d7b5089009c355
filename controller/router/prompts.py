"""What the router needs to know of an OpenAI request. The rest of its body is never built."""

import hashlib
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

_GENERATING = ("/v1/chat/completions", "/v1/completions", "/v1/responses")
_OPENING_MESSAGES = 16  # the most that are looked at
_LONGEST_CUT = 64 << 10
_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class BadPrompt(ValueError):
    """The body is no JSON object, or its model is no string."""


class Prompt(NamedTuple):
    model: str
    stream: bool = False
    conversation: bytes = b""  # a digest that all of its turns share, if it has one
    continued: bool = False  # a later turn, which is quick only where the earlier ones went


class _Body(msgspec.Struct):
    model: str = ""
    stream: Raw = Raw()
    prompt_cache_key: Raw = Raw()
    messages: Raw = Raw()
    prompt: Raw = Raw()
    instructions: Raw = Raw()
    input: Raw = Raw()


class _Message(msgspec.Struct):
    role: str = ""
    content: Raw = Raw()


# An array-like struct skips the items past its fields, however many there are.
_SLOTS: Any = [(f"item{n}", _Message | None, None) for n in range(_OPENING_MESSAGES)]
_decode_opening = msgspec.json.Decoder(msgspec.defstruct("Opening", _SLOTS, array_like=True)).decode
_decode_body = msgspec.json.Decoder(_Body).decode


def generates_tokens(target: str) -> bool:
    return target.partition("?")[0].endswith(_GENERATING)


def read_prompt(body: bytes, *, generates: bool = True) -> Prompt:
    try:
        fields = _decode_body(body)
    except _NOT_JSON as error:
        raise BadPrompt(f"the body must be a JSON object that names a model: {error}") from None
    if not generates:
        return Prompt(fields.model)
    parts, continued = _opening(fields)
    if _is_given(fields.prompt_cache_key):
        parts = [memoryview(fields.prompt_cache_key)]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    conversation = digest.digest()[:8] if any(parts) else b""
    return Prompt(fields.model, bytes(fields.stream) == b"true", conversation, continued)


def _is_given(field: Raw) -> bool:
    """Some clients send every field, with null for those that are unset."""
    return bytes(memoryview(field)[:5]) not in (b"", b"null", b'""')


def _opening(fields: _Body) -> tuple[list[memoryview], bool]:
    """A conversation's first request. Unlike a system prompt alone, that sets it apart."""
    turns = next(filter(_is_given, (fields.messages, fields.input)), None)
    if turns is None:
        return [_cut(memoryview(fields.prompt))] if _is_given(fields.prompt) else [], False
    # Beside `input`, `prompt` names a stored template, which is shared as a system prompt is.
    parts = [memoryview(each) for each in (fields.instructions, fields.prompt) if _is_given(each)]
    try:
        messages = msgspec.structs.astuple(_decode_opening(turns))
    except _NOT_JSON:
        return [*parts, memoryview(turns)], False
    asked = False
    for message in filter(None, messages):
        if asked and message.role not in ("user", "system", "developer"):
            return parts, True
        asked |= message.role == "user"
        parts.append(memoryview(message.content))
    return parts, False


def _cut(text: memoryview) -> memoryview:
    """Plain text shows no turns. Cut at a power of two, it changes only when it has doubled."""
    length = 1 << max(0, (len(text) - 1).bit_length() - 1)
    return text[: min(length, _LONGEST_CUT)]
