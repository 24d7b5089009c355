"""The plan for a PodCliqueSet."""

import dataclasses
from functools import partial

from msgspec.structs import replace

from controller.api import conditions, labels
from controller.api.grove.podcliqueset import PodCliqueSet, SetSpec, SetStatus
from controller.api.grove.revision import Revision, accept, with_defaults
from controller.api.grove.template import CliqueTemplate, GroupTemplate, Template
from controller.api.grove.validation import problems
from controller.api.kfservice.validation import InvalidField
from controller.api.lws.leaderworkerset import LeaderWorkerSet, leader_worker_set_of
from controller.cli.aborts import is_untried
from controller.cli.plan.admission import admitted_revision
from controller.cli.plan.outcome import (
    Action,
    ObjectPlan,
    note_rollouts,
    pod_specs_of,
    simulate,
    warn_of_missing_probes,
    with_steering,
)
from controller.cli.snapshot import Snapshot, serving_owner
from controller.kube.client import Client
from controller.planning.adoption.templates import as_adopted
from controller.planning.changes import changes, revision_changes
from controller.planning.kinds.leaderworkerset import in_own_terms, settings_of
from controller.planning.kinds.podcliqueset import stored_rollout
from controller.planning.rollout.budget import probation_for
from controller.planning.rollout.lifecycle import Steering
from controller.planning.simulation.ledger import ClusterState
from controller.planning.simulation.sets import SetSimulation
from controller.planning.workload.admitted import as_running
from controller.planning.workload.desired import desired_state
from controller.planning.workload.inputs import SetPlanInput


def check_set(plan: ObjectPlan, written: PodCliqueSet, before: SetPlanInput | None) -> SetSpec:
    spec = with_defaults(written.spec, before.status.accepted if before else None)
    if found := list(problems(written.metadata, spec, before.spec if before else None)):
        plan.refuse(*found)
    else:
        plan.to_revision = Revision.of(spec.template).hash
        if not leader_worker_set_of(written.metadata):
            warn_of_missing_probes(plan, pod_specs_of(spec.template))
        _warn_of_idle_keep_surge(plan, spec.template)
    if not spec.replicas:
        plan.notes.append("spec.replicas is 0 or absent, so no pod runs.")
    return spec


async def plan_set_change(
    client: Client,
    plan: ObjectPlan,
    written: PodCliqueSet,
    live: PodCliqueSet | None,
    snapshot: Snapshot,
    capacity: ClusterState | None,
    now: float,
) -> None:
    before = snapshot.plan_input(live, now) if live else None
    if live:
        stored = snapshot.history(live.metadata).get
        written = replace(
            written, spec=as_adopted(live.metadata, written.spec, live.status, stored)
        )
    spec = check_set(plan, written, before)
    if plan.problems:
        return
    if live and _awaits_adoption(live):
        plan.notes.append("Its pods are another operator's. Nothing changes until it is adopted.")
        return
    owner = written.metadata
    if live:
        annotations = with_steering(owner.annotations, live.metadata.annotations)
        owner = replace(live.metadata, annotations=annotations)
    pods = snapshot.pods(owner)
    try:
        revision = await admitted_revision(client if capacity else None, plan, owner, spec, pods)
    except InvalidField as error:
        plan.refuse(str(error))
        return
    history = {name: as_running(each, pods) for name, each in snapshot.history(owner).items()}
    history[revision.hash] = revision
    status = live.status if live else SetStatus()
    after = SetPlanInput(owner, spec, revision, status, history, snapshot.children(owner), now)
    after = dataclasses.replace(after, draining_nodes=before.draining_nodes if before else {})
    plan.action = Action.CREATE
    if before:
        _compare(plan, before, after)
    if live and (service := serving_owner(live)):
        plan.notes.append(f"It is a revision of KFService {service}: edit that instead.")
    resumed = replace(owner, annotations=owner.annotations | {labels.PAUSED: "false"})
    simulate(plan, partial(SetSimulation, dataclasses.replace(after, owner=resumed)), capacity)


def as_leader_worker_set(
    plan: ObjectPlan, written: LeaderWorkerSet, live: LeaderWorkerSet | None
) -> None:
    """Puts the plan for its set in the fields that its user wrote."""
    plan.problems = list(dict.fromkeys(in_own_terms(each, written) for each in plan.problems))
    if not plan.problems:
        group = written.spec.leader_worker_template
        pods = {"leaderTemplate": group.leader_template, "workerTemplate": group.worker_template}
        warn_of_missing_probes(plan, {name: each.spec for name, each in pods.items() if each})
    if live and plan.action in (Action.NONE, Action.ADJUST, Action.UPDATE):
        plan.other_changes = changes("", *(settings_of(each.spec) for each in (live, written)))
        if plan.action is Action.NONE and plan.other_changes:
            plan.action = Action.ADJUST


def _warn_of_idle_keep_surge(plan: ObjectPlan, template: Template) -> None:
    parts: tuple[CliqueTemplate | GroupTemplate, ...]
    parts = (*template.cliques, *template.pod_clique_scaling_groups)
    for each in parts:
        settings = each.rolling_update
        if settings and settings.keep_surge and settings.max_surge in (0, "0%"):
            plan.warnings.append(f"{each.name} has maxSurge: 0, so keepSurge has nothing to keep.")


def _awaits_adoption(live: PodCliqueSet) -> bool:
    stalled = conditions.find(live.status.conditions, conditions.STALLED)
    reasons = (conditions.MANAGED_ELSEWHERE, conditions.ADOPTION_REFUSED)
    return not live.status.accepted and stalled is not None and stalled.reason in reasons


def _compare(plan: ObjectPlan, before: SetPlanInput, after: SetPlanInput) -> None:
    plan.restarting_changes = revision_changes(before.revision, after.revision)
    skeletons = (accept(each.spec, each.revision).spec for each in (before, after))
    plan.other_changes = [
        each for each in changes("", *skeletons) if each.path != "template.priorityClassName"
    ]
    if plan.restarting_changes:
        plan.action, plan.from_revision = Action.UPDATE, before.revision.hash
    else:
        plan.action = Action.ADJUST if plan.other_changes else Action.NONE
    desired = desired_state(after)
    rollout = desired.rollout
    note_rollouts(plan, [stored_rollout(before.status)], [rollout])
    changed = [each for one in desired.turns.replicas for each in one.components if each.changed]
    if is_untried(rollout):
        plan.notes.append(f"No pod would run {rollout.target}, so it stays untried until one does.")
    elif changed and rollout.can_abort and rollout.moving:
        plan.probation_seconds = max(probation_for(each.view.settings) for each in changed)
    if after.status.update and not plan.restarting_changes:
        plan.notes.append("An update is under way; the steps include what is left of it.")
    if Steering.of(after.owner.annotations).paused:
        plan.notes.append("It is paused, so an update waits for `tidegate resume`.")
    if held := sorted(
        {f"{each.view.name} at {each.partition}" for each in changed if each.partition}
    ):
        plan.notes.append(f"The update stops at the partition of {', '.join(held)}.")
    if after.spec.on_delete and plan.restarting_changes:
        plan.notes.append("Under OnDelete, a pod is updated only when you delete it.")
