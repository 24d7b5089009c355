"""Metrics about updates. They are built at scrape time, so a deleted object's series disappear."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from controller.kube.objects import Key
from controller.planning.sets.summary import ComponentSummary


@dataclass(slots=True)
class Report:
    """What the latest pass found out about a PodCliqueSet or a KFService."""

    stuck: Collection[tuple[str, str]] = ()  # component and reason
    components: Mapping[str, ComponentSummary] = field(default_factory=dict)


class UpdateMetrics(Collector):
    def __init__(self) -> None:
        self._reports: dict[tuple[str, Key], Report] = {}
        self._aborts: dict[tuple[str, Key], Counter[str]] = {}

    def report(self, kind: str, key: Key, report: Report) -> None:
        self._reports[kind, key] = report

    def count_abort(self, kind: str, key: Key, reason: str) -> None:
        self._aborts.setdefault((kind, key), Counter())[reason] += 1

    def forget(self, kind: str, key: Key) -> None:
        self._reports.pop((kind, key), None)
        self._aborts.pop((kind, key), None)

    def collect(self) -> Iterable[Metric]:
        stuck = GaugeMetricFamily(
            "tidegate_update_stuck",
            "1 while a unit of the component can't be placed or is not ready.",
            labels=("namespace", "name", "component", "reason"),
        )
        for series in {
            (*key, *each) for (_, key), report in self._reports.items() for each in report.stuck
        }:
            stuck.add_metric(series, 1)
        aborts = CounterMetricFamily(
            "tidegate_update_aborts",
            "Revisions that were aborted.",
            labels=("namespace", "name", "reason"),
        )
        totals: Counter[tuple[str, ...]] = Counter()
        for (_, key), reasons in self._aborts.items():
            totals.update({(*key, reason): count for reason, count in reasons.items()})
        for labels, count in totals.items():
            aborts.add_metric(labels, count)
        return stuck, aborts
