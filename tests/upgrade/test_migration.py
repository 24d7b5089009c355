"""A status that format 1 stored opens as the right rollout record, with its clocks and aborts."""

from pathlib import Path

import msgspec
import pytest

from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.revision import with_defaults
from controller.api.kfservice.service import KFSERVICE
from controller.api.rollout import AbortKind, Hold, Phase, Rollout
from controller.planning.kinds import kfservice, podcliqueset

RECORDED = Path(__file__).parent / "format1"
VETOED, TIMED_OUT = AbortKind.VETOED, AbortKind.TIMED_OUT
# A stuck rollback opens as RollingBack. The first pass finds its stored deadline passed.
EXPECTED = {
    "aborted-by-hand": (Phase.ABORTED, VETOED),
    "canary-aborted": (Phase.STABLE, None),
    "canary-serving": (Phase.STABLE, None),
    "creating": (Phase.CREATING, None),
    "rollback-stuck": (Phase.ROLLING_BACK, TIMED_OUT),
    "rolling-back": (Phase.ROLLING_BACK, VETOED),
    "settled": (Phase.STABLE, None),
    "timed-out": (Phase.ABORTED, TIMED_OUT),
    **dict.fromkeys(
        "ahead group-half-way half-way hand-over overdue paused promoting queued retried "  # noqa: SIM905
        "updating without-surge".split(),
        (Phase.PROGRESSING, None),
    ),
}


def opened(path):
    """The object, its main rollout, and the clocks that it stored."""
    if path.stem.startswith("set-"):
        status = (found := POD_CLIQUE_SET.decode(path.read_bytes())).status
        timed = status.update.timed if status.update else ()
        return found, podcliqueset.stored_rollout(status), timed
    status = (found := KFSERVICE.decode(path.read_bytes())).status
    move = status.move("default")
    return found, kfservice.stored_rollouts(status)["default"], move.timed if move else ()


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*.json")), ids=lambda path: path.stem)
def test_each_recorded_status_opens_in_its_phase(path):
    found, rollout, timed = opened(path)
    state, status = path.stem.partition("-")[2], found.status

    assert status.rollout is None
    assert (rollout.phase, rollout.abort and rollout.abort.kind) == EXPECTED[state]
    assert rollout.completed == status.completed_revision
    assert rollout.completed_before == status.previous_revision
    assert [(each.index, each.clocks) for each in rollout.timed] == [
        (each.index, each.clocks) for each in timed
    ]
    assert bool(rollout.without_surge) == (state == "without-surge")
    assert (Hold.USER_PAUSE in rollout.holds) == (state == "paused")
    assert msgspec.json.decode(msgspec.json.encode(rollout), type=Rollout) == rollout


def test_a_timeouts_abort_does_not_take_the_upgrade_for_an_edit_of_the_settings():
    owner, rollout, _ = opened(RECORDED / "set-timed-out.json")
    spec = with_defaults(owner.spec, owner.status.accepted)
    assert rollout.abort.settings == podcliqueset.settings_hash(spec)


def test_a_canary_has_a_record_of_its_own():
    status = KFSERVICE.decode((RECORDED / "service-canary-aborted.json").read_bytes()).status
    canary = kfservice.stored_rollouts(status)["canary"]
    assert (canary.phase, canary.target) == (Phase.ABORTED, status.aborted_revision)
