"""Bearer keys. The router knows only their digests."""

import hashlib

from controller.router.limits import Refusal


def digest_of(authorization: str) -> str:
    """Empty if the header has no bearer key, so that the digest of nothing opens nothing."""
    scheme, _, key = authorization.partition(" ")
    if scheme.lower() != "bearer" or not (key := key.strip(" \t")):
        return ""
    return hashlib.sha256(key.encode("utf-8", "surrogateescape")).hexdigest()


def unauthorized() -> Refusal:
    return Refusal(401, "Unauthorized", "send a valid API key, as Authorization: Bearer KEY")
