"""The part of a KFService's report that is about its steps, its replies and its warm replicas."""

from controller.api.kfservice.status import ServiceStatus
from controller.api.kfservice.trial import Counts, Judgement, Trial
from controller.api.rollout import StepWait
from controller.api.times import format_duration
from controller.cli.explain.report import CurrentStep, Warm, WorkloadReport, time_of_day
from controller.cli.page import TextPage, plural
from controller.planning.rollout.clocks import elapsed
from controller.planning.serving.verdicts import format_latency, is_in_tokens, what_is_missing

_OF_REPLIES = ("MEAN LATENCY",)
_OF_TOKENS = ("FIRST TOKEN", "BETWEEN", "TOKENS", "BROKEN")


def add_trials(report: WorkloadReport, status: ServiceStatus, now: float) -> None:
    assert status.accepted is not None
    settings, progress = status.accepted.rollout, status.rollout and status.rollout.step
    report.trials, report.judged = list(status.trials), settings.analysis is not None
    report.sticky_header = status.accepted.routing.sticky_header
    report.warm = [
        Warm(x.name, x.warm_replicas, x.warm_until) for x in status.revisions if x.warm_replicas
    ]
    if progress and progress.waits_for:
        step = settings.steps[progress.index]
        report.step = CurrentStep(
            progress.index + 1,
            len(settings.steps),
            str(step),
            progress.waits_for,
            max(0, round(elapsed(progress.clock, now))) if progress.clock else 0,
            step.duration or "",
            progress.inconclusive,
            step.pause and not progress.promoted,
        )


def after_step(report: WorkloadReport) -> str:
    step = report.step
    assert step is not None
    then = "takes all traffic" if step.number == step.of else f"goes on to step {step.number + 1}"
    if any(x.slot == "default" and x.verdict is Judgement.FAILED for x in report.trials):
        if step.needs_promotion:
            return "It stays at this step until you abort it, or promote it by force."
        return f"Unless you abort it, {report.to_revision} {then}."
    passed = "waits for you to promote it" if step.needs_promotion else then
    when = {
        StepWait.REPLICAS: "Once its replicas are ready, the step begins",
        StepWait.DURATION: f"This step lasts for at least {step.duration}",
        StepWait.ANALYSIS: f"Once it has passed, {report.to_revision} {passed}",
        StepWait.PROMOTION: f"Once you promote it, {report.to_revision} {then}",
    }[step.waits_for]
    return f"{when}. If it proves worse, it is aborted." if report.judged else f"{when}."


def show_steps(page: TextPage, report: WorkloadReport) -> None:
    if step := report.step:
        spent = f", for {format_duration(step.elapsed_seconds)} so far" * bool(step.elapsed_seconds)
        page.field("Step", f"{step.number} of {step.of}: {step.share}{spent}")
    for each in report.warm:
        until = f", until {time_of_day(each.until)}" if each.until else ""
        page.field("Warm", f"{plural(each.replicas, 'replica')} of {each.revision}{until}")


def show_trials(page: TextPage, report: WorkloadReport) -> None:
    for trial in report.trials:
        if trial.new.requests or trial.old.requests:
            row, more = (_token_row, _OF_TOKENS) if is_in_tokens(trial) else (_row, _OF_REPLIES)
            page.table(
                ("REVISION", "REQUESTS", "5XX", "4XX", *more),
                [row(trial.revision, trial.new), row(trial.baseline, trial.old)],
            )
            page.blank()
            if report.sticky_header and not trial.new.compared:
                page.field("Counted", f"only the first request of each {report.sticky_header}")
        if trial.new.compared:
            page.field("Mirror", f"{trial.new.differed} of {trial.new.compared} predictions differ")
        values = (f"{x.name} is {x.value:.4g}" for x in trial.queries if x.value is not None)
        page.field("Queries", ", ".join(values))
        if not (report.abort and trial.verdict is Judgement.FAILED):
            page.field("Verdict", _verdict(trial, judged=report.judged))


def _row(revision: str, counts: Counts) -> tuple[object, ...]:
    mean = counts.mean_seconds
    latency = "-" if mean is None else format_latency(mean)
    return revision, counts.requests, counts.failed, counts.rejected, latency


def _token_row(revision: str, counts: Counts) -> tuple[object, ...]:
    """Means for each reply, and the count of broken streams."""
    pace = "-" if counts.mean_pace is None else format_latency(counts.mean_pace)
    tokens = round(counts.tokens / counts.answers) if counts.answers else "-"
    return *_row(revision, counts), pace, tokens, counts.broken


def _verdict(trial: Trial, *, judged: bool) -> str:
    if trial.verdict is Judgement.FAILED:
        inaction = "" if judged else ". With no spec.rollout.analysis, nothing aborts it"
        return f"{trial.revision} is worse: {trial.message}{inaction}"
    if trial.verdict is Judgement.PASSED:
        return f"{trial.revision} has passed, and is still being watched"
    return f"None yet: {what_is_missing(trial)}" if judged or trial.new.requests else ""
