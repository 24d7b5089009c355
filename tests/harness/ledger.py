"""The state that the promise watcher rebuilds from changes: sets, components, units and pods.

The keys are spelt out and not imported, so that a slip in the product's constants shows here.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.harness import budgets
from tests.harness.objects import annotation, condition, is_true, label

GANG = "grove.io/podgang"
VACANT_PODS = "tidegate.io/vacant-pods"
VACANT_REPLICAS = "tidegate.io/vacant-replicas"


class SetRecord:
    """A spec stays in force until the set's status shows that the controller has a later one."""

    def __init__(self):
        self.obj = {}
        self.in_force = []
        self.templates = []  # every one that it has had
        self.components = {}
        self.gone = False

    def update(self, obj):
        """Returns whether what the set asks for has changed."""
        changed = not self.obj or self._asks(obj) != self._asks(self.obj)
        self.obj = obj
        self.gone = "deletionTimestamp" in obj["metadata"]
        if changed:
            self.in_force.append(obj)
            self.templates.append(obj["spec"]["template"])
        if condition(obj, "Ready").get("reason") != "InvalidSpec":
            seen = obj.get("status", {}).get("observedGeneration", -1)
            while self.in_force[1:] and self.in_force[1]["metadata"]["generation"] <= seen:
                del self.in_force[0]
        return changed

    @staticmethod
    def _asks(obj):
        vacancies = annotation(obj, VACANT_PODS), annotation(obj, VACANT_REPLICAS)
        return obj["metadata"]["generation"], vacancies

    def may_drop_replica(self, index):
        return self.gone or any(
            index
            not in budgets.first_indices(
                each["spec"]["replicas"], annotation(each, VACANT_REPLICAS) or ""
            )
            for each in self.in_force
        )

    def without_surge(self, component):
        status = self.obj.get("status", {})
        listed = (*status.get("update", {}).get("components", ()), *status.get("drains", ()))
        own = (each for each in listed if each.get("component", each["name"]) == component)
        return any(each.get("withoutSurge") for each in own)

    def has_restarted(self, pod):
        """Whether a restart that its status records ends the pod, and a policy allows that."""
        stamps = {annotation(pod, "tidegate.io/epoch"), annotation(pod, "tidegate.io/attempt")}
        allowed = any(
            part.get("restartPolicy", "None") != "None"
            for each in self.templates
            for part in (each, *each.get("podCliqueScalingGroups", ()))
        )
        restarts = self.obj.get("status", {}).get("restarts", ())
        return allowed and any(each["stamp"] in stamps for each in restarts)


class ChildRecord:
    """A PodClique or a PodCliqueScalingGroup, whose count anyone may change through /scale.

    An earlier count stays in force until the child's status has acknowledged a later one, and for
    `lag` seconds more, as the pass that acts on it need not be the one that writes that status.
    """

    def __init__(self):
        self.obj = {}
        self._earlier = []  # [count, the generation that ended it, when that was acknowledged]

    @property
    def count(self):
        return self.obj["spec"]["replicas"]

    @property
    def order(self):
        return (self.obj and annotation(self.obj, budgets.INDICES)) or ""

    @property
    def minimum(self):
        return min(self.obj["spec"].get("minAvailable", 1), self.count)

    def update(self, obj, now):
        changed = not self.obj or self.count != obj["spec"]["replicas"]
        if changed and self.obj:
            self._earlier.append([self.count, obj["metadata"]["generation"], None])
        self.obj = obj
        for entry in self._earlier:
            if entry[2] is None and obj.get("status", {}).get("observedGeneration", -1) >= entry[1]:
                entry[2] = now
        return changed

    def counts(self, since):
        recent = (count for count, _, ended in self._earlier if ended is None or ended >= since)
        return {self.count, *recent}


@dataclass(eq=False)
class PodRecord:
    obj: dict
    component: "Component"
    unit: int
    clique: str  # the PodClique's name
    index: int
    owners: set  # UIDs of its PodClique and of that one's owner
    ceiling_at_birth: int = 0
    was_wanted: bool = False  # so it is no surge unit, though scale-in may have left it over
    gang_was_whole: bool = False

    @property
    def name(self):
        return self.obj["metadata"]["name"]

    @property
    def ready(self):
        return is_true(self.obj, "Ready")

    @property
    def node(self):
        return self.obj["spec"].get("nodeName")

    @property
    def revision(self):
        return label(self.obj, "tidegate.io/unit-hash")

    @property
    def role(self):
        """The clique's name in the template."""
        component = self.component
        if not component.is_group:
            return component.role
        return self.clique.removeprefix(f"{component.name}-{self.unit}-")


@dataclass(eq=False)
class Component:
    """A standalone clique or a scaling group of one set replica."""

    set: SetRecord
    name: str
    replica: int
    is_group: bool
    children: dict  # ChildRecords by kind, namespace and name
    units: dict = field(default_factory=lambda: defaultdict(list))  # its live pods, by index
    ready: set = field(default_factory=set)
    fell_at: dict = field(default_factory=dict)  # when units turned unready by no update's doing
    short_since: float | None = None
    overdue_at: float = float("-inf")  # when it last ended a breach longer than terminationDelay

    @property
    def role(self):
        return self.name.removeprefix(f"{self.set.obj['metadata']['name']}-{self.replica}-")

    def child(self, kind, name):
        return self.children.get((kind, self.set.obj["metadata"]["namespace"], name))

    def entry(self, obj):
        find = budgets.group_entry if self.is_group else budgets.clique_entry
        return find(obj["spec"]["template"], self.role)

    def budgets(self, since):
        """One for each spec and count that the controller may be acting on."""
        child = self.child("PodCliqueScalingGroup" if self.is_group else "PodClique", self.name)
        entries = [(obj, self.entry(obj)) for obj in self.set.in_force]
        written = {entry.get("spec", entry).get("replicas") or 1 for _, entry in entries}
        # The template's count matters only while it is on its way to the child.
        counts = (
            child.counts(since) | (written if len(written) > 1 else set()) if child else written
        )
        resolved = child.obj["spec"].get("minAvailable") if child else None
        return [
            budgets.budget(
                entry.get("rollingUpdate", {}),
                count,
                entry.get("spec", entry).get("minAvailable") or resolved or count,
                without_surge=self.set.without_surge(self.role),
                vacant="" if self.is_group else annotation(obj, VACANT_PODS) or "",
                order=child.order if child else "",
            )
            for obj, entry in entries
            for count in counts
        ]

    def is_ready(self, index):
        ready = [pod for pod in self.units.get(index, ()) if pod.ready]
        if not ready or not self.is_group:
            return bool(ready)
        return all(
            sum(pod.role == role for pod in ready) >= self._member_minimum(index, role)
            for role in self.entry(self.set.obj)["cliqueNames"]
        )

    def _member_minimum(self, index, role):
        spec = budgets.clique_entry(self.set.obj["spec"]["template"], role)["spec"]
        child = self.child("PodClique", f"{self.name}-{index}-{role}")
        count = child.count if child else spec.get("replicas") or 1
        return min(spec.get("minAvailable") or (child.minimum if child else count), count)
