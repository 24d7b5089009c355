"""How much of each demonstration runs: a seeded sample, or with TIDEGATE_FAULTS=all the whole."""

import os

import pytest

EVERYTHING = os.environ.get("TIDEGATE_FAULTS") == "all"
SEED = int(os.environ.get("TIDEGATE_FAULTS_SEED", "1"))

time_limit = pytest.mark.timeout(7200 if EVERYTHING else 600)
