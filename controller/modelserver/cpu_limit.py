"""Sizes the frameworks' thread pools by the container's CPU limit, not by the node's cores."""

import math
from collections.abc import MutableMapping
from pathlib import Path

CGROUP_CPU_MAX = Path("/sys/fs/cgroup/cpu.max")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")


def fit_threads_to_cpu_limit(env: MutableMapping[str, str], cpu_max: Path = CGROUP_CPU_MAX) -> None:
    """Must run before NumPy or a framework is imported: they read these once."""
    try:
        quota, period = map(int, cpu_max.read_text().split())
    except (OSError, ValueError):  # no cgroup v2, or a quota of "max"
        return
    for variable in THREAD_VARIABLES:
        env.setdefault(variable, str(math.ceil(quota / period)))
