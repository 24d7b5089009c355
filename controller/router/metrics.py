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

from controller.router.meter import Histogram
from controller.router.table import Revision, Service, Table

_LABELS = ["namespace", "name", "revision"]
_UNMATCHED = (
    *("BadHost", "BadRequest", "UnknownService"),
    *("UnknownPath", "UnknownModel", "Unauthorized", "SpoolFull"),
)


def _add_histogram(family: HistogramMetricFamily, labels: list[str], values: Histogram) -> None:
    bounds = [*(str(float(bound)) for bound in values.bounds), "+Inf"]
    family.add_metric(labels, list(zip(bounds, accumulate(values.counts), strict=True)), values.sum)


def _shown(service: Service) -> Iterator[Revision]:
    return (each for each in service.revisions.values() if each.routed or each.meter.in_flight)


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
            _add_histogram(latency, labels, meter.latency)
            in_flight.add_metric(labels, meter.in_flight)
            held.add_metric(labels, meter.held)
            pods.add_metric(labels, len(revision.usable))
        yield from (requests, errors, latency, in_flight, held, pods, copies, self._unmatched())
        yield from (*self._of_tokens(), self._cold_pods(), self._taken_models())

    def _of_tokens(self) -> Iterator[Metric]:
        first = HistogramMetricFamily(
            "tidegate_router_time_to_first_token_seconds",
            "Time to a stream's first text, time spent held included.",
            labels=_LABELS,
        )
        between = HistogramMetricFamily(
            "tidegate_router_time_between_tokens_seconds",
            "Time between a stream's events that have text.",
            labels=_LABELS,
        )
        tokens = CounterMetricFamily(
            "tidegate_router_tokens",
            "Tokens of finished requests. Those that were cached are among the prompt's.",
            labels=[*_LABELS, "type"],
        )
        streams = CounterMetricFamily(
            "tidegate_router_streams",
            "Token streams that began with a 200, by how they ended.",
            labels=[*_LABELS, "outcome"],
        )
        for key, service in self._table.services.items():
            for revision in _shown(service) if service.routing.models else ():
                labels, meter = [*key, revision.name], revision.meter.of_tokens
                _add_histogram(first, labels, meter.first)
                _add_histogram(between, labels, meter.between)
                for family, counts in ((tokens, meter.tokens), (streams, meter.streams)):
                    for label, count in counts.items():
                        family.add_metric([*labels, label], count)
        yield from (first, between, tokens, streams)

    def _cold_pods(self) -> Metric:
        family = GaugeMetricFamily(
            "tidegate_router_cold_pods",
            "Ready pods that have yet to answer their warm-up.",
            labels=_LABELS,
        )
        for key, service in self._table.services.items():
            for revision, count in service.cold_pods().items():
                family.add_metric([*key, revision], count)
        return family

    def _taken_models(self) -> Metric:
        family = GaugeMetricFamily(
            "tidegate_router_taken_models",
            "The service's model names that an older service has.",
            labels=_LABELS[:2],
        )
        for key, service in self._table.services.items():
            if models := service.routing.models:
                family.add_metric(key, self._table.catalog.taken_from(key, models))
        return family

    def _revisions(self) -> Iterator[tuple[list[str], Revision]]:
        for key, service in self._table.services.items():
            yield from (([*key, revision.name], revision) for revision in _shown(service))
            if service.unrouted.meter.codes or service.unrouted.meter.in_flight:
                yield [*key, ""], service.unrouted

    def _unmatched(self) -> Metric:
        family = CounterMetricFamily(
            "tidegate_router_unmatched_requests",
            "Requests refused before they were given to a service.",
            labels=["reason"],
        )
        for reason in _UNMATCHED:
            family.add_metric([reason], self._table.unmatched[reason])
        return family
