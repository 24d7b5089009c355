"""The scenarios of the full search. Run it with `python -m tests.proofs.space [FAMILY]...`."""

import gc
import sys
import time
from collections import Counter
from itertools import product

from tests.proofs import moves as m
from tests.proofs.explorer import CUT, EARLY, EVERYTHING, Scenario, explore
from tests.proofs.promises import Violation
from tests.proofs.workloads import POLICIES, Component, Workload

SURGE_ONE, NO_SURGE, BOTH, BLUE_GREEN = (1, 0), (0, 1), (1, 1), (None, 0)


def every_component(max_replicas=m.MAX_REPLICAS):
    """Both kinds of unit, with every minAvailable, and every budget up to `replicas`."""
    for grouped, replicas in product((False, True), range(1, max_replicas + 1)):
        counts = range(replicas + 1)
        for minimum, surge, unavailable in product(counts[1:], counts, counts):
            if surge or unavailable:
                yield Component("main", grouped, replicas, minimum, surge, unavailable)


def component(replicas, budget=SURGE_ONE, *, name="main", grouped=False, minimum=1, **more):
    return Component(name, grouped, replicas, minimum, *budget, **more)


def a_set(*components, **more):
    return Workload(components, **more)


def a_service(replicas, budget=BLUE_GREEN, **more):
    return Workload((component(replicas, budget, **more),), service=True)


def scenario(*workloads, spare=1, **more):
    """A component stands for a set of it. `spare` is in units of the first component."""
    workloads = tuple(a_set(each) if isinstance(each, Component) else each for each in workloads)
    return Scenario(workloads, spare * workloads[0].components[0].unit_gpus, **more)


def racing():
    """No disturbance, and calm moves in every order, with no room for surge or room for all."""
    for each, image in product(every_component(), ("v2", "bad")):
        if each.replicas < 3 or not (each.grouped or each.surge > 1):
            for spare in sorted({0, each.surge}):
                yield scenario(each, spare=spare, image=image, disturbances=0, racing=True)


def any_one():
    """Any one disturbance of a set, with room for one surge unit."""
    for each in every_component(2):
        if each.surge + each.unavailable == 1:
            yield scenario(each, spare=each.surge, hurried=each.replicas == 1)
    yield scenario(component(3, BOTH, minimum=2))


def variations():
    """Other revisions, policies and timings, with any one disturbance."""
    two = component(2)
    for policy in POLICIES:
        chosen = two._replace(on_schedule=policy, on_ready=policy)
        yield scenario(chosen, image="bad")
        yield scenario(chosen, spare=0, lingering=True)
    yield scenario(component(2, NO_SURGE), spare=0, image="bad")
    yield scenario(component(1, min_ready=10))
    yield scenario(a_set(component(1), probation=1500), image="flaky")
    yield scenario(two, gpus=2)
    yield scenario(component(1, grouped=True), spare=2, image="v2+")


def several_parts():
    """Two set replicas, or two components with and without a startup order."""
    yield scenario(a_set(component(1), replicas=2))
    for after in ("", "a"):
        yield scenario(a_set(component(1, name="a"), component(1, NO_SURGE, name="b", after=after)))


def services():
    """A KFService and its sets, with any one disturbance."""
    for budget, image in product((BLUE_GREEN, SURGE_ONE, NO_SURGE), ("v2", "bad")):
        yield scenario(a_service(2, budget), spare=2 if budget == BLUE_GREEN else 1, image=image)
    yield scenario(a_service(1, grouped=True))
    yield scenario(a_service(2), spare=1)
    yield scenario(a_service(1)._replace(probation=1500), image="flaky")


def rivals():
    """Two updates, and room for one surge unit between them."""
    chosen = {"moves": (EARLY, m.pause, m.abort, m.lose)}
    for pair in product((a_set(component(1)), a_service(1)), repeat=2):
        yield scenario(*pair, **chosen)


def cut_short():
    """The controller dies after any write, and another time, or one more thing happens."""
    for chosen in ((m.abort, m.revert), (m.lose, m.pause)):
        for workload in (a_set(component(1)), a_service(1)):
            yield scenario(workload, moves=(CUT, *chosen), disturbances=2, hurried=True)


def four():
    """Four disturbances of the smallest set and service, from kinds that bear on one another."""
    pod, service = a_set(component(1)), a_service(1)
    for workload, image, chosen in (
        (pod, "v2", (m.abort, m.retry, m.surge)),
        (pod, "v2", (m.abort, m.revert, m.pause)),
        (pod, "bad", (m.zero, m.pause, m.lose)),
        (pod, "bad", (m.child_scale, m.pause)),
        (pod, "v2", (m.crash, m.supersede)),
        (pod, "v2", (m.pause, m.invalid, m.abort)),
        (pod, "v2", (m.on_delete, m.abort, m.lose)),
        (pod, "v2", (m.refuse, m.lose)),
        (pod._replace(patience=2), "slow", (m.scale,)),
        (a_set(component(2)), "bad", (m.abort, m.minimum, m.surge)),
        (service, "v2", (m.abort, m.retry)),
        (service, "v2", (m.crash,)),
        (service, "bad", (m.zero, m.pause)),
    ):
        yield scenario(workload, image=image, moves=chosen, disturbances=4)


def drains():
    """A node is cordoned, at rest or in an update, and one more thing happens."""
    anything = (*m.DRAINS, *EVERYTHING)
    for workload in (
        a_set(component(2, moves=True)),
        a_set(component(1, grouped=True, moves=True)),
        a_service(2, SURGE_ONE, moves=True),
        a_service(1, grouped=True, moves=True),
    ):
        for spare in (0, 1, 2):
            yield scenario(workload, image="v1", spare=spare, moves=anything, disturbances=2)
        for image in ("v2", "bad"):
            chosen = (*m.DRAINS, m.pause, m.abort)
            yield scenario(workload, image=image, spare=2, moves=chosen, disturbances=2)
        in_place = workload.edit(on_schedule="ContinueWithoutSurge")
        yield scenario(in_place, image="v1", spare=0, moves=(*m.DRAINS, CUT), disturbances=3)


def restarts():
    """Members of groups that restart whole fail, at rest or in an update."""
    for workload in (
        a_set(component(1, grouped=True, restarts=True)),
        a_service(1, grouped=True, restarts=True),
    ):
        failures = (m.crash, m.lose)
        yield scenario(workload, image="v1", moves=(*failures, CUT), disturbances=3, lingering=True)
        yield scenario(workload, moves=(*failures, m.pause, m.abort), disturbances=2)
        moving = workload.edit(moves=True)
        yield scenario(moving, image="v1", spare=2, moves=(*failures, *m.DRAINS), disturbances=3)


def kept():
    """keepSurge, with any one disturbance, or with a few that bear on indices."""
    anything = (*EVERYTHING, m.keep)
    pod, gang = component(1, keeps=True), component(1, grouped=True, keeps=True)
    for each in (pod, gang, pod._replace(replicas=2), component(2, BOTH, keeps=True)):
        yield scenario(each, moves=anything, hurried=each is pod)
    yield scenario(gang._replace(replicas=2), moves=anything, lingering=True)
    yield scenario(component(3, (2, 0), keeps=True), spare=1, moves=anything)
    yield scenario(pod._replace(replicas=2), image="bad", moves=anything)
    yield scenario(a_set(pod._replace(name="a"), pod._replace(name="b")), moves=anything)
    yield scenario(pod, pod, moves=(EARLY, m.pause, m.abort, m.lose))
    for chosen in ((m.abort, m.crash), (m.scale, m.on_delete), (m.supersede, m.pause)):
        yield scenario(pod, moves=(CUT, *chosen), disturbances=3, hurried=True)
    for moving in (pod._replace(replicas=2, moves=True), gang._replace(moves=True, restarts=True)):
        chosen = (*m.DRAINS, CUT, m.crash, m.lose)
        yield scenario(moving, image="v1", spare=2, moves=chosen, disturbances=2)
        yield scenario(moving, spare=2, moves=(*m.DRAINS, m.pause, m.abort), disturbances=2)


def side_by_side():
    """Set replicas that update at once, with room for all of their surge units or for one."""
    anything = (*EVERYTHING, m.at_once)
    for each, spare in product((component(1), component(1, keeps=True)), (1, 2)):
        yield scenario(a_set(each, replicas=2, at_once=2), spare=spare, moves=anything)
    pair = a_set(component(1, NO_SURGE), replicas=2, at_once=2)
    yield scenario(pair, spare=0, image="bad", moves=anything)
    three = a_set(component(1, keeps=True), replicas=3, at_once=2)
    yield scenario(three, spare=2, moves=(EARLY, m.crash, m.abort, m.at_once))
    both = a_set(component(1, name="a"), component(1, name="b", keeps=True), replicas=2, at_once=2)
    yield scenario(both, spare=2, moves=(EARLY, m.at_once))


FAMILIES = {
    each.__name__: each
    for group in (
        (racing, any_one, variations, several_parts, services),
        (rivals, cut_short, four, drains, restarts),
        (kept, side_by_side),
    )
    for each in group
}


def main(names):
    """A name may pick some of a family's scenarios by number, as in `four:0,3`."""
    failures = 0
    gc.set_threshold(100_000)  # the states are many, and none is garbage
    for name in names or FAMILIES:
        totals, began = Counter(), time.process_time()
        name, _, picks = name.partition(":")
        for number, each in enumerate(FAMILIES[name]()):
            if picks and str(number) not in picks.split(","):
                continue
            try:
                tally = explore(each)
            except Violation as violation:
                failures += 1
                print(f"{name}:{number} {violation}", end="\n\n", flush=True)
            else:
                totals.update(scenarios=1, states=tally.states)
                print(f"{name}:{number} {tally.states} states", file=sys.stderr, flush=True)
        counts = ", ".join(f"{count} {what}" for what, count in totals.items())
        print(f"{name}: {counts}; {time.process_time() - began:.0f} s of CPU", flush=True)
    return f"{failures} scenarios break a promise" if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
