"""What passes find out and status doesn't keep. A deleted object's series disappear with it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from controller.kube.objects import Key
from controller.planning.workload.summary import ComponentSummary


@dataclass(slots=True)
class PassResult:
    """What the latest pass found out about a PodCliqueSet or a KFService."""

    stuck: Collection[tuple[str, str]] = ()  # component and reason
    components: Mapping[str, ComponentSummary] = field(default_factory=dict)
    name: str = ""  # what its series are labelled with, if not its own name


class UpdateMetrics(Collector):
    def __init__(self) -> None:
        self._reports: dict[tuple[str, Key], PassResult] = {}
        self._aborts: dict[tuple[str, Key], Counter[str]] = {}

    def report(self, kind: str, key: Key, report: PassResult) -> None:
        self._reports[kind, key] = report

    def count_abort(self, kind: str, key: Key, reason: str) -> None:
        self._aborts.setdefault((kind, key), Counter())[reason] += 1

    def forget(self, kind: str, key: Key) -> None:
        self._reports.pop((kind, key), None)
        self._aborts.pop((kind, key), None)

    def components(self, kind: str, key: Key) -> Mapping[str, ComponentSummary]:
        report = self._reports.get((kind, key))
        return report.components if report else {}

    def _shown(self, kind: str, key: Key) -> Key:
        report = self._reports.get((kind, key))
        return Key(key.namespace, report.name) if report and report.name else key

    def collect(self) -> Iterable[Metric]:
        stuck = GaugeMetricFamily(
            "tidegate_update_stuck",
            "1 while a unit of the component is not placed or not ready, if only for a moment.",
            labels=("namespace", "name", "component", "reason"),
        )
        aborts = CounterMetricFamily(
            "tidegate_update_aborts",
            "Revisions that this process aborted.",
            labels=("namespace", "name", "reason"),
        )
        totals: Counter[tuple[str, ...]] = Counter()
        for key, component, reason in {
            (self._shown(*subject), *each)
            for subject, report in self._reports.items()
            for each in report.stuck
        }:
            stuck.add_metric((*key, component, reason), 1)
            # A series that begins at 1 hides its first abort from increase().
            totals[*key, reason] = 0
        for subject, reasons in self._aborts.items():
            key = self._shown(*subject)
            totals.update({(*key, reason): count for reason, count in reasons.items()})
        for labels, count in totals.items():
            aborts.add_metric(labels, count)
        return stuck, aborts
