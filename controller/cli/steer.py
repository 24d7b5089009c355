"""`tidegate pause`, `resume`, `abort`, `retry` and `promote`."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from controller.api import labels
from controller.api.kfservice.service import KFSERVICE, KFService
from controller.api.kfservice.status import Slot
from controller.api.kfservice.trial import Judgement
from controller.api.rollout import Rollout, StepWait
from controller.cli import kubectl
from controller.cli.aborts import (
    aborted_revisions,
    describe_abort,
    describe_retry,
    latest_change,
    pending_abort,
    rollouts_for_spec,
    would_ignore_abort,
)
from controller.cli.inferenceservices import ComponentService, other_components
from controller.cli.kubectl import Access
from controller.cli.page import say
from controller.cli.snapshot import (
    Workload,
    find_all,
    find_own,
    is_paused,
    reference,
    reference_to,
    written_object,
)
from controller.cli.waiters import pause_warnings
from controller.failure import Failure
from controller.kube.client import Client, untyped
from controller.kube.errors import Invalid
from controller.kube.objects import Json, ObjectMeta, Resource
from controller.planning.serving.canary_steps import Promotion

GIT_REMINDER = "Make the same change in your manifest, or its next apply will revert this."
_BOUNDS = ("minReplicas", "maxReplicas")
_CONTROLLER_SECONDS = 15


def pause(
    name: kubectl.Name,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Hold updates and rollbacks where they are, and stop their clocks."""

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        await _annotate(client, workload, {labels.PAUSED: "true"})
        state = "was already" if is_paused(workload) else "is"
        say(f"{_whole(workload)} {state} paused. Updates wait until you resume it.")
        if warnings := await pause_warnings(client, workload):
            say(*warnings)

    Access(kubeconfig, context, namespace).run(work)


def resume(
    name: kubectl.Name,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Go on after a pause."""

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        await _annotate(client, workload, {labels.PAUSED: None})
        say(f"{_whole(workload)} {'is resumed' if is_paused(workload) else 'was not paused'}.")

    Access(kubeconfig, context, namespace).run(work)


def abort(
    name: kubectl.Name,
    canary: Annotated[bool, typer.Option("--canary", help="Abort a KFService's canary.")] = False,
    default: Annotated[
        bool, typer.Option("--default", help="Abort a KFService's default, not its canary.")
    ] = False,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Give up a revision that is rolling out or on probation, and go back. Lifts a pause."""
    if canary and default:
        raise Failure("give --canary or --default, not both", exit_code=2)

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        if canary and not isinstance(workload, KFService):
            raise Failure(f"--canary: {reference_to(workload)} is not a KFService")
        rollouts = rollouts_for_spec(workload)
        slot: Slot = "canary" if canary else "default" if default else latest_change(rollouts)
        outcome = describe_abort(reference_to(workload), rollouts, slot)
        revision, others = rollouts[slot].target, await other_components(client, workload)
        for pending in filter(None, map(pending_abort, others)):  # the annotation holds one name
            raise Failure(f"the controller has yet to act on the abort of {pending}; repeat later")
        await _until_abort_would_count(client, workload, revision)
        await _annotate(client, workload, {labels.ABORT: revision, labels.PAUSED: None})
        lifted = "The pause is lifted, as it would hold the rollback too."
        say(*outcome, lifted if is_paused(workload) else "", *left_alone(others, "abort"))

    Access(kubeconfig, context, namespace).run(work)


def retry(
    name: kubectl.Name,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Try an aborted or stalled revision again, with fresh clocks."""

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        others = await other_components(client, workload)
        retried = [each for each in (workload, *others) if aborted_revisions(each)] or [workload]
        unnamed = [each for each in retried if each is not workload]
        if unnamed and len(await find_all(client, name)) == 1:
            raise Failure(
                f"a retry applies to both components, and {reference_to(unnamed[0])} is aborted: "
                f"retry {_whole(workload)}, or undo that one first"
            )
        outcome = [describe_retry(each) for each in retried]
        stamp = datetime.now(UTC).isoformat()
        await _annotate(client, workload, {labels.RETRY: stamp, labels.ABORT: None})
        say(*outcome, pause_reminder(workload))

    Access(kubeconfig, context, namespace).run(work)


def promote(
    name: kubectl.Name,
    force: Annotated[
        bool,
        typer.Option("--force", help="Even if it is worse, not ready, or the step is not over."),
    ] = False,
    canary: Annotated[
        bool, typer.Option("--canary", help="The canary, although the default is at a step.")
    ] = False,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Let a KFService go on from a paused step, or make its canary the default."""

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        target = reference_to(workload)
        if not isinstance(workload, KFService):
            raise Failure(f"{target} has no canary, as only a KFService can; `resume` ends a pause")
        others = left_alone(await other_components(client, workload), "promote")
        if rollouts_for_spec(workload)["default"].stepping and not canary:
            outcome = await promote_step(client, workload, force=force)
            say(outcome, pause_reminder(workload), *others)
            return
        await promote_canary(client, workload, force=force)
        rest = "goes through the steps above its share" if workload.spec.rollout.steps else ""
        is_component = isinstance(workload, ComponentService)
        done = "canaryTrafficPercent is removed, and the canary" if is_component else ""
        say(
            f"{target}: {done or 'the canary is now spec.default, and'} "
            f"{rest or 'gets all traffic once it has enough ready replicas'}.",
            "It was aborted, so it waits until you retry it."
            if _canary_rollout(workload).abort
            else "",
            pause_reminder(workload),
            *others,
            GIT_REMINDER,
        )

    Access(kubeconfig, context, namespace).run(work)


async def promote_step(client: Client, service: KFService, *, force: bool = False) -> str:
    """Names the step, so that a rollout that has moved on meanwhile is not promoted unseen."""
    rollout, accepted = service.status.rollout, service.status.accepted
    assert rollout is not None and rollout.step is not None and accepted is not None
    progress, step = rollout.step, accepted.rollout.steps[rollout.step.index]
    where = f"step {progress.index + 1} of {reference_to(service)}"
    if not force:
        _refuse_if_worse(service, "default")
        if progress.inconclusive and not step.pause:
            raise Failure(f"{where} has no verdict; --force goes on without one")
        if not step.pause:
            raise Failure(f"{where} has no pause, and ends by itself; --force ends it now")
    promotion = Promotion(rollout.target, progress.index + 1, force)
    await _annotate(client, service, {labels.PROMOTE: promotion.annotation(str(time.time_ns()))})
    if force or progress.waits_for is StepWait.PROMOTION:
        return f"{rollout.target} goes on from {where}."
    return f"{rollout.target} goes on from {where} once its time and its analysis are over."


def _refuse_if_worse(service: KFService, slot: Slot) -> None:
    trial, rollout = service.status.trial(slot), rollouts_for_spec(service).get(slot)
    if trial and rollout and (trial.revision, trial.verdict) == (rollout.target, Judgement.FAILED):
        worse = f"{trial.revision} is worse than {trial.baseline}: {trial.message}"
        raise Failure(f"{worse}; --force promotes it anyway")


async def promote_canary(client: Client, service: KFService, *, force: bool = False) -> None:
    target, status = reference_to(service), service.status
    if service.spec.canary is None:
        raise Failure(f"{target} has no canary to promote, and is at no step")
    canary = _canary_rollout(service).target
    if not force:
        _refuse_if_worse(service, "canary")
    if not force and not (status.canary and status.canary.name == canary and status.canary.ready):
        raise Failure(f"the canary of {target} is not ready; --force promotes it anyway")
    if isinstance(service, ComponentService):
        path = f"/spec/{service.component}/canaryTrafficPercent"
        await edit(client, service, [{"op": "remove", "path": path}])
        return
    spec = (await client.get(untyped(KFSERVICE), service.metadata.key)).body["spec"]
    promoted = with_bounds_of(spec["default"], spec.get("canary", {}))
    await edit(
        client,
        service,
        [{"op": "add", "path": "/spec", "value": without_canary(spec) | {"default": promoted}}],
    )


def without_canary(spec: Json) -> Json:
    return {
        key: each for key, each in spec.items() if key not in ("canary", "canaryTrafficPercent")
    }


def with_bounds_of(default: Json, model: Json) -> Json:
    """Default's bounds are sized for all the traffic. A gang's and a pod's don't compare."""
    if ("gang" in default) != ("gang" in model):
        return model
    content = {key: value for key, value in model.items() if key not in _BOUNDS}
    return content | {key: default[key] for key in _BOUNDS if key in default}


async def edit(client: Client, workload: Workload, operations: list[Json]) -> None:
    await edit_object(client, *written_object(workload), operations)


async def edit_object(
    client: Client, resource: Resource[Any], metadata: ObjectMeta, operations: list[Json]
) -> None:
    """A JSON patch that applies only to the spec that we read. Status may have moved on."""
    guards: list[Json] = [
        {"op": "test", "path": "/metadata/uid", "value": metadata.uid},
        {"op": "test", "path": "/metadata/generation", "value": metadata.generation},
    ]
    try:
        await client.patch(resource, metadata.key, guards + operations, kind="json")
    except Invalid:
        latest = (await client.get(resource, metadata.key)).metadata
        if (latest.uid, latest.generation) == (metadata.uid, metadata.generation):
            raise
        raise Failure(
            f"{reference(resource.kind, metadata.name)} has just changed; look again, and repeat"
        ) from None


def pause_reminder(workload: Workload) -> str:
    return "It is paused, so it waits until you resume it." if is_paused(workload) else ""


def left_alone(others: Sequence[ComponentService], verb: str) -> list[str]:
    return [
        f"The {each.component}'s update is left as it is; for that, "
        f"`tidegate {verb} {reference_to(each)}`."
        for each in others
        if each.under_way
    ]


def _whole(workload: Workload) -> str:
    """A pause or a retry is for every component."""
    resource, metadata = written_object(workload)
    return reference(resource.kind, metadata.name)


async def _annotate(client: Client, workload: Workload, values: Mapping[str, str | None]) -> None:
    resource, metadata = written_object(workload)
    change = {"uid": metadata.uid, "annotations": values}
    await client.patch(resource, metadata.key, {"metadata": change})


def _canary_rollout(service: KFService) -> Rollout:
    """A canary that is the same revision as the default has no rollout of its own."""
    rollouts = rollouts_for_spec(service)
    return rollouts.get("canary", rollouts["default"])


async def _until_abort_would_count(client: Client, workload: Workload, revision: str) -> None:
    """Takes the old annotation away, and waits for the controller to see that it is gone."""
    if not would_ignore_abort(workload, revision):
        return
    await _annotate(client, workload, {labels.ABORT: None})
    try:
        async with asyncio.timeout(_CONTROLLER_SECONDS):
            while would_ignore_abort(workload, revision):
                await asyncio.sleep(0.2)
                workload = await find_own(client, reference_to(workload))
    except TimeoutError:
        raise Failure(
            f"{revision} was aborted before, and aborting it again needs a running controller; "
            "`tidegate undo` does not"
        ) from None
