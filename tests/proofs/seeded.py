"""Runs a Hypothesis state machine: the same few runs each time, or more when asked."""

import os

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test


def run_machine(machine, *, examples, steps, shrink=True):
    """PROOF_SEED picks other runs, and PROOF_SCALE multiplies their number."""
    chosen = settings(
        max_examples=examples * int(os.environ.get("PROOF_SCALE", "1")),
        stateful_step_count=steps,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
    )
    seeded = seed(int(os.environ.get("PROOF_SEED", "1")))(lambda: machine())
    run_state_machine_as_test(seeded, settings=chosen)
