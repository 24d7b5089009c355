"""Which pod gets a conversation: rendezvous hashing, with a bound on load.

The ranking has no state. So routers agree, and a pod that comes or goes moves only its own share.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

LOAD_BOUND = 1.25  # times the mean
PEAK_BOUND = 2.0  # for a moment, on a pod whose average is within the other
_ALWAYS_ALLOWED = 2  # requests on a pod, as a bound on so few would only cost cache hits
_AVERAGED_OVER = 32  # times as long as a request takes
_FIRST_WEIGHT = 0.1


class Turn(NamedTuple):
    conversation: bytes
    has_history: bool = False  # which its pod has cached, and any other would have to compute


class Candidate(NamedTuple):
    uid: str
    load: int  # requests in flight
    weight: float = 1.0
    average: float = 0.0  # of its recent load


def pick(request: Turn, endpoints: Sequence[Candidate]) -> int:
    """The index of the request's favourite, among those that have room for it."""
    weights = sum(each.weight for each in endpoints)
    mean = (sum(each.load for each in endpoints) + 1) / weights
    mean_average = sum(each.average for each in endpoints) / weights

    def rank(index: int) -> tuple[bool, float]:
        uid, load, weight, average = endpoints[index]
        # By chance alone a pod is often past the bound for a moment. That is not worth a history.
        lenient = request.has_history and average < LOAD_BOUND * mean_average * weight
        share = mean * weight
        room = max((PEAK_BOUND if lenient else LOAD_BOUND) * share, math.ceil(share))
        digest = hashlib.blake2b(request.conversation + uid.encode(), digest_size=6).digest()
        score = weight / -math.log((int.from_bytes(digest) + 0.5) / 2**48)
        return load + 1 <= max(room, _ALWAYS_ALLOWED), score

    return max(range(len(endpoints)), key=rank)


def next_average(average: float, load: int, in_flight: int) -> float:
    """At each pick. About `in_flight` of those come in the time that one request takes."""
    return average + (load - average) / (_AVERAGED_OVER * (in_flight + 1))


def slow_start_weight(age: float, duration: float) -> float:
    return min(1.0, max(_FIRST_WEIGHT, age / duration)) if duration else 1.0
