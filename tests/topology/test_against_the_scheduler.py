"""The fit's verdicts on seeded random clusters, held against the real scheduler's.

A gang that the fit accepts is released as the controller would release it. One that it refuses is
released too, with no help, and must then not be placed whole. FIT_TRIALS sets the number.
"""

import os
import random
from contextlib import suppress
from functools import partial
from itertools import groupby

from controller.kube.writer import run_all
from controller.local.documents import POD
from tests.harness.objects import condition, name
from tests.topology.clusters import GPU, REQUIRED, random_trial

TRIALS = int(os.environ.get("FIT_TRIALS", "80"))


def steered(pod, node, pin):
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    wish = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": here}]
    }
    wish |= {REQUIRED: {"nodeSelectorTerms": [here]}} if pin.node else {}
    spec = pod["spec"] | {"affinity": pod["spec"].get("affinity", {}) | {"nodeAffinity": wish}}
    return pod | {"spec": spec | {"nodeSelector": spec["nodeSelector"] | dict(pin.selector)}}


def gpus_of(pod):
    return pod["spec"]["containers"][0]["resources"]["limits"][GPU]


async def set_up(world, trial):
    """Returns whether the fit says yes, and the gang's pods, wave by wave."""
    renamed = {}
    for node in trial.nodes:
        gpus, keys = int(node["status"]["allocatable"][GPU]), node["metadata"]["labels"]
        [renamed[name(node)]] = await world.nodes.add(gpus=gpus, labels=keys)
        node["metadata"]["name"] = renamed[name(node)]
    for tenant in trial.tenants:
        tenant["spec"]["nodeName"] = renamed[tenant["spec"]["nodeName"]]
        await world.client.create(POD, tenant)
    for each in trial.storage if any("volumes" in x["spec"] for x in trial.gang) else ():
        await world.create(each)
    found = trial.placement()
    if found is None:
        return False, [trial.gang]
    if not found.pins:
        largest_first = sorted(trial.gang, key=gpus_of, reverse=True)
        return True, [list(alike) for _, alike in groupby(largest_first, gpus_of)]
    pods = list(zip(map(steered, trial.gang, found.nodes, found.pins), found.pins, strict=True))
    waves = range(1 + max(pin.wave for pin in found.pins))
    return True, [[pod for pod, pin in pods if pin.wave == wave] for wave in waves]


async def test_it_never_refuses_what_the_scheduler_places_and_seldom_accepts_the_rest(world):
    # Under the default policy the scheduler is only given a preference, and its choice is random.
    policies = ("Honor", "Ignore") if "FIT_TRIALS" in os.environ else ("Ignore",)
    trials = [
        random_trial(random.Random(seed), f"t{seed}", world.namespace, policies)
        for seed in range(TRIALS)
    ]
    gangs = await run_all(partial(set_up, world, each) for each in trials)

    def was_tried(pod):
        live = world.get("pod", name(pod))
        return live["spec"].get("nodeName") or condition(live, "PodScheduled")

    def unplaced(waves):
        pods = (world.get("pod", name(pod)) for wave in waves for pod in wave)
        return [pod for pod in pods if not pod.get("spec", {}).get("nodeName")]

    def accepted_wrongly(wave):
        found = (unplaced(waves[: wave + 1]) for accepted, waves in gangs if accepted)
        return [(name(x[0]), condition(x[0], "PodScheduled")) for x in found if x]

    for wave in range(max(len(waves) for _, waves in gangs)):
        pods = [pod for _, waves in gangs for own in waves[wave : wave + 1] for pod in own]
        await run_all(partial(world.client.create, POD, pod) for pod in pods)
        await world.until(lambda pods=pods: all(map(was_tried, pods)), 120)
        with suppress(AssertionError):  # those that are left are counted below
            await world.until(lambda wave=wave: not accepted_wrongly(wave), 45)
    assert len(accepted_wrongly(wave)) < TRIALS / 100, accepted_wrongly(wave)
    refused = [waves for accepted, waves in gangs if not accepted]
    await world.holds(lambda: all(map(unplaced, refused)), 3)
    assert TRIALS / 5 < len(refused) < TRIALS * 4 / 5
    print(f"{len(refused)} refused, none wrongly; accepted wrongly: {accepted_wrongly(wave)}")
