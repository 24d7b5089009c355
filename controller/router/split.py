"""Smooth weighted round robin."""

from collections.abc import Mapping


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
