"""The router's metrics, read from the table at scrape time, so they go when their service does."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from controller.router.meter import LATENCY_BOUNDS
from controller.router.table import Revision, Table

_LABELS = ["namespace", "name", "revision"]
_BOUNDS = [*(str(float(bound)) for bound in LATENCY_BOUNDS), "+Inf"]


class RouterMetrics(Collector):
    def __init__(self, table: Table) -> None:
        self._table = table

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "tidegate_router_requests",
            "Finished requests by status code; 499 means that the client left before any answer.",
            labels=[*_LABELS, "code"],
        )
        errors = CounterMetricFamily(
            "tidegate_router_errors",
            "Requests that the router refused or could not complete.",
            labels=[*_LABELS, "reason"],
        )
        latency = HistogramMetricFamily(
            "tidegate_router_request_duration_seconds",
            "Time to the end of the response, time spent held included.",
            labels=_LABELS,
        )
        in_flight = GaugeMetricFamily(
            "tidegate_router_requests_in_flight",
            "Requests being served or held.",
            labels=_LABELS,
        )
        held = GaugeMetricFamily(
            "tidegate_router_requests_held", "Requests waiting for a ready pod.", labels=_LABELS
        )
        pods = GaugeMetricFamily(
            "tidegate_router_usable_pods", "Pods that may be sent requests.", labels=_LABELS
        )
        copies = CounterMetricFamily(
            "tidegate_router_mirrored_requests",
            "Copies for a revision in a mirror step, sent or dropped.",
            labels=[*_LABELS, "outcome"],
        )
        for labels, revision in self._revisions():
            meter = revision.meter
            # A series that begins at 1 hides its first request from rate().
            for code, count in ({200: 0} | meter.codes).items():
                requests.add_metric([*labels, str(code)], count)
            for reason, count in meter.errors.items():
                errors.add_metric([*labels, reason], count)
            for outcome, count in meter.copies.items():
                copies.add_metric([*labels, outcome], count)
            buckets = list(zip(_BOUNDS, accumulate(meter.latency_counts), strict=True))
            latency.add_metric(labels, buckets, meter.latency_sum)
            in_flight.add_metric(labels, meter.in_flight)
            held.add_metric(labels, meter.held)
            pods.add_metric(labels, len(revision.usable))
        yield from (requests, errors, latency, in_flight, held, pods, copies, self._unmatched())

    def _revisions(self) -> Iterator[tuple[list[str], Revision]]:
        for key, service in self._table.services.items():
            for revision in service.revisions.values():
                if revision.routed or revision.meter.in_flight:
                    yield [*key, revision.name], revision
            if service.unrouted.meter.codes or service.unrouted.meter.in_flight:
                yield [*key, ""], service.unrouted

    def _unmatched(self) -> Metric:
        family = CounterMetricFamily(
            "tidegate_router_unmatched_requests",
            "Requests refused before they were given to a service.",
            labels=["reason"],
        )
        for reason in ("BadHost", "BadRequest", "UnknownService"):
            family.add_metric([reason], self._table.unmatched[reason])
        return family
