"""What becomes of a batch given the queue's verdict: hold it, lift its gates, or give it up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from controller.api import labels
from controller.api.grove.podcliqueset import Backoff
from controller.api.times import to_datetime
from controller.planning.diagnosis import (
    BASE_GANG_NOT_PLACED,
    GANG_INCOMPLETE,
    UNSCHEDULABLE,
    Cause,
    Queued,
    why_unplaced,
)
from controller.planning.placement.claims import UNJUDGED, Owner, Pin, Verdict
from controller.planning.placement.fit import size
from controller.planning.workload.batches import Batch
from controller.planning.workload.layout import PodSlot
from controller.planning.workload.needs import placement_deadline, released_at


class Waiting(NamedTuple):
    """Why a slot has no node."""

    cause: Cause | None = None
    queued: Queued = Queued.NO
    ahead: Owner | None = None


NOT_WAITING = Waiting()
_MOST_TRIED_NODES = 64


@dataclass(slots=True)
class Outcome:
    waiting: Waiting = NOT_WAITING
    # The slots to ungate, each with a node to prefer.
    open_slots: dict[PodSlot, str] = field(default_factory=dict)
    pins: dict[PodSlot, Pin] = field(default_factory=dict)
    give_up: Backoff | None = None
    give_up_at: float | None = None


def decide(
    batch: Batch,
    verdict: Verdict,
    *,
    refusals: Mapping[str, str],
    backoff: Backoff | None,
    timeout: float | None,
    now: float,
) -> Outcome:
    """`refusals` is by clique template. `timeout` is None where another scheduler is in charge."""
    missing = [slot for slot in batch.slots if slot.pod is None]
    refusal = next(filter(None, (refusals.get(slot.member.template.name) for slot in missing)), "")
    cause = _cause(batch, verdict, refusal)
    in_queue = verdict is UNJUDGED or not refusal
    outcome = Outcome(Waiting(cause, verdict.queued, verdict.ahead) if in_queue else Waiting(cause))
    if backoff and (cause is None or cause.expected):
        outcome.waiting = outcome.waiting._replace(cause=Cause(backoff.reason, backoff.message))
    # Pods beyond the minimum that can't be created don't hold up the rest.
    complete = all(slot.pod for slot in batch.minimum) and (not missing or bool(refusal))
    if verdict.admitted and (complete or len(batch.minimum) == 1):
        outcome.open_slots = _next_to_open(
            batch, verdict, steer=bool(backoff or verdict.pins), by_size=timeout is not None
        )
        unplaced = (slot for slot in batch.minimum if not slot.bound)
        pins = zip(unplaced, verdict.pins, strict=False)
        outcome.pins = {slot: pin for slot, pin in pins if slot in outcome.open_slots}
    if timeout is not None and (_is_pinned(batch) or not batch.single) and not outcome.open_slots:
        outcome.give_up_at = _give_up_at(batch, bool(refusal) and not complete, timeout, now)
        if outcome.give_up_at is not None and now >= outcome.give_up_at:
            outcome.give_up = _back_off(batch, verdict, cause, backoff, timeout, now)
    return outcome


def backing_off(backoff: Backoff) -> Outcome:
    return Outcome(Waiting(Cause(backoff.reason, backoff.message)))


def waiting_on_base(base: Batch, waiting: Waiting) -> Waiting:
    short = next(slot.member.clique for slot in base.minimum if not slot.bound)
    why = waiting.cause.message if waiting.cause else f"PodGroup {short} is not placed yet"
    message = f"waits for base gang {base.name}: {why}"
    if "PodGroup" not in why:
        message += f"; PodGroup {short} is short"
    expected = waiting.cause is None or waiting.cause.expected
    return waiting._replace(cause=Cause(BASE_GANG_NOT_PLACED, message, expected))


def _cause(batch: Batch, verdict: Verdict, refusal: str) -> Cause | None:
    if refusal:
        return Cause(UNSCHEDULABLE, refusal)
    unplaced = [slot for slot in batch.minimum if not slot.bound]
    shown = why_unplaced(slot.pod for slot in unplaced if slot.pod)
    if shown is None or verdict.queued in (Queued.EXCUSED, Queued.BLOCKED):
        return verdict.cause
    if len(unplaced) < len(batch.minimum):
        short = next(slot for slot in unplaced if slot.pod and why_unplaced([slot.pod]))
        return Cause(GANG_INCOMPLETE, f"PodGroup {short.member.clique} is short: {shown.message}")
    if verdict.cause:
        return Cause(verdict.cause.reason, f"{verdict.cause.message}; {shown.message}")
    return shown


def _next_to_open(
    batch: Batch, verdict: Verdict, *, steer: bool, by_size: bool
) -> dict[PodSlot, str]:
    """Largest first, since the scheduler spreads small pods over the nodes that large ones need.

    With `steer`, each pod also prefers the node that the fit chose for it.
    """
    unplaced = [slot for slot in batch.minimum if not slot.bound]
    nodes = dict(zip(unplaced, verdict.nodes if steer else (), strict=False))
    held = [slot for slot in (unplaced if by_size else batch.slots) if not slot.released]
    if later := {slot for slot, pin in zip(unplaced, verdict.pins, strict=False) if pin.wave}:
        held = [slot for slot in held if slot not in later]
    elif by_size and len(unplaced) > 1:
        # Don't wait for a pod that the scheduler turned down: it may have affinity to a later one.
        sizes = {
            slot: size(slot.pod.demand)
            for slot in unplaced
            if slot.pod and not slot.pod.scheduler_message
        }
        largest = max(sizes.values(), default=None)
        held = [slot for slot in held if sizes.get(slot) == largest]
    return {slot: nodes.get(slot, "") for slot in held}


def _is_pinned(batch: Batch) -> bool:
    """If the room that it was pinned to is gone, only a new pod can go elsewhere."""
    return any(x.pod and labels.PINNED in x.pod.metadata.annotations for x in batch.minimum)


def _give_up_at(batch: Batch, partly_created: bool, timeout: float, now: float) -> float | None:
    pods = [slot.pod for slot in batch.slots if slot.pod]
    bound = [pod.scheduled_at or pod.created_at for pod in pods if pod.node]
    if batch.released and (len(batch.minimum) > 1 or _is_pinned(batch)):
        if not any(pod.other_gates for pod in pods):
            notes = filter(None, (pod.metadata.annotations.get(labels.OTHER_GATE) for pod in pods))
            cleared = (int(note) if note.isdecimal() else now for note in notes)
            began = max([released_at(batch.minimum), *cleared])
            return placement_deadline(batch.minimum, began, timeout)
        # Another controller's gate holds the gang, and deleting it would lose its turn there. So
        # it is timed only once one of its pods takes up a node.
        return min(bound) + 1 + timeout if bound else None
    if partly_created and pods:
        return min(pod.created_at for pod in pods) + 1 + timeout
    return None


def _back_off(
    batch: Batch,
    verdict: Verdict,
    cause: Cause | None,
    before: Backoff | None,
    timeout: float,
    now: float,
) -> Backoff:
    tries = before.tries + 1 if before else 1
    delay = timeout / 6 * 2 ** min(tries - 1, 5)
    cause = cause or Cause(UNSCHEDULABLE, "the scheduler did not place it in time")
    used = [*(slot.pod.node for slot in batch.slots if slot.pod), *verdict.nodes] * batch.released
    nodes = list(dict.fromkeys(filter(None, [*used, *(before.nodes if before else ())])))
    until = to_datetime(now + delay)
    return Backoff(batch.name, tries, until, *cause[:2], tuple(nodes[:_MOST_TRIED_NODES]))
