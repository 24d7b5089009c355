"""One pass over a PodCliqueSet: admit its spec, observe, plan, store decisions, act, report."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from controller.api.conditions import INVALID_SPEC, MAX_MESSAGE
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet, SetStatus
from controller.api.grove.progress import LastError
from controller.api.times import to_datetime, to_seconds
from controller.kube.errors import NotFound
from controller.kube.objects import Key
from controller.kube.watch_events import Updated, WatchEvent
from controller.kube.writer import Writer, run_all
from controller.planning.placement.claims import Needs
from controller.planning.workload.desired import Desired, SetPlanInput, desired_state
from controller.planning.workload.observed import Children
from controller.planning.workload.plan import SetPlan, finish_plan
from controller.planning.workload.status import decisions, headline, refused_status
from controller.planning.workload.summary import summarize
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.metrics import Report
from controller.reconcilers.pacing import Pacer
from controller.reconcilers.placement import PlacementReconciler
from controller.reconcilers.sets.announce import announce
from controller.reconcilers.sets.apply import SetApplier
from controller.reconcilers.sets.history import History
from controller.reconcilers.sets.observe import (
    gang_scheduler,
    observe_children,
    other_manager,
    revisions_running,
)
from controller.reconcilers.sets.triggers import Triggers
from controller.reconcilers.sets.validation import Valid, Validation, validate_spec

MANAGED_ELSEWHERE = "ManagedByAnotherOperator"
_FIRST_RETRY, _LAST_RETRY = 0.1, 10.0


@dataclass(slots=True)
class Memory:
    """Saves work between passes. All of it can be lost."""

    uid: str
    history: History
    admitted: tuple[object, Validation] | None = None  # with what it was based on
    unsaved: SetStatus | None = None  # a status that is waiting to be written
    written_version: str = ""


class SetReconciler:
    def __init__(self, cluster: Cluster, placement: PlacementReconciler) -> None:
        self._cluster, self._placement = cluster, placement
        self._memories: dict[Key, Memory] = {}
        self._pacer = Pacer()
        self._controller = cluster.controller("podcliqueset", self._reconcile, workers=32)
        placement.on_verdict = self._controller.enqueue
        cluster.sets.subscribe(self._on_set)
        Triggers(cluster, self._controller.enqueue)

    async def run(self) -> None:
        self._placement.queue.wait_for(each.metadata.key for each in self._cluster.sets.all())
        await self._controller.run()

    def _on_set(self, event: WatchEvent[PodCliqueSet]) -> None:
        metadata = event.obj.metadata
        memory = self._memories.get(metadata.key)
        own_write = memory is not None and memory.written_version == metadata.resource_version
        if not (own_write and isinstance(event, Updated)):
            self._controller.enqueue(metadata.key)

    async def _reconcile(self, key: Key) -> float | None:
        owner, memory = self._cluster.sets.get(key), self._memories.get(key)
        if owner is None or owner.metadata.terminating:
            self._forget(key)
            return None
        if memory and memory.uid != owner.metadata.uid:
            self._forget(key)
        if key not in self._memories:
            self._memories[key] = Memory(owner.metadata.uid, History(self._cluster))
        try:
            return await self._pass(owner, self._memories[key], self._controller.writer(key))
        except NotFound:
            return None  # the set was deleted under us, and that event is on its way
        finally:
            self._placement.heard(key)

    async def _pass(self, owner: PodCliqueSet, memory: Memory, writer: Writer) -> float | None:
        metadata = owner.metadata
        validation = await self._validate(owner, memory)
        children = observe_children(self._cluster, owner)
        if manager := other_manager(children):
            message = f"its children are managed by {manager}; Tidegate leaves them alone"
            return await self._refuse(owner, memory, writer, MANAGED_ELSEWHERE, message)
        if validation.unchecked:  # what runs is looked after, and the edit is not yet observed
            metadata = replace(metadata, generation=owner.status.observed_generation)
        if validation.valid is None:
            return await self._refuse(owner, memory, writer, INVALID_SPEC, validation.problem)

        desired, plan = self._plan(
            self._inputs(
                replace(owner, metadata=metadata),
                memory,
                validation.valid,
                validation.problem,
                children,
            )
        )
        memory.unsaved = status = plan.status
        stuck = [(each.component, each.reason) for each in status.stuck]
        self._cluster.update_metrics.report(
            POD_CLIQUE_SET.kind, metadata.key, Report(stuck, summarize(desired))
        )

        applier = SetApplier(self._cluster, writer, metadata, children)
        if validation.unchecked:
            applier.refusals["DryRunFailed", ""] = validation.unchecked
        store = partial(memory.history.store, writer, metadata, validation.valid.revision.hash)
        if decisions(status) == decisions(owner.status):
            await run_all([store, partial(applier.prepare, plan)])
        else:
            await store()
            owner = await self._save(owner, memory, writer, status)
            await applier.prepare(plan)
        await applier.carry_out(plan)
        await memory.history.prune(writer, metadata)
        for name in desired.terminated:
            message = f"recreating {name}, which stayed below minAvailable past terminationDelay"
            self._cluster.recorder.warning(POD_CLIQUE_SET, metadata, "GangTerminated", message)

        waits = [at - self._cluster.clock() for at in (*plan.wake_at, *applier.wake_at)]
        waits += await self._report(owner, memory, writer, status, applier.refusals)
        return max(0.001, min(waits)) if waits else None

    async def _validate(self, owner: PodCliqueSet, memory: Memory) -> Validation:
        metadata = owner.metadata
        basis = metadata.generation, metadata.labels, metadata.annotations
        if memory.admitted is None or memory.admitted[0] != basis or memory.admitted[1].unchecked:
            accepted = (memory.unsaved or owner.status).accepted
            memory.admitted = (
                basis,
                await validate_spec(self._cluster, owner, accepted, memory.history),
            )
        return memory.admitted[1]

    def _inputs(
        self, owner: PodCliqueSet, memory: Memory, valid: Valid, problem: str, children: Children
    ) -> SetPlanInput:
        cluster, metadata = self._cluster, owner.metadata
        status = replace(memory.unsaved or owner.status, accepted=valid.accepted)
        memory.history.load(
            metadata, valid.revision, {status.completed_revision, *revisions_running(children)}
        )
        scheduler, missing_crd = gang_scheduler(cluster, owner)
        return SetPlanInput(
            metadata,
            valid.spec,
            valid.revision,
            status,
            memory.history.in_use,
            children,
            cluster.clock(),
            invalid=problem,
            priorities={each.metadata.name: each for each in cluster.priority_classes.all()},
            queued=self._placement.queue.behind_own_set(metadata.key),
            placement=cluster.settings.placement,
            scheduler=scheduler,
            missing_crd=missing_crd,
        )

    def _plan(self, inputs: SetPlanInput) -> tuple[Desired, SetPlan]:
        """Has no await: the queue must see claims in the order in which they joined it."""
        key = inputs.owner.key
        while True:
            desired = desired_state(inputs)
            verdicts = self._placement.submit(key, desired.needs, inputs.now)
            plan = finish_plan(desired, verdicts, self._cluster.settings.image)
            if plan.ruling is None:
                break
            inputs = dataclasses.replace(inputs, status=plan.ruling)
        if self._placement.queue.behind_own_set(key) != inputs.queued:
            plan.wake_at.append(inputs.now)
        return desired, plan

    async def _report(
        self,
        owner: PodCliqueSet,
        memory: Memory,
        writer: Writer,
        status: SetStatus,
        refusals: Mapping[tuple[str, str], str],
    ) -> list[float]:
        """Writes the status now or soon. Returns the seconds until any further passes it needs."""
        now = self._cluster.clock()
        errors = _last_errors(refusals, status, now)
        # The plan was made without knowing of a new refusal.
        waits = [0.0] if _kinds(errors) != _kinds(status.last_errors) else []
        if errors:
            refused_for = now - min(to_seconds(each.observed_at) for each in errors)
            waits.append(min(max(_FIRST_RETRY, refused_for / 2), _LAST_RETRY))
        memory.unsaved = status = replace(status, last_errors=errors)
        if status != owner.status:
            if headline(status) == headline(owner.status) and (
                wait := self._pacer.wait(owner.metadata.key, now)
            ):
                return [*waits, wait]
            await self._save(owner, memory, writer, status)
        memory.unsaved = None
        self._pacer.forget(owner.metadata.key)
        return waits

    async def _refuse(
        self, owner: PodCliqueSet, memory: Memory, writer: Writer, reason: str, message: str
    ) -> float | None:
        now = self._cluster.clock()
        self._placement.submit(owner.metadata.key, Needs(), now)
        status = refused_status(owner.metadata, owner.status, reason, message, now)
        if status != owner.status:
            await self._save(owner, memory, writer, status)
        memory.unsaved = None
        return None

    async def _save(
        self, owner: PodCliqueSet, memory: Memory, writer: Writer, status: SetStatus
    ) -> PodCliqueSet:
        saved = await writer.update_status(self._cluster.sets, owner, status)
        memory.written_version = saved.metadata.resource_version
        announce(self._cluster, owner.metadata, owner.status, status)
        return saved

    def _forget(self, key: Key) -> None:
        self._memories.pop(key, None)
        self._pacer.forget(key)
        self._placement.submit(key, Needs(), self._cluster.clock())
        self._cluster.recorder.forget(POD_CLIQUE_SET, key)
        self._cluster.update_metrics.forget(POD_CLIQUE_SET.kind, key)


def _last_errors(
    refusals: Mapping[tuple[str, str], str], before: SetStatus, now: float
) -> tuple[LastError, ...]:
    first_seen = {(each.code, each.subject): each.observed_at for each in before.last_errors}
    return tuple(
        LastError(
            code,
            text[:MAX_MESSAGE],
            subject,
            first_seen.get((code, subject), to_datetime(int(now))),
        )
        for (code, subject), text in sorted(refusals.items())
    )


def _kinds(errors: tuple[LastError, ...]) -> list[tuple[str, str]]:
    return [(each.code, each.subject) for each in errors]
