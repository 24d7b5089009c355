"""`tidegate pause`, `resume`, `abort`, `retry` and `promote`."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated

import typer

from controller.api import conditions, labels
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.grove.revision import Revision
from controller.api.kfservice.service import KFSERVICE, KFService
from controller.api.kfservice.validation import InvalidField, validate
from controller.cli import kubectl
from controller.cli.kubectl import Access
from controller.cli.page import say
from controller.cli.snapshot import Workload, find_own, reference_to, resource_of
from controller.failure import Failure
from controller.kube.client import Client, untyped
from controller.kube.errors import Invalid
from controller.kube.objects import Json
from controller.planning.serving.revisions import intent_of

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
        say(f"{reference_to(workload)} {state} paused. Updates wait until you resume it.")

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
        say(
            f"{reference_to(workload)} {'is resumed' if is_paused(workload) else 'was not paused'}."
        )

    Access(kubeconfig, context, namespace).run(work)


def abort(
    name: kubectl.Name,
    canary: Annotated[
        bool, typer.Option("--canary", help="Abort the canary, though default is rolling out too.")
    ] = False,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Give up the new revision and return to the last one that completed. Lifts a pause."""

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        target, completed = reference_to(workload), workload.status.completed_revision
        revision = _abortable(workload, canary=canary)
        if not completed:
            raise Failure(f"{target} has no completed revision to return to")
        if revision == completed and _is_rolling(workload):
            raise Failure(f"{target} is already on its way to {completed}, the last that completed")
        if revision == completed:
            raise Failure(f"{target} has no update under way; `tidegate undo` goes back a revision")
        if _abort_is_spent(workload, revision):
            await _clear_spent_abort(client, workload, revision)
        await _annotate(client, workload, {labels.ABORT: revision, labels.PAUSED: None})
        say(
            f"{target}: aborting {revision}, and returning to {completed}.",
            "The pause is lifted, as it would hold the rollback too."
            if is_paused(workload)
            else "",
        )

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
        target, status = reference_to(workload), workload.status
        if conditions.is_true(status.conditions, conditions.READY) and not _abort_is_due(workload):
            raise Failure(f"{target} is ready, so there is nothing to retry")
        stamp = datetime.now(UTC).isoformat()
        await _annotate(client, workload, {labels.RETRY: stamp, labels.ABORT: None})
        say(
            f"{target}: trying {status.aborted_revision or 'the update'} again.",
            "It is paused, so it waits until you resume it." if is_paused(workload) else "",
        )

    Access(kubeconfig, context, namespace).run(work)


def promote(
    name: kubectl.Name,
    force: Annotated[
        bool, typer.Option("--force", help="Even if the canary is not ready.")
    ] = False,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Make a KFService's canary its default. The canary's pods stay."""

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        target = reference_to(workload)
        if not isinstance(workload, KFService):
            raise Failure(f"{target} has no canary, as only a KFService can; `resume` ends a pause")
        await promote_canary(client, workload, force=force)
        say(
            f"{target}: the canary is now spec.default, and gets all traffic once it has enough "
            "ready replicas.",
            "It was aborted, so it waits until you retry it."
            if _abortable(workload, canary=True) == workload.status.aborted_revision
            else "",
            "It is paused, so it waits until you resume it." if is_paused(workload) else "",
            GIT_REMINDER,
        )

    Access(kubeconfig, context, namespace).run(work)


async def promote_canary(client: Client, service: KFService, *, force: bool = False) -> None:
    target, status = reference_to(service), service.status
    if service.spec.canary is None:
        raise Failure(f"{target} has no canary to promote")
    canary = _abortable(service, canary=True)
    if not force and not (status.canary and status.canary.name == canary and status.canary.ready):
        raise Failure(f"the canary of {target} is not ready; --force promotes it anyway")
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
    """A JSON patch that applies only to the spec that we read. Status may have moved on."""
    metadata, resource = workload.metadata, resource_of(workload)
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
            f"{reference_to(workload)} has just changed; look again, and repeat"
        ) from None


def is_paused(workload: Workload) -> bool:
    return workload.metadata.annotations.get(labels.PAUSED) == "true"


async def _annotate(client: Client, workload: Workload, values: Mapping[str, str | None]) -> None:
    metadata = {"uid": workload.metadata.uid, "annotations": values}
    await client.patch(resource_of(workload), workload.metadata.key, {"metadata": metadata})


def _abortable(workload: Workload, *, canary: bool) -> str:
    """Worked out from the spec if the controller has yet to see that."""
    seen = workload.status.observed_generation == workload.metadata.generation
    if isinstance(workload, PodCliqueSet):
        if canary:
            raise Failure(f"--canary: {reference_to(workload)} is not a KFService")
        if seen:
            return workload.status.current_generation_hash
        return Revision.of(workload.spec.template).hash
    intent = workload.status.accepted
    if not seen or intent is None:
        try:
            validate(workload)
        except InvalidField as error:
            raise Failure(f"{reference_to(workload)} is invalid: {error}") from None
        intent = intent_of(workload)
    settled = intent.default.revision == workload.status.completed_revision
    if intent.canary and (canary or settled):
        return intent.canary.revision
    if canary:
        raise Failure(f"{reference_to(workload)} has no canary")
    return intent.default.revision


def _is_rolling(workload: Workload) -> bool:
    if isinstance(workload, PodCliqueSet):
        return workload.status.update is not None
    return bool(workload.status.rollouts)


def _abort_is_due(workload: Workload) -> bool:
    """The annotation outlives its abort, so being there is not enough."""
    requested = workload.metadata.annotations.get(labels.ABORT, "")
    if requested in ("", workload.status.completed_revision):
        return False
    current = _abortable(workload, canary=False)
    return requested == current and not _abort_is_spent(workload, current)


def _abort_is_spent(workload: Workload, revision: str) -> bool:
    """The controller acts on a value of the annotation only once."""
    if isinstance(workload, PodCliqueSet):
        return workload.status.overruled_abort == revision
    record = workload.status.revision(revision)
    return workload.status.observed_abort == revision and not (record and record.abort)


async def _clear_spent_abort(client: Client, workload: Workload, revision: str) -> None:
    await _annotate(client, workload, {labels.ABORT: None})
    try:
        async with asyncio.timeout(_CONTROLLER_SECONDS):
            while _abort_is_spent(workload, revision):
                await asyncio.sleep(0.2)
                workload = await client.get(resource_of(workload), workload.metadata.key)
    except TimeoutError:
        raise Failure(
            f"{revision} was aborted before, and aborting it again needs a running controller; "
            "`tidegate undo` does not"
        ) from None
