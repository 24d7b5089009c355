"""The runtime's metrics, under the names that dashboards for Go controllers expect."""

from collections.abc import Iterable
from typing import Any, Protocol

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controller.kube.objects import Resource

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_RESULTS = ("success", "error", "requeue", "requeue_after")


class _Watched(Protocol):
    @property
    def resource(self) -> Resource[Any]: ...
    @property
    def last_contact(self) -> float: ...


class RequestMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._requests = Counter(
            "rest_client_requests",
            "Requests to the API server.",
            ("code", "method", "host"),
            registry=registry,
        )
        self._duration = Histogram(
            "rest_client_request_duration_seconds",
            "Time until the API server began to answer.",
            ("verb", "host"),
            buckets=_BUCKETS,
            registry=registry,
        )
        self._series: dict[tuple[str, str, str], tuple[Counter, Histogram]] = {}

    def observe(self, host: str, method: str, code: str, seconds: float) -> None:
        series = self._series.get((host, method, code))
        if series is None:  # kept, since `labels` costs more than counting does
            series = self._requests.labels(code, method, host), self._duration.labels(method, host)
            self._series[host, method, code] = series
        series[0].inc()
        series[1].observe(seconds)


class RuntimeMetrics:
    """One for each registry, shared by its controllers."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.registry = registry
        self._families: dict[str, Any] = {}
        self._contact = _ContactCollector()
        registry.register(self._contact)

    def watch(self, informers: Iterable[_Watched]) -> None:
        self._contact.informers.extend(informers)

    def counter(self, metric: str, text: str, /, **labels: str) -> Counter:
        series: Counter = self._series(Counter, metric, text, labels)
        return series

    def gauge(self, metric: str, text: str, /, **labels: str) -> Gauge:
        series: Gauge = self._series(Gauge, metric, text, labels)
        return series

    def histogram(self, metric: str, text: str, /, **labels: str) -> Histogram:
        series: Histogram = self._series(Histogram, metric, text, labels, buckets=_BUCKETS)
        return series

    def _series(self, kind: Any, name: str, text: str, labels: dict[str, str], **more: Any) -> Any:
        if name not in self._families:
            self._families[name] = kind(name, text, tuple(labels), registry=self.registry, **more)
        return self._families[name].labels(**labels)


class QueueMetrics:
    def __init__(self, metrics: RuntimeMetrics, name: str) -> None:
        labels = {"name": name, "controller": name}
        self.depth, self.low_depth = (
            metrics.gauge("workqueue_depth", "Keys waiting for a worker.", **labels, priority=level)
            for level in ("0", "-100")
        )
        self.adds = metrics.counter("workqueue_adds", "Keys added, less those collapsed.", **labels)
        self.retries = metrics.counter("workqueue_retries", "Keys that backed off.", **labels)
        self.waited = metrics.histogram(
            "workqueue_queue_duration_seconds", "Time a key waited for a worker.", **labels
        )
        self.worked = metrics.histogram(
            "workqueue_work_duration_seconds", "Time a worker held a key.", **labels
        )
        self.unfinished = metrics.gauge(
            "workqueue_unfinished_work_seconds", "Summed age of the passes under way.", **labels
        )
        self.longest = metrics.gauge(
            "workqueue_longest_running_processor_seconds", "Age of the oldest pass.", **labels
        )


class PassMetrics:
    def __init__(self, metrics: RuntimeMetrics, name: str) -> None:
        def counter(metric: str, text: str, **labels: str) -> Counter:
            return metrics.counter(f"controller_runtime_{metric}", text, controller=name, **labels)

        self.results = {
            result: counter("reconcile", "Passes, by outcome.", result=result)
            for result in _RESULTS
        }
        self.errors = counter("reconcile_errors", "Passes that failed.")
        self.terminal = counter("terminal_reconcile_errors", "Failed passes that are not retried.")
        self.panics = counter("reconcile_panics", "Passes that raised an unforeseen exception.")
        self.timeouts = counter("reconcile_timeouts", "Passes that were cut off for their length.")
        self.duration = metrics.histogram(
            "controller_runtime_reconcile_time_seconds", "Length of a pass.", controller=name
        )
        self.active = metrics.gauge(
            "controller_runtime_active_workers", "Workers that hold a key.", controller=name
        )
        self.workers = metrics.gauge(
            "controller_runtime_max_concurrent_reconciles", "Workers in all.", controller=name
        )


class _ContactCollector(Collector):
    def __init__(self) -> None:
        self.informers: list[_Watched] = []

    def collect(self) -> Iterable[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "tidegate_informer_last_contact_timestamp_seconds",
            "When the informer last heard from the API server; the oldest, if a kind has several.",
            labels=("resource",),
        )
        newest_first = sorted(self.informers, key=lambda informer: -informer.last_contact)
        oldest = {informer.resource.plural: informer.last_contact for informer in newest_first}
        for plural, contact in sorted(oldest.items()):
            family.add_metric((plural,), contact)
        yield family
