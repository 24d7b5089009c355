"""What is stuck, whether users are served, and what happens next."""

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from dashboards.panels import SELECTED, WORKLOAD, graph, listing, number, page

_COMPONENT = WORKLOAD + " {{component}}"
_STATE = "tidegate_workload_state"
_UPDATING = f"tidegate_update_start_timestamp_seconds{{{SELECTED}}}"


def dashboard() -> Dashboard:
    built = page("tidegate-rollouts", "Rollout progress", names_from=_STATE)
    for section in (_now, _progress, _room, _disruptions):
        section(built)
    return built


def _count(series: str) -> str:
    """Zero only while a leader reports, so that an outage doesn't read as all clear."""
    return f"count({series}) or 0 * max(tidegate_controller_leading == 1)"


def _in_state(states: str) -> str:
    return _count(f'{_STATE}{{{SELECTED}, state=~"{states}"}}')


def _units(metric: str, extra: str = "") -> str:
    return f"sum by (namespace, name, component{extra}) (tidegate_units_{metric}{{{SELECTED}}})"


def _now(built: Dashboard) -> None:
    built.with_row(Row("Now"))
    for panel in (
        number(
            "Not serving",
            "Workloads that have served before and now have no available replica.",
            _count(f"tidegate_workload_serving{{{SELECTED}}} == 0"),
            bad_from=1,
        ),
        number(
            "Below floor",
            "Components with fewer ready units than an update would leave them.",
            _count(f"tidegate_component_below_floor{{{SELECTED}}}"),
            bad_from=1,
        ),
        number(
            "Stalled",
            "Workloads that wait for a person: overdue, aborted, stuck rolling back, refused, "
            "holding up a drain or in a restart loop.",
            _in_state("Overdue|Aborted|RollbackStuck|Refused|DrainBlocked|RestartLoop"),
            bad_from=1,
        ),
        number(
            "Under way",
            "Workloads that are being created, updated, rolled back or moved, or are paused.",
            _in_state("Creating|Updating|RollingBack|Paused|Draining"),
        ),
        listing(
            "Workloads that are not ready",
            "`tidegate status NAME -n NAMESPACE` explains each in full.",
            f'{_STATE}{{{SELECTED}, state!="Ready"}}',
            ("namespace", "name", "kind", "state", "reason"),
        ),
        listing(
            "Next deadlines",
            "The action is taken when the time runs out. A clock that stands still is not shown.",
            f"tidegate_update_deadline_timestamp_seconds{{{SELECTED}}} - time()",
            ("namespace", "name", "component", "clock", "action"),
            value="time left",
            unit="s",
        ),
        listing(
            "Units being waited for",
            "A set's unit also shows here while it is merely starting or waiting its turn.",
            f"tidegate_update_stuck{{{SELECTED}}} and on (namespace, name) {_STATE}",
            ("namespace", "name", "component", "reason"),
        ),
        listing(
            "Aborted updates",
            "These stay on their stable revision until a new revision or `tidegate retry`.",
            f"tidegate_update_aborted{{{SELECTED}}}",
            ("namespace", "name", "kind", "reason"),
        ),
        listing(
            "On probation",
            "Until the time runs out, a crash loop or `tidegate abort` returns to the previous "
            "revision. At zero replicas probation stands still, and is not shown.",
            f"tidegate_probation_end_timestamp_seconds{{{SELECTED}}} - time()",
            ("namespace", "name", "kind"),
            value="time left",
            unit="s",
        ),
    ):
        built.with_panel(panel)


def _progress(built: Dashboard) -> None:
    # With All selected, settled workloads would bury the few that are moving.
    moving = f' and on (namespace, name) {_STATE}{{state!="Ready"}}'
    built.with_row(Row("Progress"))
    for panel in (
        graph(
            "Update progress",
            "Wanted units that are ready on the spec's revision. It falls during a rollback.",
            {
                _COMPONENT: "max by (namespace, name, component) "
                f"(tidegate_update_progress_ratio{{{SELECTED}}})"
            },
            unit="percentunit",
            steps=True,
        ),
        graph(
            "Ready units against floor and ceiling",
            "Of workloads that are not Ready. An update keeps them between the two lines.",
            {
                f"{_COMPONENT} {metric}": _units(metric) + moving
                for metric in ("ready", "floor", "ceiling")
            },
            steps=True,
        ),
        graph(
            "Ready units, old and new",
            "Of workloads that are not Ready. New is the spec's revision.",
            {_COMPONENT + " {{age}}": _units("ready", ", age") + moving},
            steps=True,
        ),
        graph(
            "Surge units",
            "Pending units have no room yet. Starting ones are placed and not ready.",
            {_COMPONENT + " {{state}}": _units("surge", ", state")},
            steps=True,
        ),
        graph(
            "Time to each deadline",
            "It jumps back up whenever the update moves on to its next unit.",
            {
                _COMPONENT + " {{clock}}": "min by (namespace, name, component, clock) "
                f"(tidegate_update_deadline_timestamp_seconds{{{SELECTED}}} - time())"
            },
            unit="s",
        ),
        graph(
            "Age of each update",
            "Time since the creation, update or rollback began.",
            {WORKLOAD: f"max by (namespace, name) (time() - {_UPDATING})"},
            unit="s",
        ),
    ):
        built.with_panel(panel)


def _room(built: Dashboard) -> None:
    built.with_row(Row("Room"))
    for panel in (
        graph(
            "Gangs waiting",
            "InLine is a normal wait, behind another update or a terminating pod.",
            {
                WORKLOAD + " {{reason}}": "sum by (namespace, name, reason) "
                f"(tidegate_gangs_waiting{{{SELECTED}}})"
            },
            steps=True,
        ),
        graph(
            "Accelerators that they need",
            "What the waiting gangs ask for in all, not what the cluster is short of.",
            {
                "{{resource}}": "sum by (resource) "
                f"(tidegate_gangs_waiting_accelerators{{{SELECTED}}})"
            },
            steps=True,
        ),
    ):
        built.with_panel(panel)


def _disruptions(built: Dashboard) -> None:
    built.with_row(Row("Drains and restarts"))
    for panel in (
        graph(
            "Age of each move off draining nodes",
            "The drain of those nodes waits for as long as this lasts.",
            {
                _COMPONENT: "max by (namespace, name, component) "
                f"(time() - tidegate_drain_start_timestamp_seconds{{{SELECTED}}})"
            },
            unit="s",
        ),
        graph(
            "Group restarts",
            "Replicas restarted whole by their restartPolicy. A new revision starts from zero.",
            {WORKLOAD: f"max by (namespace, name) (tidegate_group_restarts{{{SELECTED}}})"},
            steps=True,
        ),
    ):
        built.with_panel(panel)
