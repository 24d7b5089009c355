"""The look that the dashboards share."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SELECTED = 'namespace=~"$namespace", name=~"$name"'
WORKLOAD = "{{namespace}}/{{name}}"

_SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
_TAG = "tidegate"
_Panel = TypeVar("_Panel", stat.Panel, table.Panel, timeseries.Panel)


def page(uid: str, title: str, *, names_from: str, name_label: str = "Name") -> dashboard.Dashboard:
    """`names_from` selects the series whose labels fill the namespace and name variables."""
    metric, _, matchers = names_from.rstrip("}").partition("{")
    in_namespace = ", ".join(filter(None, (matchers, 'namespace=~"$namespace"')))
    siblings = dashboard.DashboardLink("Tidegate").type(model.DashboardLinkType.DASHBOARDS)
    return (
        dashboard.Dashboard(f"Tidegate / {title}")
        .uid(uid)
        .tags([_TAG])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings.tags([_TAG]).keep_time(True))
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(_variable("namespace", "Namespace", names_from))
        .with_variable(_variable("name", name_label, f"{metric}{{{in_namespace}}}"))
    )


def number(
    title: str, about: str, query: str, *, bad_from: float = 0, good_from: float = 0
) -> stat.Panel:
    steps = [model.Threshold(None, "text")]
    if bad_from:
        steps = [model.Threshold(None, "green"), model.Threshold(bad_from, "red")]
    elif good_from:
        steps = [model.Threshold(None, "red"), model.Threshold(good_from, "green")]
    return (
        _placed(stat.Panel(), title, about, span=6, height=4)
        .with_target(_query(query).instant().ref_id("A"))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def graph(
    title: str, about: str, queries: Mapping[str, str], *, unit: str = "short", steps: bool = False
) -> timeseries.Panel:
    """`queries` maps a legend to its query. `steps` suits counts, which jump."""
    legend = common.VizLegendOptions().show_legend(True)
    panel = (
        _placed(timeseries.Panel(), title, about, span=12, height=8)
        .unit(unit)
        .axis_soft_min(0)
        .fill_opacity(8)
        .legend(legend.display_mode(options.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
    )
    if steps:
        panel.line_interpolation(options.LineInterpolation.STEP_AFTER)
    for letter, (label, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(_query(query).range().legend_format(label).ref_id(letter))
    return panel


def listing(
    title: str, about: str, query: str, columns: Sequence[str], *, value: str = "", unit: str = ""
) -> table.Panel:
    """One row for each series as of now. The sample is shown only if `value` names its column."""
    organize = {
        "excludeByName": {"Time": True, "Value": not value},
        "indexByName": {name: index for index, name in enumerate((*columns, "Value"))},
        "renameByName": {"Value": value} if value else {},
    }
    target = _query(f"max by ({', '.join(columns)}) ({query})").instant()
    return (
        _placed(table.Panel(), title, about, span=12, height=8)
        .unit(unit or "short")
        .no_value("None")
        .show_header(True)
        .with_target(target.format(PromQueryFormat.TABLE).ref_id("A"))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=organize))
    )


def quantile(share: float, histogram: str, matchers: str, by: str) -> str:
    rates = f"rate({histogram}_bucket{{{matchers}}}[$__rate_interval])"
    return f"histogram_quantile({share}, sum by (le, {by}) ({rates}))"


def rate(counter: str, matchers: str, by: str) -> str:
    return f"sum by ({by}) (rate({counter}{{{matchers}}}[$__rate_interval]))"


def _placed(panel: _Panel, title: str, about: str, *, span: int, height: int) -> _Panel:
    return panel.title(title).description(about).datasource(_SOURCE).span(span).height(height)


def _query(text: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(text)


def _variable(name: str, label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(_SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )
