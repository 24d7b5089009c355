import argparse
import os
import platform

import uvloop

from benchmarks import deadlines, fit, llms, loads, memory, rollouts, router, scale, serving, steps
from benchmarks.results import HEADER

BENCHMARKS = {
    "rollouts": rollouts.rollouts,
    "loads": loads.loads,
    "large-set": rollouts.large_set,
    "deadlines": deadlines.deadlines,
    "scale": scale.scale,
    "steps": steps.steps,
    "memory": memory.memory,
    "fit": fit.fit,
    "router": router.router,
    "many-services": router.many_services,
    "streams": llms.streams,
    "prefix": llms.prefix,
    "wake": serving.wake,
}


async def run(names: list[str], pairs: int) -> None:
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}. Median and range of {pairs} pairs.\n\n{HEADER}", flush=True)
    for name in names:
        async for row in BENCHMARKS[name](pairs):
            print(row, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--pairs", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    uvloop.run(run(arguments.names or list(BENCHMARKS), arguments.pairs))
