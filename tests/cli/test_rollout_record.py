"""What the commands make of a stored rollout. No cluster: the objects are given as they stand."""

import asyncio
import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from controller.api.conditions import LastError
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.kfservice.service import KFSERVICE
from controller.api.rollout import Abort, AbortKind, Hold, Phase, Rollout
from controller.api.times import to_datetime
from controller.cli.aborts import (
    describe_abort,
    describe_retry,
    latest_change,
    rollouts_for_spec,
    would_ignore_abort,
)
from controller.cli.explain.advice import explain
from controller.cli.kubectl import Access
from controller.cli.manifest.documents import ManifestObject
from controller.cli.plan.outcome import ObjectPlan, note_rollouts
from controller.cli.plan.planner import Planner
from controller.cli.snapshot import Snapshot, rollouts_of
from controller.cli.waiters import describe_waiters
from controller.failure import Failure
from tests.harness.serving import custom, gang, kfservice
from tests.sets.manifests import standalone

FORMAT_1 = Path(__file__).parents[1] / "upgrade" / "format1"
NOW = 1e9
PROBATION = Rollout(Phase.PROBATION, "v2", "v1", started_at=to_datetime(NOW))
both_kinds = pytest.mark.parametrize("kind", ["set", "service"])


def stored(name, annotations=None, **status):
    """As the release before the record left it, with these fields of status changed."""
    text = (FORMAT_1 / f"{name}.json").read_bytes()
    found = (KFSERVICE if json.loads(text)["kind"] == "KFService" else POD_CLIQUE_SET).decode(text)
    notes = found.metadata.annotations if annotations is None else annotations
    metadata = replace(found.metadata, annotations=notes)
    return replace(found, metadata=metadata, status=replace(found.status, **status))


def aborted(kind):
    return Rollout(
        Phase.ABORTED, "v2", "v1", abort=Abort("Why", "", to_datetime(NOW), "", "", kind)
    )


def report_on(workload):
    return explain(workload, Snapshot({}), Access(), NOW)


@pytest.mark.parametrize(
    ("names", "state"),
    [
        ("set-creating", "Starting"),
        ("set-updating", "Updating"),
        ("*-paused", "Paused"),
        ("*-rolling-back", "RollingBack"),
        ("*-rollback-stuck", "RollbackStuck"),
        ("*-overdue", "Stalled"),
        ("*-timed-out", "Aborted"),
        ("*-aborted-by-hand", "Aborted"),
    ],
)
def test_a_status_from_before_the_record_gets_its_state(names, state):
    reports = [report_on(stored(path.stem)) for path in FORMAT_1.glob(f"{names}.json")]
    assert {each.state for each in reports} == {state}


@both_kinds
def test_abort_works_on_a_status_from_before_the_record(kind):
    workload = stored(f"{kind}-updating")
    [said] = describe_abort("llm", rollouts_for_spec(workload), "default")
    assert said.endswith(f"returning to {workload.status.completed_revision}.")
    with pytest.raises(Failure, match="no update under way or on probation"):
        describe_abort("llm", rollouts_for_spec(stored(f"{kind}-settled")), "default")


@both_kinds
def test_a_spec_that_the_controller_has_not_seen_ends_probation(kind):
    rollouts = rollouts_for_spec(
        stored(f"{kind}-settled", rollout=PROBATION, observed_generation=0)
    )
    assert describe_abort("llm", rollouts, "default")[0].endswith("returning to v2.")


@pytest.mark.parametrize(
    ("default", "canary_age", "chosen"),
    [
        (PROBATION, -5, "canary"),
        (PROBATION, 5, "default"),
        (replace(PROBATION, phase=Phase.PROGRESSING), -5, "default"),
        (replace(PROBATION, phase=Phase.STABLE, stable="v2"), 5, "canary"),
    ],
)
def test_beside_a_canary_abort_takes_the_latest_change(default, canary_age, chosen):
    canary = Rollout(Phase.PROBATION, "v3", "v2", started_at=to_datetime(NOW - canary_age))
    assert latest_change({"default": default, "canary": canary}) == chosen


def test_abort_says_which_slot_it_takes_and_how_to_get_the_other():
    rollouts = {"default": PROBATION, "canary": Rollout(Phase.PROBATION, "v3", "v2")}
    assert describe_abort("llm", rollouts, "canary") == [
        "llm: aborting the canary v3. Its traffic returns to the default.",
        "The default v2 stays as it is; --default aborts that.",
    ]


def test_abort_is_refused_if_the_way_back_is_gone():
    with pytest.raises(Failure, match="can't return to v1"):
        describe_abort(
            "llm", {"default": replace(PROBATION, holds=(Hold.REVISION_LOST,))}, "default"
        )


@both_kinds
@pytest.mark.parametrize(
    ("rollout", "consumed", "retry", "ignored"),
    [
        (PROBATION, "", "", False),
        (PROBATION, "v2", "", True),
        (aborted(AbortKind.VETOED), "v2", "", False),
        (aborted(AbortKind.TIMED_OUT), "v2", "", True),
        (aborted(AbortKind.TIMED_OUT), "", "not yet seen", True),
    ],
)
def test_an_annotation_that_would_be_ignored_is_noticed(kind, rollout, consumed, retry, ignored):
    field = "overruled_abort" if kind == "set" else "observed_abort"
    notes = {"tidegate.io/retry": retry}
    workload = stored(f"{kind}-settled", notes, rollout=rollout, **{field: consumed})
    assert would_ignore_abort(workload, "v2") == ignored


@both_kinds
def test_retry_needs_something_to_retry(kind):
    def retry(rollout, annotations=None):
        return describe_retry(stored(f"{kind}-settled", annotations, rollout=rollout))

    idle = (Hold.SCALED_TO_ZERO,)
    assert "trying v2 again" in retry(aborted(AbortKind.CRASHED))
    assert "trying v2 again" in retry(PROBATION, {"tidegate.io/abort": "v2"})
    assert "once it has replicas" in retry(replace(aborted(AbortKind.VETOED), holds=idle))
    with pytest.raises(Failure, match="is ready"):
        retry(PROBATION)
    with pytest.raises(Failure, match="has no replicas"):
        retry(Rollout(Phase.PROGRESSING, "v2", "v1", holds=idle))


@pytest.mark.parametrize("kind", AbortKind)
def test_only_a_timeouts_abort_is_said_to_end_on_a_settings_edit(kind):
    plan = ObjectPlan("", "", "", "")
    note_rollouts(plan, [aborted(kind)], [aborted(kind)])
    for advice in (report_on(stored("set-timed-out", rollout=aborted(kind))).next, *plan.notes):
        assert "until you retry" in advice
        assert ("settings" in advice) == (kind is AbortKind.TIMED_OUT)
    assert plan.notes


@both_kinds
def test_a_refused_write_needs_attention(kind):
    error = LastError("ServiceCreateFailed", "exceeded quota")
    report = report_on(stored(f"{kind}-settled", last_errors=(error,)))
    assert (report.state, report.cause.reason) == ("Degraded", "ServiceCreateFailed")
    assert "A write is refused: exceeded quota" in report.warnings


@both_kinds
def test_a_queued_update_points_at_the_one_ahead(kind):
    rollout = replace(rollouts_of(stored(f"{kind}-queued"))["default"], waiting_for="ml/first")
    report = report_on(stored(f"{kind}-queued", rollout=rollout))
    assert report.waiting_for == "ml/first"
    assert report.suggestions[0].command == "tidegate status first -n ml"


@both_kinds
def test_pause_names_who_waits_and_who_would(kind):
    paused = stored(f"{kind}-ahead")
    waiting = Rollout(Phase.PROGRESSING, "v2", "v1", waiting_for=str(paused.metadata.key))
    others = [stored("set-queued", rollout=waiting), stored("service-updating")]
    everyone = [paused, *others, stored("set-settled"), stored("set-paused")]
    namespace = paused.metadata.namespace
    assert describe_waiters(paused, everyone, everywhere=True)[1:] == [
        f"Waiting for it now: pcs/set-queued in {namespace}.",
        "Also updating, and would wait if they need it: "
        f"kfservice/service-updating in {namespace}.",
    ]
    assert "can't list" in describe_waiters(paused, [], everywhere=False)[-1]
    assert not describe_waiters(stored(f"{kind}-without-surge"), others[1:], everywhere=True)


def test_offline_plan_warns_of_a_missing_probe_and_of_a_setting_that_does_nothing():
    def warnings(manifest):
        body = msgspec.json.decode(msgspec.json.encode(manifest))
        [plan] = asyncio.run(Planner(None, None).plan(ManifestObject("test", body)))
        assert plan.exit_code == 0
        return " ".join(plan.warnings)

    manifest = standalone()
    assert "No readinessProbe on container main in clique main" in warnings(manifest)
    [container] = manifest["spec"]["template"]["cliques"][0]["spec"]["podSpec"]["containers"]
    container["readinessProbe"] = {"tcpSocket": {"port": 80}}
    assert not warnings(manifest)
    [clique] = manifest["spec"]["template"]["cliques"]
    for surge, warned in [(0, True), ("0%", True), (1, False), (None, False)]:
        settings = {"keepSurge": True, "maxUnavailable": 1, "maxSurge": surge}
        clique["rollingUpdate"] = {key: x for key, x in settings.items() if x is not None}
        clique["spec"] |= {"replicas": 3, "minAvailable": 1}
        assert ("keepSurge has nothing to keep" in warnings(manifest)) == warned
    assert not warnings(kfservice(custom("model:v1")))  # it gets a probe of its port
    assert "clique worker" in warnings(kfservice(gang("model:v1")))
    workers = {"workerTemplate": {"spec": {"containers": [{"name": "engine", "image": "model"}]}}}
    groups = {
        "apiVersion": "leaderworkerset.x-k8s.io/v1",
        "kind": "LeaderWorkerSet",
        "metadata": {"name": "chat"},
        "spec": {"leaderWorkerTemplate": {"size": 2, **workers}},
    }
    assert warnings(groups).startswith("No readinessProbe on container engine in workerTemplate. A")
    assert "clique" not in warnings(groups)
