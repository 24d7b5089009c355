"""The fit's verdicts on seeded random clusters, held against the real scheduler's.

A gang that the fit accepts is released as the controller would release it. One that it refuses is
released too, with no help, and must then not be placed whole. FIT_TRIALS sets the number.
"""

import os
import random
from functools import partial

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


async def set_up(world, trial):
    """Returns whether the fit says yes, and the gang's pods."""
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
    if found and found.pins:
        return True, list(map(steered, trial.gang, found.nodes, found.pins))
    return found is not None, trial.gang


async def test_it_never_refuses_what_the_scheduler_places_and_seldom_accepts_the_rest(world):
    # Under the default policy the scheduler is only given a preference, and its choice is random.
    policies = ("Honor", "Ignore") if "FIT_TRIALS" in os.environ else ("Ignore",)
    trials = [
        random_trial(random.Random(seed), f"t{seed}", world.namespace, policies)
        for seed in range(TRIALS)
    ]
    gangs = await run_all(partial(set_up, world, each) for each in trials)
    await run_all(partial(world.client.create, POD, pod) for _, pods in gangs for pod in pods)

    def placed(pods):
        return all(world.get("pod", name(pod))["spec"].get("nodeName") for pod in pods)

    def unplaced():
        return [name(pods[0]) for accepted, pods in gangs if accepted and not placed(pods)]

    def all_tried():
        live = (world.get("pod", name(pod)) for _, pods in gangs for pod in pods)
        return all(x["spec"].get("nodeName") or condition(x, "PodScheduled") for x in live)

    await world.until(all_tried, 120)
    await world.until(lambda: len(unplaced()) < TRIALS / 100, 60)
    refused = [pods for accepted, pods in gangs if not accepted]
    await world.holds(lambda: not any(map(placed, refused)), 3)
    assert TRIALS / 5 < len(refused) < TRIALS * 4 / 5
    print(f"{len(refused)} refused, none wrongly; accepted wrongly: {unplaced()}")
