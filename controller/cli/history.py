"""`tidegate history` and `tidegate undo`."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec
import typer
from msgspec.structs import replace

from controller.api import labels
from controller.api.core.builtin import ControllerRevision
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.grove.revision import Revision
from controller.api.kfservice.groups import counts_of, counts_that_suit
from controller.api.kfservice.history import StoredModel
from controller.api.kfservice.service import (
    ACCELERATOR,
    ACCELERATOR_ANNOTATIONS,
    KFSERVICE,
    KFService,
    ModelSpec,
)
from controller.api.kserve.service import INFERENCE_SERVICE
from controller.api.lws.leaderworkerset import LEADER_WORKER_SET, leader_worker_set_of
from controller.api.rollout import Phase
from controller.api.times import format_duration, to_seconds
from controller.cli import kubectl
from controller.cli.aborts import is_untried, latest_change
from controller.cli.explain.report import JsonOutput
from controller.cli.inferenceservices import ComponentService, other_components
from controller.cli.kubectl import Access, Format
from controller.cli.page import TextPage, print_json, say
from controller.cli.snapshot import (
    Snapshot,
    Workload,
    find,
    find_own,
    read_one,
    reference_to,
    rollouts_of,
)
from controller.cli.steer import (
    GIT_REMINDER,
    edit,
    edit_object,
    left_alone,
    pause_reminder,
    with_bounds_of,
    without_canary,
)
from controller.failure import Failure
from controller.kube.client import Client, untyped
from controller.kube.objects import Json, ObjectMeta
from controller.planning.adoption.templates import revision_in_spec
from controller.planning.changes import FieldChange, changes, revision_changes, summary
from controller.planning.kinds.inferenceservice import SETTINGS, content
from controller.planning.kinds.leaderworkerset import annotations_on, spec_on
from controller.planning.rollout.report import State
from controller.planning.serving.revisions import (
    accelerator_of,
    revision_name,
    slot_revisions,
    with_group_counts,
)


class HistoryEntry(JsonOutput):
    number: int
    revision: str
    created_at: datetime | None
    roles: list[str]
    pods: int
    changes: list[FieldChange]  # from the entry before


class _StoredRevision(NamedTuple):
    name: str
    record: ControllerRevision
    content: Revision | StoredModel


def history(
    name: kubectl.Name,
    output: kubectl.Output = Format.text,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """List the revisions that `undo` can return to, and what each changed."""

    async def work(client: Client) -> None:
        workload = await find(client, name)
        entries = _entries(workload, await read_one(client, workload))
        if output is Format.json:
            print_json({"items": entries})
        elif entries:
            _page(entries).show()
            canary = rollouts_of(workload).get("canary")
            if canary and all(each.revision != canary.target for each in entries):
                say(f"The canary {canary.target} is listed once it is promoted.")
        else:
            say(f"{reference_to(workload)} has no stored revision yet.")

    Access(kubeconfig, context, namespace).run(work)


def undo(
    name: kubectl.Name,
    to_revision: Annotated[
        str | None, typer.Option("--to-revision", "--to", help="A number or name from `history`.")
    ] = None,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Put an earlier revision back in the spec, or take a canary out of it."""

    async def work(client: Client) -> None:
        workload = await find_own(client, name)
        stored = _stored(workload, await read_one(client, workload))
        others = await other_components(client, workload)
        say(
            f"{reference_to(workload)}: {await _undo(client, workload, stored, to_revision)}.",
            pause_reminder(workload),
            *left_alone(others, "undo"),
            GIT_REMINDER,
        )

    Access(kubeconfig, context, namespace).run(work)


async def _undo(
    client: Client, workload: Workload, stored: list[_StoredRevision], to: str | None
) -> str:
    if isinstance(workload, PodCliqueSet):
        current = Revision.of(workload.spec.template)
        chosen = _choose(workload, stored, revision_in_spec(workload), to)
        assert isinstance(chosen.content, Revision)
        if owner := leader_worker_set_of(workload.metadata):
            live = await client.get(untyped(LEADER_WORKER_SET), owner.key)
            spec = _put("/spec", spec_on(chosen.content, live.body["spec"]))
            notes = _annotation_patch(live.metadata, annotations_on(chosen.content))
            await edit_object(client, LEADER_WORKER_SET, live.metadata, [spec, *notes])
        else:
            await edit(client, workload, _template_patch(workload, chosen.content))
        return f"back to {chosen.name} ({summary(revision_changes(current, chosen.content))})"
    if isinstance(workload, ComponentService):
        return await _undo_component(client, workload, stored, to)
    spec = (await client.get(untyped(KFSERVICE), workload.metadata.key)).body["spec"]
    name = slot_revisions(workload)["default"].revision
    rollouts = rollouts_of(workload)
    settled = name == rollouts["default"].completed
    # A default on probation that is newer than the canary is the change to take back.
    canary_is_last = "canary" not in rollouts or latest_change(rollouts) == "canary"
    if to is None and workload.spec.canary and settled and canary_is_last:
        await edit(client, workload, [_put("/spec", without_canary(spec))])
        return f"the canary is removed, and all traffic goes to {name}"
    chosen = _choose(workload, stored, name, to)
    assert isinstance(chosen.content, StoredModel)
    model = _scaled_like(spec["default"], chosen.content.model)
    accelerator = _accelerator_patch(workload, chosen.content.accelerator)
    await edit(client, workload, [_put("/spec/default", model), *accelerator])
    edited = replace(workload.spec, default=msgspec.convert(model, ModelSpec))
    runs_as = slot_revisions(replace(workload, spec=edited))["default"].revision
    if accelerator or runs_as == chosen.name:
        return f"back to {chosen.name}"
    return f"back to the model of {chosen.name}, which runs as {runs_as}"


def _scaled_like(today: Json, model: Json) -> Json:
    """With today's bounds and group counts, unless the counts are all that tells the two apart."""
    model = with_bounds_of(today, model)
    current, earlier = (msgspec.convert(each, ModelSpec) for each in (today, model))
    if not (current.gang and earlier.gang):
        return model
    counts = counts_that_suit(earlier.gang.template, counts_of(current.gang.template))
    scaled = with_group_counts(earlier, counts)
    same = revision_name(ObjectMeta(), scaled) == revision_name(ObjectMeta(), current)
    return model if same else msgspec.json.decode(msgspec.json.encode(scaled), type=Json)


async def _undo_component(
    client: Client, service: ComponentService, stored: list[_StoredRevision], to: str | None
) -> str:
    """Its spec holds one model, so a canary goes by putting the rolled-out one back."""
    current = revision_name(service.metadata, service.spec.canary or service.spec.default)
    passed_down = service.status.state != State.REFUSED
    chosen = _choose(service, stored, current if passed_down else "", to)
    assert isinstance(chosen.content, StoredModel)
    live = await client.get(untyped(INFERENCE_SERVICE), service.written.metadata.key)
    component, source = live.body["spec"][service.component], chosen.content.source
    if source == content(msgspec.to_builtins(service.written.spec.components[service.component])):
        raise Failure(
            f"{chosen.name} has the same spec as {reference_to(service)}, and differs in its "
            "runtime or an annotation: change that back, or use `tidegate abort`"
        )
    kept = {key: component[key] for key in SETTINGS if key in component}
    kept.pop("canaryTrafficPercent", None)
    await edit(client, service, [_put(f"/spec/{service.component}", source | kept)])
    return f"back to {chosen.name}"


def _choose(
    workload: Workload, stored: list[_StoredRevision], current: str, to: str | None
) -> _StoredRevision:
    """By default the last revision that completed or, if that is the spec's, the one before."""
    target = reference_to(workload)
    if to is None:
        others = [each for each in stored if each.name != current]
        if not others:
            raise Failure(f"{target} has no earlier revision to go back to")
        names = workload.status.completed_revision, workload.status.previous_revision
        completed = (each for name in names for each in others if each.name == name)
        return next(completed, others[-1])
    chosen = next((each for each in stored if to in (each.name, str(each.record.revision))), None)
    if chosen is None:
        raise Failure(f"{target} has no revision {to}; `tidegate history` lists those it has")
    if chosen.name == current:
        raise Failure(f"the spec of {target} is already at revision {chosen.name}")
    return chosen


def _template_patch(owner: PodCliqueSet, revision: Revision) -> list[Json]:
    """Only what a revision holds. Counts and budgets stay as they are today."""
    template, operations = owner.spec.template, []
    for position, clique in enumerate(template.cliques):
        path, pods = f"/spec/template/cliques/{position}", revision.data.cliques[clique.name]
        operations.append(_put(f"{path}/spec/podSpec", pods.pod_spec))
        operations += _set(f"{path}/labels", clique.labels, pods.labels)
        operations += _set(f"{path}/annotations", clique.annotations, pods.annotations)
    priority = revision.data.priority_class_name
    return operations + _set(
        "/spec/template/priorityClassName", template.priority_class_name, priority
    )


def _accelerator_patch(service: KFService, accelerator: str) -> list[Json]:
    if accelerator_of(service.metadata) == accelerator:
        return []
    wanted = dict.fromkeys(ACCELERATOR_ANNOTATIONS, "") | {ACCELERATOR: accelerator}
    return _annotation_patch(service.metadata, wanted)


def _annotation_patch(metadata: ObjectMeta, wanted: dict[str, str]) -> list[Json]:
    """An empty value takes the annotation away."""
    present = metadata.annotations
    if not present:
        return _set("/metadata/annotations", None, {k: v for k, v in wanted.items() if v})
    return [
        operation
        for key in wanted
        for operation in _set(
            f"/metadata/annotations/{key.replace('/', '~1')}", present.get(key), wanted.get(key)
        )
    ]


def _set(path: str, present: object, wanted: object) -> list[Json]:
    if wanted:
        return [_put(path, wanted)]
    return [{"op": "remove", "path": path}] if present else []


def _put(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}


def _stored(workload: Workload, snapshot: Snapshot) -> list[_StoredRevision]:
    decode = StoredModel.decode if isinstance(workload, KFService) else Revision.decode
    found = []
    for record in snapshot.stored_revisions(workload.metadata):
        with suppress(msgspec.DecodeError):
            name = record.metadata.labels.get(labels.REVISION, "")
            kept = decode(record.encoded)
            if isinstance(workload, KFService) and isinstance(kept, StoredModel):
                kept = _as_last_scaled(workload, name, kept)
            found.append(_StoredRevision(name, record, kept))
    return found


def _as_last_scaled(service: KFService, name: str, stored: StoredModel) -> StoredModel:
    """It was stored with the group counts that it began with."""
    for each in service.status.group_counts:
        if each.revision == name:
            model = with_group_counts(msgspec.convert(stored.model, ModelSpec), each.replicas)
            return replace(stored, model=msgspec.json.decode(msgspec.json.encode(model)))
    return stored


def _entries(workload: Workload, snapshot: Snapshot) -> list[HistoryEntry]:
    if isinstance(workload, KFService):
        sets = snapshot.sets_of(workload)
        running = [name for name, each in sets.items() for _ in snapshot.pods(each.metadata)]
    else:
        pods = snapshot.pods(workload.metadata)
        running = [pod.metadata.labels.get(labels.REVISION, "") for pod in pods]
    rollout = rollouts_of(workload)["default"]
    on_probation = rollout.phase is Phase.PROBATION
    only_has_canary = isinstance(workload, ComponentService) and workload.spec.canary
    roles = {
        "in spec": "" if only_has_canary else rollout.target,
        "completed": rollout.completed,
        "aborted": workload.status.aborted_revision,
        "on probation": rollout.target if on_probation else "",
        "way back": rollout.stable if on_probation else "",
        "untried": rollout.target if is_untried(rollout) else "",
    }
    stored = _stored(workload, snapshot)
    return [
        HistoryEntry(
            each.record.revision,
            each.name,
            each.record.metadata.creation_timestamp,
            [role for role, name in roles.items() if name == each.name],
            running.count(each.name),
            _difference(stored[position - 1].content, each.content) if position else [],
        )
        for position, each in enumerate(stored)
    ]


def _difference(before: Revision | StoredModel, after: Revision | StoredModel) -> list[FieldChange]:
    if isinstance(before, Revision) and isinstance(after, Revision):
        return revision_changes(before, after)
    assert isinstance(before, StoredModel) and isinstance(after, StoredModel)
    if own := changes("", before.source, after.source):
        return own
    found = changes("", before.model, _scaled_like(before.model, after.model))
    return found + changes("accelerator", before.accelerator or None, after.accelerator or None)


def _page(entries: list[HistoryEntry]) -> TextPage:
    page = TextPage()
    page.table(
        ("REVISION", "NUMBER", "AGE", "PODS", "ROLE"),
        [
            (
                each.revision,
                each.number,
                format_duration(time.time() - to_seconds(each.created_at)),
                each.pods,
                ", ".join(each.roles) or "-",
            )
            for each in entries
        ],
    )
    if len(entries) > 1:
        page.blank()
        page.verbatim("What each changed", "bold")
    for each in entries[1:]:
        page.paragraph(summary(each.changes), first=f"{each.number:>3}  ")
    return page
