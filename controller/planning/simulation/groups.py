"""Adds to a KFService's simulation the groups that scale inside replicas which already run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.grove.revision import Revision as Templates
from controller.api.grove.template import GroupTemplate, Template
from controller.api.kfservice.groups import GroupCounts, with_counts
from controller.planning.placement.levels import resolve
from controller.planning.serving.groups import group_of
from controller.planning.serving.observed import ObservedRevision
from controller.planning.serving.plan import ServicePlan
from controller.planning.serving.state import ServicePlanInput
from controller.planning.simulation.ledger import Ledger
from controller.planning.simulation.services import ServiceSimulation
from controller.planning.workload.observed import index_label


class _GroupReplica(NamedTuple):
    revision: str
    replica: int
    group: GroupTemplate
    copy: int


class ScalingSimulation(ServiceSimulation):
    def __init__(
        self,
        inputs: ServicePlanInput,
        templates: Mapping[str, Template],
        pods: Mapping[str, Sequence[Pod]],
        admitted: Mapping[str, Templates],
        ledger: Ledger,
    ) -> None:
        self._scaled = dict(templates)  # so that new replicas get the new counts too
        self._to_add: list[_GroupReplica] = []
        super().__init__(inputs, self._scaled, pods, admitted, ledger)

    def _actions(self, plan: ServicePlan) -> Iterator[str]:
        for counts, group, running in self._edits(plan):
            where = f"each of {len(running)} replicas" if running[1:] else "1 replica"
            scaled = f"{group.name} from {group.replicas} to {counts.replicas[group.name]}"
            yield f"scale {scaled} in {where} of {counts.revision}"
        yield from super()._actions(plan)

    def _carry_out(self, plan: ServicePlan) -> str:
        for counts, group, running in self._edits(plan):
            for index in running:
                self._scale(counts.revision, index, group, counts.replicas[group.name])
        for each in plan.status.group_counts:
            if template := self._scaled.get(each.revision):
                self._scaled[each.revision] = with_counts(template, each.replicas)
        shortfall = super()._carry_out(plan)
        # One that doesn't fit is tried again, as a rollout frees room.
        refusals = [(each, why) for each in self._to_add if (why := self._add(each))]
        self._to_add = [each for each, _ in refusals]
        return shortfall or next((why for _, why in refusals), "")

    def _edits(self, plan: ServicePlan) -> Iterator[tuple[GroupCounts, GroupTemplate, list[int]]]:
        """Each group whose count changes, with the placed replicas that stay."""
        for counts in (each for each in plan.status.group_counts if each.revision in self._scaled):
            name = counts.revision
            placed = (x for x in self._revisions.get(name, ObservedRevision()).replicas if x.placed)
            running = [each.index for each in placed if each.index in plan.indices.get(name, ())]
            for group in self._scaled[name].pod_clique_scaling_groups if running else ():
                if counts.replicas[group.name] != group.replicas and not group.scale_config:
                    yield counts, group, running

    def _scale(self, name: str, index: int, group: GroupTemplate, count: int) -> None:
        """Frees the room of group replicas that go, and notes those that come."""
        pods = self._pods.get((name, index), [])
        own = [pod for pod in pods if group_of(pod) == group.name and pod.node]
        copies = [index_label(pod.metadata, labels.GROUP_REPLICA) for pod in own]
        extra = [pod for pod, copy in zip(own, copies, strict=True) if copy >= count]
        self._ledger.release(extra)
        pods[:] = [pod for pod in pods if pod not in extra]
        missing = (copy for copy in range(count) if copy not in copies)
        self._to_add += [_GroupReplica(name, index, group, copy) for copy in missing]

    def _add(self, wanted: _GroupReplica) -> str:
        """Places it whole, or says why it can't be."""
        name, index, group, copy = wanted
        if not (running := self._pods.get((name, index))):
            return ""
        template, whole = self._scaled[name], self._new_pods(name)
        sizes = {each.name: each.spec.replicas or 1 for each in template.cliques}
        pods = {clique: whole[clique][: sizes[clique]] for clique in group.clique_names}
        # The outermost scopes are the whole replica's, whose domain is already chosen.
        shared = len(resolve(template, self._ledger.bindings).scopes("", "", 0, ""))
        for scope in pods[group.clique_names[0]][0].demand.scopes[:shared]:
            self._ledger.anchor(scope.name, max(running, key=lambda pod: pod.node))
        placed = self._ledger.place(pods)
        if isinstance(placed, str):
            return f"{group.name} {copy} in replica {index} of {name}: {placed}"
        running += placed
        return ""
