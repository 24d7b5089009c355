"""An estimator that loads and predicts only when a test lets it. The server unpickles it."""

import time
from pathlib import Path


class Gated:
    def __init__(self, gates):
        self.gates = Path(gates)

    def __setstate__(self, state):
        self.__dict__.update(state)
        self._wait("load")

    def _wait(self, gate):
        (self.gates / f"at-{gate}").touch()
        while not (self.gates / gate).exists():
            time.sleep(0.01)

    def predict(self, rows):
        self._wait("predict")
        return [1 / float(row[0]) for row in rows]
