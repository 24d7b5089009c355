"""Content hashes. They name revisions in live clusters, so their output must never change."""

import hashlib
import json

# No vowels, so no words; as in Kubernetes' own generated names.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def content_hash(content: object, length: int = 10) -> str:
    """A short name for JSON-like content, whatever the order of its keys."""
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    number = int.from_bytes(hashlib.sha256(canonical.encode()).digest())
    letters = []
    for _ in range(length):
        number, digit = divmod(number, len(_ALPHABET))
        letters.append(_ALPHABET[digit])
    return "".join(letters)
