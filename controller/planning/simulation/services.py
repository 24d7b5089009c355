"""Simulates a KFService's rollout, and the way back, with the controller's planner."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from controller.api import labels
from controller.api.core.demand import Subject
from controller.api.core.pod import Pod
from controller.api.grove.revision import Revision as Templates
from controller.api.grove.template import Template
from controller.api.kfservice.status import ServiceStatus
from controller.api.rollout import StepWait
from controller.kube.objects import ObjectMeta
from controller.planning.diagnosis import UNSCHEDULABLE, Cause
from controller.planning.kinds.kfservice import stored_rollouts
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.levels import resolve
from controller.planning.placement.queue import Queue
from controller.planning.rollout.lifecycle import Steering
from controller.planning.serving.canary_steps import Promotion
from controller.planning.serving.observed import ObservedRevision, Replica
from controller.planning.serving.plan import ServicePlan, plan_service
from controller.planning.serving.state import ServicePlanInput
from controller.planning.simulation.ledger import (
    Ledger,
    Lowest,
    Simulated,
    rounds_for,
)
from controller.planning.workload.observed import index_label


class ServiceSimulation:
    """A KFService on paper. Its load is unknown, so the autoscaler keeps today's counts."""

    def __init__(
        self,
        inputs: ServicePlanInput,
        templates: Mapping[str, Template],
        pods: Mapping[str, Sequence[Pod]],
        admitted: Mapping[str, Templates],
        ledger: Ledger,
    ) -> None:
        """`templates` has every revision, present or to come. `pods` has those that exist.

        `admitted` has each one's pods as admission changes them.
        """
        self._admitted = admitted
        self._ledger, self._templates = ledger, templates
        self._earlier = inputs.previous.accepted
        self._completed = inputs.previous.completed_revision
        self._revisions = dict(inputs.revisions)
        # The ledger judges the room, as a node autoscaler would, so nothing waits in the queue.
        self._inputs = dataclasses.replace(inputs, revisions=self._revisions, elastic=True)
        self._pods: dict[tuple[str, int], list[Pod]] = {}
        for name, revision in self._revisions.items():
            key = labels.SET_REPLICA if revision.serving.gang else labels.POD_INDEX
            for pod in pods.get(name, ()):
                self._pods.setdefault((name, index_label(pod.metadata, key)), []).append(pod)

    def update(self) -> Simulated:
        result = Simulated(cut_short=True)
        serving: list[int] = []
        wanted_before = _routed_replicas(self._inputs.previous)
        served = any(
            each.ready_replicas and each.traffic for each in self._inputs.previous.revisions
        )
        for _ in range(rounds_for(len(self._pods))):
            before = self._inputs.previous, dict(self._revisions)
            plan = plan_service(self._inputs, Queue(Capacity()))
            if actions := list(self._actions(plan)):
                result.steps.append(actions)
            serving.append(self._serving(plan))
            placements = self._ledger.placements
            result.shortfall = self._carry_out(plan)
            result.loads += self._ledger.placements > placements
            if before != (plan.status, self._revisions):
                continue
            if stay := self._pass_step(plan.status):
                result.steps.append([stay])
            else:
                result.cut_short = False
                break
        wanted = min(wanted_before, _routed_replicas(self._inputs.previous))
        result.lowest = [Lowest("service", min(serving), wanted)]
        result.outages = ["the service"] if served and wanted and not min(serving) else []
        result.extra_accelerators = self._ledger.extra_accelerators
        return result

    @property
    def pods(self) -> list[Pod]:
        return [pod for own in self._pods.values() for pod in own]

    def rollback(self) -> Simulated | None:
        """An abort on probation or, with that turned off, today's default applied again.

        None if the default stays the same.
        """
        earlier, intent = self._earlier, self._inputs.intent
        if earlier is None or self._completed in ("", intent.default.revision):
            return None
        status = self._inputs.previous
        if stored_rollouts(status)["default"].can_abort:
            self._inputs = dataclasses.replace(
                self._inputs,
                previous=replace(status, observed_abort=""),
                steering=Steering(abort=intent.default.revision),
            )
            return self.update()
        default = replace(earlier.default, revision=self._completed)
        back = replace(intent, default=default, canary=None, canary_traffic_percent=0)
        self._inputs = dataclasses.replace(self._inputs, intent=back)
        return self.update()

    def _pass_step(self, status: ServiceStatus) -> str:
        """No time passes and no request comes on paper, so a step is ended by force."""
        rollout, settings = status.rollout, self._inputs.intent.rollout
        if not (rollout and rollout.step) or rollout.step.waits_for in (None, StepWait.REPLICAS):
            return ""
        step, number = settings.steps[rollout.step.index], rollout.step.index + 1
        promote = Promotion(rollout.target, number, force=True).annotation("simulated")
        steering = self._inputs.steering._replace(promote=promote)
        self._inputs = dataclasses.replace(self._inputs, steering=steering)
        ends = {
            f"{step.duration} have passed": step.duration,
            "analysis has passed": settings.analysis,
            "you promote it": step.pause,
        }
        return f"stay at {step} until " + " and ".join(text for text in ends if ends[text])

    def _serving(self, plan: ServicePlan) -> int:
        """Ready replicas that the plan keeps and sends requests to."""
        routed = {each.revision for each in plan.status.routing.targets if each.weight}
        return sum(
            replica.ready and replica.index in plan.indices.get(name, ())
            for name, revision in self._revisions.items()
            if name in routed
            for replica in revision.replicas
        )

    def _actions(self, plan: ServicePlan) -> Iterator[str]:
        before, after = _split(self._inputs.previous), _split(plan.status)
        if after and after != before:
            yield "send " + " and ".join(f"{share}% to {name}" for name, share in after.items())
        for name, indices in plan.indices.items():
            have = {each.index for each in self._revisions.get(name, ObservedRevision()).replicas}
            for verb, which in (
                ("drain and stop", have - {*indices}),
                ("start", {*indices} - have),
            ):
                if count := len(which):
                    yield f"{verb} {count} {'replicas' if count > 1 else 'replica'} of {name}"

    def _carry_out(self, plan: ServicePlan) -> str:
        for name, index in list(self._pods):
            if index not in plan.indices.get(name, ()):
                self._ledger.release(self._pods.pop((name, index)))
        for name in plan.delete:
            del self._revisions[name]
        for name, indices in plan.indices.items():
            revision = self._revisions.get(name, ObservedRevision(uid=name))
            known = {each.index: each for each in revision.replicas}
            replicas = tuple(self._next(name, known.get(each, Replica(each))) for each in indices)
            self._revisions[name] = dataclasses.replace(
                revision,
                replicas=replicas,
                has_pods=bool(replicas),
                draining=0,
                terminating_until=0,
                moved={},
            )
        self._inputs = dataclasses.replace(self._inputs, previous=plan.status)
        refusals = (
            f"replica {replica.index} of {name}: {replica.cause.message}"
            for name, revision in self._revisions.items()
            for replica in revision.replicas
            if replica.cause and not replica.placed
        )
        return next(refusals, "")

    def _next(self, name: str, replica: Replica) -> Replica:
        intent, now = self._inputs.intent, self._inputs.now
        if name not in self._templates:
            return dataclasses.replace(replica, cause=Cause(UNSCHEDULABLE, "its set is not made"))
        wanted = name in (each.revision for each in (intent.default, intent.canary) if each)
        if replica.placed and not (wanted or replica.ready):
            return replica
        if not replica.placed:
            self._ledger.release(self._pods.pop((name, replica.index), ()))
            lack = resolve(self._templates[name], self._ledger.bindings).problem
            placed = lack.message if lack else self._ledger.place(self._new_pods(name))
            if isinstance(placed, str):
                return Replica(replica.index, now, cause=Cause(UNSCHEDULABLE, placed))
            self._pods[name, replica.index] = placed
            return Replica(replica.index, 1.0, 1.0, 1.0, started=True)
        return Replica(
            replica.index, 1.0, 1.0, 1.0, started=True, draining_nodes=replica.draining_nodes
        )

    def _new_pods(self, name: str) -> dict[str, list[Pod]]:
        template, groups = self._templates[name], dict[str, list[Pod]]()
        revision, replica = self._admitted[name], self._ledger.new_name()
        topology = resolve(template, self._ledger.bindings)
        for clique in template.cliques:
            group, demand = template.group_of(clique.name), revision.pod_demand(clique.name)
            priority = self._ledger.priorities.get(
                clique.spec.pod_spec.get("priorityClassName", "")
            )
            if priority:
                preempts = priority.preemption_policy != "Never"
                demand = demand._replace(priority=priority.value, preempts=preempts)
            for copy in range(group.replicas if group else 1):
                scopes = topology.scopes(replica, group.name if group else "", copy, clique.name)
                own = demand._replace(subject=Subject(self._inputs.key.namespace, None, (*scopes,)))
                pods = (
                    self._ledger.new_pod(own, ObjectMeta())
                    for _ in range(clique.spec.replicas or 1)
                )
                groups.setdefault(clique.name, []).extend(pods)
        return groups


def one_replica_of(template: Template, *, gang: bool) -> Template:
    """A one-pod model's set has all its replicas in one clique."""
    if gang:
        return template
    [clique] = template.cliques
    return replace(template, cliques=(replace(clique, spec=replace(clique.spec, replicas=1)),))


def _routed_replicas(status: ServiceStatus) -> int:
    return sum(each.replicas for each in status.revisions if each.traffic)


def _split(status: ServiceStatus) -> dict[str, int]:
    targets = [each for each in status.routing.targets if each.weight]
    total = sum(each.weight for each in targets)
    return {each.revision: round(100 * each.weight / total) for each in targets}
