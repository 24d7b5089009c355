"""The forecast for a PodCliqueSet."""

from functools import partial

from msgspec.structs import replace

from controller.api.podcliqueset import PodCliqueSet, SetSpec, SetStatus
from controller.api.revision import Revision, accept, with_defaults
from controller.api.validation import problems
from controller.cli.forecast.outcome import Action, Forecast, rehearse, with_steering
from controller.cli.snapshot import Snapshot, serving_owner
from controller.planning.preview import Capacity
from controller.planning.preview_changes import changes, revision_changes
from controller.planning.preview_sets import SetStage
from controller.planning.sets.course import set_course
from controller.planning.sets.draft import Situation


def check_set(forecast: Forecast, written: PodCliqueSet, before: Situation | None) -> SetSpec:
    spec = with_defaults(written.spec, before.status.accepted if before else None)
    if found := list(problems(written.metadata, spec, before.spec if before else None)):
        forecast.refuse(*found)
    else:
        forecast.to_revision = Revision.of(spec.template).hash
    if not spec.replicas:
        forecast.notes.append("spec.replicas is 0 or absent, so no pod runs.")
    return spec


def forecast_set(
    forecast: Forecast,
    written: PodCliqueSet,
    live: PodCliqueSet | None,
    snapshot: Snapshot,
    capacity: Capacity | None,
    now: float,
) -> None:
    before = snapshot.situation(live, now) if live else None
    spec = check_set(forecast, written, before)
    if forecast.problems:
        return
    revision, owner = Revision.of(spec.template), written.metadata
    if live:
        annotations = with_steering(owner.annotations, live.metadata.annotations)
        owner = replace(live.metadata, annotations=annotations)
    history = snapshot.history(owner) | {revision.hash: revision}
    status = live.status if live else SetStatus()
    after = Situation(owner, spec, revision, status, history, snapshot.children(owner), now)
    forecast.action = Action.CREATE
    if before:
        _compare(forecast, before, after)
    if live and (service := serving_owner(live)):
        forecast.notes.append(f"It is a revision of KFService {service}: edit that instead.")
    rehearse(forecast, partial(SetStage, after), capacity)


def _compare(forecast: Forecast, before: Situation, after: Situation) -> None:
    forecast.restarting_changes = revision_changes(before.revision, after.revision)
    skeletons = (accept(each.spec, each.revision).spec for each in (before, after))
    forecast.other_changes = [
        each for each in changes("", *skeletons) if each.path != "template.priorityClassName"
    ]
    if forecast.restarting_changes:
        forecast.action, forecast.from_revision = Action.UPDATE, before.revision.hash
    else:
        forecast.action = Action.ADJUST if forecast.other_changes else Action.NONE
    course = set_course(
        after.owner, after.spec, after.revision, after.status, after.history, after.now
    )
    if course.abort:
        forecast.notes.append("This revision is aborted, and stays so until `tidegate retry`.")
    elif after.status.abort and not forecast.restarting_changes:
        forecast.notes.append("The new settings end the abort, so this revision is tried again.")
    elif after.status.update and not forecast.restarting_changes:
        forecast.notes.append("An update is under way; the steps include what is left of it.")
    if course.paused:
        forecast.notes.append("It is paused, so an update waits for `tidegate resume`.")
    if after.spec.on_delete and forecast.restarting_changes:
        forecast.notes.append("Under OnDelete, a pod is updated only when you delete it.")
