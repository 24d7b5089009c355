"""The scenarios of the full search. Run it with `python -m tests.proofs.space [FAMILY]...`."""

import sys
import time
from collections import Counter
from itertools import product
from math import inf

from tests.proofs.explorer import MAX_REPLICAS, Scenario, explore
from tests.proofs.promises import Violation
from tests.proofs.workloads import Component, Workload

SURGE_ONE, NO_SURGE, BOTH = (1, 0), (0, 1), (1, 1)


def every_component(max_replicas=MAX_REPLICAS):
    """Both kinds of unit, with every minAvailable, and every budget up to `replicas`."""
    for grouped, replicas in product((False, True), range(1, max_replicas + 1)):
        counts = range(replicas + 1)
        for minimum, surge, unavailable in product(counts[1:], counts, counts):
            if surge or unavailable:
                yield Component("main", grouped, replicas, minimum, surge, unavailable)


def component(replicas, budget, *, name="main", grouped=False, minimum=1, **more):
    return Component(name, grouped, replicas, minimum, *budget, **more)


def scenario(*components, spare, replicas=1, patience=1, **more):
    """`spare` is in units of the first component."""
    workload = Workload(components, replicas, patience)
    return Scenario(workload, spare * components[0].unit_gpus, **more)


def racing():
    """No disturbance, and calm moves in every order, with no room for surge or room for all."""
    for each, image in product(every_component(), ("v2", "bad")):
        for spare in sorted({0, each.surge}):
            yield scenario(each, spare=spare, image=image, disturbances=0, racing=True)


def disturbed_once():
    """Room for one surge unit, which a change of capacity can take away or double."""
    for each in every_component():
        yield scenario(each, spare=min(1, each.surge))


def disturbed_twice():
    for grouped, budget in product((False, True), (SURGE_ONE, NO_SURGE)):
        yield scenario(component(1, budget, grouped=grouped), spare=budget[0], disturbances=2)
    for budget, spare in ((SURGE_ONE, 1), (NO_SURGE, 0)):
        yield scenario(component(2, budget), spare=spare, disturbances=2)


def never_calm():
    """Any number of disturbances, for the smallest set."""
    only = component(1, NO_SURGE, on_schedule="Abort", on_ready="Abort")
    yield scenario(only, spare=0, disturbances=inf, max_replicas=1, max_gpus=1)


def variations():
    """A broken revision, minReadySeconds, slow termination, longer timeouts, larger units."""
    for grouped, budget in product((False, True), (SURGE_ONE, NO_SURGE, BOTH)):
        plain, spare = component(2, budget, grouped=grouped), budget[0]
        yield scenario(plain, spare=spare, image="bad")
        yield scenario(plain._replace(min_ready=10), spare=spare)
        yield scenario(plain, spare=0, lingering=True)
        yield scenario(plain, spare=spare, patience=2)
        yield scenario(plain, spare=spare, gpus=2)
        if grouped:
            yield scenario(plain, spare=spare + 2, image="v2+")


def several_parts():
    """Two or three set replicas, or two components with and without a startup order."""
    for grouped, budget in product((False, True), (SURGE_ONE, NO_SURGE)):
        only = component(1, budget, grouped=grouped)
        for replicas in (2, 3):
            yield scenario(only, spare=budget[0], replicas=replicas)
    for first, second, after in product((SURGE_ONE, NO_SURGE), (SURGE_ONE, NO_SURGE), ("", "a")):
        pair = component(1, first, name="a"), component(2, second, name="b", after=after)
        yield scenario(*pair, spare=1)


FAMILIES = {
    each.__name__: each
    for each in (racing, disturbed_once, disturbed_twice, variations, several_parts, never_calm)
}


def main(names):
    failures = 0
    for name in names or FAMILIES:
        totals, began = Counter(), time.process_time()
        scenarios = list(FAMILIES[name]())
        for each in scenarios:
            try:
                tally = explore(each)
            except Violation as violation:
                failures += 1
                print(violation, end="\n\n", flush=True)
            else:
                totals.update(scenarios=1, states=tally.states, moves=tally.moves)
                totals.update(tally.endings)
            progress = f"{totals['scenarios']} of {len(scenarios)}, {totals['states']} states"
            print(f"{name}: {progress}", end="\r", file=sys.stderr, flush=True)
        counts = ", ".join(f"{count} {what}" for what, count in totals.items())
        print(f"{name}: {counts}; {time.process_time() - began:.0f} s of CPU", flush=True)
    return f"{failures} scenarios break a promise" if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
