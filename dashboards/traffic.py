"""What the routers see of each KFService, by revision."""

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from dashboards.panels import SELECTED, graph, listing, page, quantile, rate

_REVISION = "{{namespace}}/{{revision}}"
_BY_REVISION = "namespace, name, revision"
_REQUESTS = "tidegate_router_requests_total"


def dashboard() -> Dashboard:
    built = page("tidegate-traffic", "Serving traffic", names_from="tidegate_router_usable_pods")
    for section in (_requests, _tokens, _split, _trials, _load):
        section(built)
    return built


def _gauge(aggregate: str, metric: str) -> str:
    return f"{aggregate} by ({_BY_REVISION}) ({metric}{{{SELECTED}}})"


def _requests(built: Dashboard) -> None:
    total = rate(_REQUESTS, SELECTED, _BY_REVISION)
    failed = rate(_REQUESTS, f'{SELECTED}, code=~"5.."', _BY_REVISION)
    latency = "tidegate_router_request_duration_seconds"
    built.with_row(Row("Requests"))
    for panel in (
        graph(
            "Requests",
            "Finished requests by status code. 499 means that the client left first.",
            {_REVISION + " {{code}}": rate(_REQUESTS, SELECTED, f"{_BY_REVISION}, code")},
            unit="reqps",
        ),
        graph(
            "Share that fails",
            "5xx answers, from the model or from the router.",
            {_REVISION: f"({failed} or 0 * {total}) / ({total} > 0)"},
            unit="percentunit",
        ),
        graph(
            "Latency",
            "To the end of the response, so it includes time held and the length of a stream.",
            {
                f"{_REVISION} p{percent}": quantile(percent / 100, latency, SELECTED, _BY_REVISION)
                for percent in (50, 99)
            },
            unit="s",
        ),
        graph(
            "Errors of the router",
            "Requests that it refused or could not complete.",
            {
                "{{namespace}}/{{name}} {{revision}} {{reason}}": rate(
                    "tidegate_router_errors_total", SELECTED, f"{_BY_REVISION}, reason"
                )
            },
            unit="reqps",
        ),
    ):
        built.with_panel(panel)


def _tokens(built: Dashboard) -> None:
    def percentiles(histogram: str) -> dict[str, str]:
        return {
            f"{_REVISION} p{percent}": quantile(percent / 100, histogram, SELECTED, _BY_REVISION)
            for percent in (50, 99)
        }

    tokens = "tidegate_router_tokens_total"
    cached, prompt = (
        rate(tokens, f'{SELECTED}, type="{each}"', _BY_REVISION) for each in ("cached", "prompt")
    )
    streams = rate("tidegate_router_streams_total", SELECTED, f"{_BY_REVISION}, outcome")
    built.with_row(Row("Tokens, with protocol: OpenAI"))
    for panel in (
        graph(
            "Time to first token",
            "From a stream's request to its first text, time held included.",
            percentiles("tidegate_router_time_to_first_token_seconds"),
            unit="s",
        ),
        graph(
            "Time between tokens",
            "Between a stream's events that have text.",
            percentiles("tidegate_router_time_between_tokens_seconds"),
            unit="s",
        ),
        graph(
            "Tokens a second",
            "Of finished requests. A stream's prompt counts only if it asks for usage.",
            {_REVISION + " {{type}}": rate(tokens, SELECTED, f"{_BY_REVISION}, type")},
        ),
        graph(
            "Share of prompt tokens found cached",
            "By the engine's own count. affinity: Prefix raises it.",
            {_REVISION: f"{cached} / ({prompt} > 0)"},
            unit="percentunit",
        ),
        graph(
            "Streams",
            "Broken ones began with a 200 and then failed. The client left the abandoned ones.",
            {_REVISION + " {{outcome}}": streams},
            unit="reqps",
        ),
    ):
        built.with_panel(panel)


def _split(built: Dashboard) -> None:
    whole = rate(_REQUESTS, SELECTED, "namespace, name")
    built.with_row(Row("Traffic split"))
    for panel in (
        graph(
            "Requested and routed",
            "They differ while a revision is starting, failing or being handed over to.",
            {
                f"{_REVISION} {which}": _gauge("max", f"tidegate_traffic_{which}_ratio")
                for which in ("requested", "routed")
            },
            unit="percentunit",
            steps=True,
        ),
        graph(
            "Measured",
            "Each revision's share of finished requests, those to the canary's address included.",
            {
                _REVISION: f"{rate(_REQUESTS, SELECTED, _BY_REVISION)} "
                f"/ on (namespace, name) group_left () ({whole} > 0)"
            },
            unit="percentunit",
        ),
    ):
        built.with_panel(panel)


def _trials(built: Dashboard) -> None:
    total = rate(_REQUESTS, SELECTED, _BY_REVISION)
    rejected = rate(_REQUESTS, f'{SELECTED}, code=~"4..", code!="499"', _BY_REVISION)
    built.with_row(Row("New revisions"))
    for panel in (
        listing(
            "Verdicts",
            "A new revision's replies against the default's. `tidegate status` has the figures.",
            f"tidegate_analysis_verdict{{{SELECTED}}}",
            ("namespace", "name", "revision", "verdict"),
        ),
        listing(
            "Steps",
            "New defaults that are going through their steps.",
            f"tidegate_update_step{{{SELECTED}}}",
            ("namespace", "name", "waits_for"),
            value="step",
        ),
        graph(
            "Share that gets a 4xx",
            "A revision that rejects more than the other may expect other input.",
            {_REVISION: f"({rejected} or 0 * {total}) / ({total} > 0)"},
            unit="percentunit",
        ),
        graph(
            "Mirrored requests",
            "TooLarge, TooMany and NoPod are copies that were dropped.",
            {
                _REVISION + " {{outcome}}": rate(
                    "tidegate_router_mirrored_requests_total", SELECTED, f"{_BY_REVISION}, outcome"
                )
            },
            unit="reqps",
        ),
        graph(
            "Warm replicas",
            "Kept by keepPrevious, until their time is up or their room is needed.",
            {_REVISION: _gauge("max", "tidegate_warm_replicas")},
            steps=True,
        ),
    ):
        built.with_panel(panel)


def _load(built: Dashboard) -> None:
    built.with_row(Row("Load"))
    for panel in (
        graph(
            "Requests in flight and held",
            "Held requests wait for a pod, and count as in flight too.",
            {
                f"{_REVISION} in flight": _gauge("sum", "tidegate_router_requests_in_flight"),
                f"{_REVISION} held": _gauge("sum", "tidegate_router_requests_held"),
            },
        ),
        graph(
            "Pods that take requests",
            "Ready and not draining, by the router that counts fewest. Cold ones await a warm-up.",
            {
                _REVISION: _gauge("min", "tidegate_router_usable_pods"),
                f"{_REVISION} cold": _gauge("max", "tidegate_router_cold_pods"),
            },
            steps=True,
        ),
    ):
        built.with_panel(panel)
