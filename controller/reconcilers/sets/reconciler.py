"""One pass over a PodCliqueSet: validate its spec, observe, plan, store decisions, act, report."""

import dataclasses
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from controller.api import labels
from controller.api.conditions import ADOPTION_REFUSED, INVALID_SPEC, MANAGED_ELSEWHERE
from controller.api.crds import how_to_enable
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet, SetStatus
from controller.api.lws import leaderworkerset
from controller.api.lws.leaderworkerset import leader_worker_set_of, written_as
from controller.kube.errors import Forbidden, Invalid, NotFound, Unavailable
from controller.kube.objects import Key
from controller.kube.watch_events import Updated, WatchEvent
from controller.kube.writer import Writer
from controller.planning.adoption.found import is_asked_for
from controller.planning.adoption.templates import as_adopted
from controller.planning.kinds.podcliqueset import stored_rollout
from controller.planning.placement.claims import Owner
from controller.planning.placement.queue import Queue
from controller.planning.workload import dns
from controller.planning.workload.desired import Desired
from controller.planning.workload.focus import Focus
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.observed import Children
from controller.planning.workload.plan import SetPlan, plan_set
from controller.planning.workload.status import headline, refused_status
from controller.planning.workload.summary import ComponentSummary, summarize
from controller.planning.workload.window import TooNarrow
from controller.reconcilers.adoption.adopter import Adopter
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.metrics import PassResult
from controller.reconcilers.pacing import Pacer
from controller.reconcilers.placement import PlacementReconciler
from controller.reconcilers.refusals import RefusedWrites, announcing_refusal, retry_delays
from controller.reconcilers.sets.announce import announce, warn
from controller.reconcilers.sets.apply import SetApplier
from controller.reconcilers.sets.history import History
from controller.reconcilers.sets.large import Focuses, with_queue
from controller.reconcilers.sets.observe import (
    gang_scheduler,
    one_of_each_template,
    revisions_running,
)
from controller.reconcilers.sets.triggers import Triggers
from controller.reconcilers.sets.validation import Validation, validate_spec

_LOOK_AGAIN = 10.0  # no watch tells of a change to another operator's objects
_NEXT_STEP = 0.25
_AT_ONCE = 0.001


@dataclass(slots=True)
class SetMemory:
    """Saves work between passes. All of it can be lost."""

    uid: str
    history: History
    validated: tuple[object, Validation] | None = None  # with what it was based on
    unsaved: SetStatus | None = None  # a status that is waiting to be written
    written_version: str = ""


class SetReconciler:
    def __init__(self, cluster: Cluster, placement: PlacementReconciler) -> None:
        self._cluster, self._placement = cluster, placement
        self._memories: dict[Key, SetMemory] = {}
        self._pacer = Pacer()
        self._adopter, self._focuses = Adopter(cluster), Focuses(cluster)
        self._leaving = cluster.pods.add_index(dns.set_to_withdraw_from)
        self._controller = cluster.controller("podcliqueset", self._reconcile, workers=32)
        placement.on_verdict[POD_CLIQUE_SET.kind] = self._controller.enqueue
        cluster.child_refusals.on_change = self._controller.enqueue
        cluster.sets.subscribe(self._on_set)
        Triggers(cluster, self._controller.enqueue)

    async def run(self) -> None:
        self._placement.queue.wait_for(
            _claimant(each.metadata.key) for each in self._cluster.sets.all()
        )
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
            if owner and is_asked_for(owner.metadata):
                await self._adopter.let_go(owner, self._controller.writer(key))
            return None
        if memory and memory.uid != owner.metadata.uid:
            self._forget(key)
        if key not in self._memories:
            self._memories[key] = SetMemory(owner.metadata.uid, History(self._cluster))
        try:
            return await self._pass(owner, self._memories[key], self._controller.writer(key))
        except TooNarrow:
            self._focuses.forget(key)
            return _AT_ONCE
        except NotFound:
            return None  # the set was deleted under us, and that event is on its way
        finally:
            self._placement.heard(_claimant(key))

    async def _pass(self, owner: PodCliqueSet, memory: SetMemory, writer: Writer) -> float | None:
        metadata = owner.metadata
        if leader_worker_set_of(metadata) and not self._cluster.serves(leaderworkerset.CRD):
            message = how_to_enable(leaderworkerset.CRD)
            return await self._refuse(owner, memory, writer, MANAGED_ELSEWHERE, message)
        if operator := await self._adopter.other_operator(owner):
            return await self._adopt(owner, memory, writer, operator)
        status = owner.status
        if status.current_generation_hash and not (status.accepted or status.rollout):  # Grove's
            owner = replace(owner, status=SetStatus(conditions=status.conditions))
        validation = await self._validate(owner, memory)
        await self._cluster.pod_events.explain_ended(metadata.namespace)
        if validation.held:  # what runs is looked after, and the edit is not yet observed
            metadata = replace(metadata, generation=owner.status.observed_generation)
        if validation.valid is None:
            return await self._refuse(owner, memory, writer, INVALID_SPEC, validation.problem)

        children, focus = self._focuses.observe(owner, memory.validated)
        inputs = self._inputs(replace(owner, metadata=metadata), memory, validation, children)
        refused = RefusedWrites()
        self._cluster.child_refusals.copy_to(refused, metadata.key)
        if validation.held:
            refused.note("DryRunFailed", validation.held)
        is_new = not memory.history.is_stored(metadata, inputs.revision.hash)
        with refused.noting(f"ControllerRevision{'Create' if is_new else 'Update'}Failed"):
            await memory.history.store(writer, metadata, inputs.revision.hash)
        if is_new and refused.any_of("ControllerRevision"):
            # After a restart, nothing could repair pods of this revision or return to it.
            accepted = owner.status.accepted or inputs.status.accepted
            inputs = dataclasses.replace(
                inputs, unsaved=True, status=replace(inputs.status, accepted=accepted)
            )
        desired, plan, summary = await self._plan(inputs, focus)
        memory.unsaved = status = plan.status
        stuck = [(each.component, each.reason) for each in status.stuck]
        self._cluster.update_metrics.report(
            POD_CLIQUE_SET.kind,
            metadata.key,
            PassResult(stuck, summary, written_as(metadata)[1].name),
        )

        leaving = self._leaving.get(metadata.key)
        applier = SetApplier(self._cluster, writer, metadata, children, leaving, refused)
        if plan.must_store_first(owner.status):
            try:
                owner = await self._save(owner, memory, writer, status)
            except (Forbidden, Invalid, Unavailable):
                # No new decision may be acted on, but what is lost is still repaired.
                stored = dataclasses.replace(inputs, status=owner.status, unsaved=True)
                await applier.apply((await self._plan(stored, focus))[1])
                raise
        await applier.apply(plan)
        with refused.noting("ControllerRevisionDeleteFailed"):
            await memory.history.prune(writer, metadata)
        for reason, message in desired.warnings:
            warn(self._cluster, metadata, reason, message)
        status = replace(status, open_requests=applier.open_requests)

        for_dns = dns.wake_times((layout for layout, _ in desired.layouts), children, inputs.now)
        waits = [at - self._cluster.clock() for at in (*plan.wake_at, *applier.wake_at, *for_dns)]
        waits += await self._report(owner, memory, writer, status, refused)
        return max(_AT_ONCE, min(waits)) if waits else None

    async def _adopt(
        self, owner: PodCliqueSet, memory: SetMemory, writer: Writer, operator: str
    ) -> float | None:
        metadata, reason = owner.metadata, ADOPTION_REFUSED
        if not is_asked_for(metadata):
            reason = MANAGED_ELSEWHERE
            problem = (
                f"its children are managed by {operator}; Tidegate leaves them alone. To take "
                f"them over, stop that operator and run `tidegate adopt`, which sets {labels.ADOPT}"
            )
        else:
            try:
                problem = await self._try_adoption(owner, memory, writer)
            except (Forbidden, Invalid, Unavailable) as error:  # such as a webhook left behind
                problem = str(error)
        if not problem:
            return _NEXT_STEP
        await self._refuse(owner, memory, writer, reason, problem)
        return _LOOK_AGAIN

    async def _try_adoption(self, owner: PodCliqueSet, memory: SetMemory, writer: Writer) -> str:
        """Returns what keeps it from going on, if anything does."""
        validation = await self._validate(owner, memory)
        if validation.valid is None or validation.problem:
            return validation.problem
        plan = await self._adopter.plan(owner, validation.valid.spec)
        if not plan.problems:
            # The pods will name this revision, and the spec may be edited at any time.
            memory.history.load(owner.metadata, validation.valid.revision, (), ())
            await memory.history.store(writer, owner.metadata, validation.valid.revision.hash)
            await self._adopter.carry_out(owner, plan, writer)
        return plan.refusal

    async def _validate(self, owner: PodCliqueSet, memory: SetMemory) -> Validation:
        metadata = owner.metadata
        basis = metadata.generation, metadata.labels, metadata.annotations
        if memory.validated is None or memory.validated[0] != basis or memory.validated[1].held:
            status = memory.unsaved or owner.status
            spec = as_adopted(metadata, owner.spec, status, partial(memory.history.find, metadata))
            memory.validated = (
                basis,
                await validate_spec(
                    self._cluster, replace(owner, spec=spec), status.accepted, memory.history
                ),
            )
        return memory.validated[1]

    def _inputs(
        self, owner: PodCliqueSet, memory: SetMemory, validation: Validation, children: Children
    ) -> SetPlanInput:
        cluster, metadata, valid = self._cluster, owner.metadata, validation.valid
        assert valid is not None
        status = replace(memory.unsaved or owner.status, accepted=valid.accepted)
        rollout = stored_rollout(status)
        pods = one_of_each_template(children)
        in_use = {*rollout.ways_back, rollout.completed, *revisions_running(pods, status)}
        memory.history.load(metadata, valid.revision, in_use, pods)
        scheduler, missing_crd = gang_scheduler(cluster, owner)
        return SetPlanInput(
            metadata,
            valid.spec,
            memory.history.in_use[valid.revision.hash],
            status,
            memory.history.in_use,
            children,
            cluster.clock(),
            invalid=validation.problem,
            priorities={each.metadata.name: each for each in cluster.priority_classes.all()},
            placement=cluster.settings.placement,
            scheduler=scheduler,
            missing_crd=missing_crd,
            draining_nodes=cluster.draining_nodes(),
            bindings=cluster.bindings_by_name(),
            device_sources=cluster.device_sources(),
            node_labels=cluster.node_labels,
        )

    async def _plan(
        self, inputs: SetPlanInput, focus: Focus | None
    ) -> tuple[Desired, SetPlan, dict[str, ComponentSummary]]:
        def think(queue: Queue) -> tuple[Desired, SetPlan, dict[str, ComponentSummary]]:
            desired, plan = plan_set(inputs, queue, self._cluster.settings.pods)
            if focus:
                focus.learn(desired, plan)
            summary = summarize(desired)
            for layout, _ in desired.layouts:
                layout.discard_units()
            return desired, plan, summary

        planned = await with_queue(inputs.children, self._placement.queue, think)
        self._placement.heard(_claimant(inputs.owner.key))
        return planned

    async def _report(
        self,
        owner: PodCliqueSet,
        memory: SetMemory,
        writer: Writer,
        status: SetStatus,
        refused: RefusedWrites,
    ) -> list[float]:
        """Writes the status now or soon. Returns the seconds until any further passes it needs."""
        now = self._cluster.clock()
        errors = refused.as_errors(status.last_errors, now)
        waits = retry_delays(status.last_errors, errors, now)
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
        self, owner: PodCliqueSet, memory: SetMemory, writer: Writer, reason: str, message: str
    ) -> float | None:
        now = self._cluster.clock()
        self._placement.withdraw(_claimant(owner.metadata.key))
        status = refused_status(owner.metadata, owner.status, reason, message, now)
        if status != owner.status:
            await self._save(owner, memory, writer, status)
        memory.unsaved = None
        return None

    async def _save(
        self, owner: PodCliqueSet, memory: SetMemory, writer: Writer, status: SetStatus
    ) -> PodCliqueSet:
        with announcing_refusal(self._cluster.recorder, POD_CLIQUE_SET, owner.metadata):
            saved = await writer.update_status(self._cluster.sets, owner, status)
        memory.written_version = saved.metadata.resource_version
        announce(self._cluster, owner.metadata, owner.status, status)
        return saved

    def _forget(self, key: Key) -> None:
        self._memories.pop(key, None)
        self._focuses.forget(key)
        self._pacer.forget(key)
        self._placement.withdraw(_claimant(key))
        self._cluster.recorder.forget(POD_CLIQUE_SET, key)
        self._cluster.update_metrics.forget(POD_CLIQUE_SET.kind, key)


def _claimant(key: Key) -> Owner:
    return Owner(POD_CLIQUE_SET.kind, key)
