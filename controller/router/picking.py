"""Which pod gets a conversation: rendezvous hashing, with a bound on load.

It has no state. So routers agree, and a pod that comes or goes moves only its own conversations.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

LOAD_BOUND = 1.25  # times the mean
_ALWAYS_ALLOWED = 2  # requests on a pod, as a bound on so few would only cost cache hits
_FIRST_WEIGHT = 0.1


class Candidate(NamedTuple):
    uid: str
    load: int  # requests in flight
    weight: float = 1.0


def pick(request: bytes, endpoints: Sequence[Candidate]) -> int:
    """The index of the request's favourite, among those that have room for it."""
    mean = (sum(each.load for each in endpoints) + 1) / sum(each.weight for each in endpoints)

    def rank(index: int) -> tuple[bool, float]:
        uid, load, weight = endpoints[index]
        share = mean * weight
        has_room = load + 1 <= max(LOAD_BOUND * share, math.ceil(share), _ALWAYS_ALLOWED)
        digest = hashlib.blake2b(request + uid.encode(), digest_size=6).digest()
        return has_room, weight / -math.log((int.from_bytes(digest) + 0.5) / 2**48)

    return max(range(len(endpoints)), key=rank)


def slow_start_weight(age: float, duration: float) -> float:
    return min(1.0, max(_FIRST_WEIGHT, age / duration)) if duration else 1.0
