"""Tidegate's own processes. Other operators export these metric names too, hence the job."""

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from dashboards.panels import graph, number, page, quantile, rate

_CONTROLLER = 'job="tidegate-controller", namespace=~"$namespace"'
_ROUTER = 'job="tidegate-router", namespace=~"$namespace"'
_BOTH = 'job=~"tidegate-(controller|router)", namespace=~"$namespace"'
_QUEUES = f'{_CONTROLLER}, controller=~"$name"'
_PROCESS = "{{job}} {{instance}}"
_SILENCE = f"time() - (tidegate_informer_last_contact_timestamp_seconds{{{_BOTH}}} > 0)"


def dashboard() -> Dashboard:
    built = page(
        "tidegate-operator",
        "Operator health",
        names_from='workqueue_depth{job="tidegate-controller"}',
        name_label="Reconciler",
    )
    for section in (_now, _reconcilers, _processes):
        section(built)
    return built


def _now(built: Dashboard) -> None:
    built.with_row(Row("Now"))
    for panel in (
        number(
            "Leaders",
            "There should be exactly one.",
            f"sum(tidegate_controller_leading{{{_CONTROLLER}}}) or vector(0)",
            good_from=1,
        ),
        number(
            "Controllers", "Replicas that answer scrapes.", f"sum(up{{{_CONTROLLER}}})", good_from=1
        ),
        number("Routers", "Replicas that answer scrapes.", f"sum(up{{{_ROUTER}}})", good_from=1),
        number(
            "Stalest cache",
            "The longest that an informer has not heard from the API server. A minute is normal.",
            f"max({_SILENCE})",
            bad_from=180,
        ).unit("s"),
    ):
        built.with_panel(panel)


def _reconcilers(built: Dashboard) -> None:
    built.with_row(Row("Reconcilers"))
    for panel in (
        graph(
            "Passes",
            "A settled cluster has none.",
            {
                "{{controller}} {{result}}": rate(
                    "controller_runtime_reconcile_total", _QUEUES, "controller, result"
                )
            },
            unit="ops",
        ),
        graph(
            "Length of a pass, p99",
            "It includes waiting for the API server.",
            {
                "{{controller}}": quantile(
                    0.99, "controller_runtime_reconcile_time_seconds", _QUEUES, "controller"
                )
            },
            unit="s",
        ),
        graph(
            "Queue depth",
            "Objects that wait for a worker.",
            {"{{controller}}": f"sum by (controller) (workqueue_depth{{{_QUEUES}}})"},
        ),
        graph(
            "Time in the queue, p99",
            "From a change to the start of its pass.",
            {
                "{{controller}}": quantile(
                    0.99, "workqueue_queue_duration_seconds", _QUEUES, "controller"
                )
            },
            unit="s",
        ),
    ):
        built.with_panel(panel)


def _processes(built: Dashboard) -> None:
    built.with_row(Row("API server and processes"))
    for panel in (
        graph(
            "Requests to the API server",
            "A 409 is a normal retry. A 403 means that RBAC has been changed.",
            {"{{job}} {{code}}": rate("rest_client_requests_total", _BOTH, "job, code")},
            unit="reqps",
        ),
        graph(
            "API server latency, p99",
            "Until the answer begins.",
            {"{{verb}}": quantile(0.99, "rest_client_request_duration_seconds", _BOTH, "verb")},
            unit="s",
        ),
        graph(
            "Time since each informer's last contact",
            "A quiet kind climbs to about a minute, when its watch is renewed.",
            {"{{job}} {{resource}}": f"max by (job, resource) ({_SILENCE})"},
            unit="s",
        ),
        graph(
            "Leadership",
            "1 for the replica that reconciles.",
            {"{{instance}}": f"max by (instance) (tidegate_controller_leading{{{_CONTROLLER}}})"},
            steps=True,
        ),
        graph(
            "CPU",
            "Each process can use one core.",
            {_PROCESS: rate("process_cpu_seconds_total", _BOTH, "job, instance")},
            unit="percentunit",
        ),
        graph(
            "Memory",
            "Resident size. The leader's grows with the number of pods in the cluster.",
            {_PROCESS: f"max by (job, instance) (process_resident_memory_bytes{{{_BOTH}}})"},
            unit="bytes",
        ),
    ):
        built.with_panel(panel)
