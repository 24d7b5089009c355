"""Divides requests among revisions by weight: in turn, by chance, or by who is calling."""

import hashlib
import math
import random
from collections.abc import Mapping

_DECK = 100


class Split:
    """Any run of `sum(weights)` picks gives each name exactly its weight, evenly spread."""

    def __init__(self, weights: Mapping[str, int]) -> None:
        self.weights = {name: weight for name, weight in weights.items() if weight > 0}
        self._total = sum(self.weights.values())
        self._credit = dict.fromkeys(self.weights, 0)

    def pick(self) -> str:
        """The next name, or "" if none has any weight."""
        credit = self._credit
        if len(credit) < 2:
            return next(iter(credit), "")
        for name, weight in self.weights.items():
            credit[name] += weight
        chosen = max(credit, key=credit.__getitem__)
        credit[chosen] -= self._total
        return chosen

    def pick_for(self, caller: str) -> str:
        """Rendezvous hashing: routers agree, and a caller moves only to a name that gains."""

        def score(name: str) -> float:
            digest = hashlib.blake2b(f"{name}/{caller}".encode(), digest_size=6).digest()
            return self.weights[name] / -math.log((int.from_bytes(digest) + 0.5) / 2**48)

        return max(self.weights, key=score, default="")


class ShuffledSplit(Split):
    """Each hundred picks have the same shares, in an order that no periodic client can match."""

    def __init__(self, weights: Mapping[str, int], chance: random.Random | None = None) -> None:
        super().__init__(weights)
        self._shuffle = (chance or random).shuffle
        self._deck: list[str] = []
        self._period: list[str] = []  # a hundred picks in turn, if every hundred is the same

    def pick(self) -> str:
        if not self._deck:
            self._deck = self._period.copy() or self._deal()
            self._shuffle(self._deck)
        return self._deck.pop()

    def _deal(self) -> list[str]:
        in_turn, credit = super().pick, dict(self._credit)
        deck = [in_turn() for _ in range(_DECK)]
        if self._credit == credit:
            self._period = deck.copy()
        return deck
