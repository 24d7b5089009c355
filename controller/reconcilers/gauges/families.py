"""The gauges' names, and the sheet on which one scrape's samples are gathered."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum

from prometheus_client.core import GaugeMetricFamily, Sample

from controller.kube.objects import Key


class Family(Enum):
    """Each has the labels `kind`, `namespace` and `name`. docs/metrics.md lists the others."""

    WORKLOAD_STATE = "1 for the state that the workload is in."
    WORKLOAD_SERVING = "Whether it is available. Absent until it first serves, and at zero."
    UNITS_WANTED = "Units that the component should have."
    UNITS_FLOOR = "Ready units that an update never goes below."
    UNITS_CEILING = "Units that an update never goes above."
    UNITS_READY = "Ready units, on the spec's revision (new) or another (old)."
    UNITS_SURGE = "Extra units of the update under way."
    COMPONENT_BELOW_FLOOR = "Set replicas in which the component is below its floor, if any are."
    UPDATE_PROGRESS_RATIO = "Share of the wanted units that are ready on the spec's revision."
    UPDATE_START_TIMESTAMP_SECONDS = "When the update under way began."
    UPDATE_CLOCK_START_TIMESTAMP_SECONDS = "When the clock began, plus any time it stood still."
    UPDATE_DEADLINE_TIMESTAMP_SECONDS = "When the clock runs out. Absent while it stands still."
    UPDATE_PODS_FAILING = "Unready new pods that have crashed or can't be pulled or configured."
    UPDATE_ABORTED = "1 while a revision in the spec is aborted."
    PROBATION_END_TIMESTAMP_SECONDS = "Until when a crash loop returns to the previous revision."
    UPDATE_QUEUED = "1 while the update waits for room that another workload's update holds."
    WRITE_REFUSED_TIMESTAMP_SECONDS = "Since when the API server has refused a write."
    DRAIN_START_TIMESTAMP_SECONDS = "Since when the component has been leaving draining nodes."
    DRAIN_BLOCKED = "1 while that move is overdue, and the drain waits for it."
    EVICTIONS_HELD = "Whether our PodDisruptionBudget exists. Absent under onNodeDrain: Ignore."
    GROUP_RESTARTS = "Whole restarts of its replicas on their present revision, if any."
    RESTART_LOOPS = "Replicas that have been restarted 3 times in a row and are down, if any."
    GANGS_WAITING = "Gangs that are held until they fit."
    GANGS_WAITING_ACCELERATORS = "Extended resources that the held gangs need."
    UPDATE_STEP = "The step that a new default is at, from 1."
    ANALYSIS_VERDICT = "1 for the verdict on a new revision, with or without analysis to act on it."
    WARM_REPLICAS = "Ready replicas that keepPrevious keeps, if any."
    TRAFFIC_REQUESTED_RATIO = "Share of shared traffic that the spec asks for."
    TRAFFIC_ROUTED_RATIO = "Share of shared traffic in the routing in force."

    @property
    def metric(self) -> str:
        return f"tidegate_{self.name.lower()}"


class Sheet:
    def __init__(self) -> None:
        self.rows: defaultdict[Family, list[tuple[dict[str, str], float]]] = defaultdict(list)

    def about(self, kind: str, key: Key) -> "Labelled":
        return Labelled(self, {"kind": kind, "namespace": key.namespace, "name": key.name})

    def families(self) -> Iterator[GaugeMetricFamily]:
        for family in Family:
            name = family.metric
            built = GaugeMetricFamily(name, family.value)
            built.samples = [Sample(name, labels, value) for labels, value in self.rows[family]]
            yield built


class Labelled:
    """A workload or one of its components, as the labels that its samples share."""

    def __init__(self, sheet: Sheet, labels: dict[str, str]) -> None:
        self._sheet, self._labels = sheet, labels

    def component(self, name: str) -> "Labelled":
        return Labelled(self._sheet, self._labels | {"component": name})

    def set(self, family: Family, value: float, **labels: str) -> None:
        self._sheet.rows[family].append((self._labels | labels, value))
