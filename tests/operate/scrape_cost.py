"""Times a scrape of 1,000 settled sets in made-up caches: `python -m tests.operate.scrape_cost`."""

import statistics
import time
import timeit
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, generate_latest

from controller.api.conditions import AVAILABLE, READY, Condition
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet, SetStatus
from controller.kube.objects import ObjectMeta
from controller.planning.workload.summary import ComponentSummary
from controller.reconcilers.gauges.collector import WorkloadGauges
from controller.reconcilers.metrics import PassResult, UpdateMetrics


def registry_of(count):
    found = Condition(READY, "True", "AllReplicasReady"), Condition(AVAILABLE, "True")
    status = SetStatus(1, found, completed_revision="first")
    names = (ObjectMeta(name=f"set-{index}", namespace="ml") for index in range(count))
    sets = [PodCliqueSet(metadata, None, status) for metadata in names]
    reports = UpdateMetrics()
    for each in sets:
        units = ComponentSummary(wanted=3, floor=3, ceiling=4, new_ready=3)
        reports.report(POD_CLIQUE_SET.kind, each.metadata.key, PassResult((), {"main": units}))
    cluster = SimpleNamespace(sets=SimpleNamespace(all=lambda: sets), update_metrics=reports)
    nothing = SimpleNamespace(all=list, waiting=list)
    registry = CollectorRegistry()
    registry.register(reports)
    registry.register(WorkloadGauges(cluster, nothing, nothing))
    return registry


def milliseconds(work):
    runs = timeit.repeat(work, "gc.enable()", time.process_time, repeat=9, number=1)
    return round(statistics.median(runs) * 1000)


if __name__ == "__main__":
    registry = registry_of(1000)
    print(f"{sum(len(family.samples) for family in registry.collect())} series")
    print(f"{len(generate_latest(registry)) // 1000} kB")
    print(f"{milliseconds(lambda: list(registry.collect()))} ms of CPU to read the caches")
    print(f"{milliseconds(lambda: generate_latest(registry))} ms of CPU in all")
