"""Writes that the API server refuses. Each holds up only what depends on it, and is reported."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from controller.api.conditions import MAX_MESSAGE, LastError
from controller.api.times import to_datetime, to_seconds
from controller.kube.errors import Conflict, Forbidden, Invalid, KubeError, NotLeader
from controller.kube.objects import Key, ObjectMeta, Resource
from controller.kube.recorder import Recorder

_FIRST_RETRY, _LAST_RETRY = 0.1, 10.0


class RefusedWrites:
    """Those of one pass."""

    def __init__(self) -> None:
        self._answers: dict[tuple[str, str], str] = {}  # by code and subject

    def note(self, code: str, answer: str, subject: str = "") -> None:
        self._answers.setdefault((code, subject), answer)

    def any_of(self, prefix: str) -> bool:
        return any(code.startswith(prefix) for code, _ in self._answers)

    @contextmanager
    def noting(self, code: str, subject: str = "") -> Iterator[None]:
        """A conflict is no refusal: the pass was made on stale data, and has to start again."""
        try:
            yield
        except (Conflict, NotLeader):
            raise
        except KubeError as error:
            self.note(code, str(error), subject)

    def as_errors(self, before: Sequence[LastError], now: float) -> tuple[LastError, ...]:
        first_seen = {(each.code, each.subject): each.observed_at for each in before}
        return tuple(
            LastError(
                code,
                answer[:MAX_MESSAGE],
                subject,
                first_seen.get((code, subject), to_datetime(int(now))),
            )
            for (code, subject), answer in sorted(self._answers.items())
        )


@contextmanager
def announcing_refusal(
    recorder: Recorder, resource: Resource[Any], owner: ObjectMeta
) -> Iterator[None]:
    """For a write of status, whose refusal only an Event can show."""
    try:
        yield
    except (Forbidden, Invalid) as error:
        recorder.warning(resource, owner, "StatusUpdateFailed", str(error))
        raise


def retry_delays(
    before: Sequence[LastError], errors: Sequence[LastError], now: float
) -> list[float]:
    """A change calls for a pass at once, because the plan was made without knowing of it."""
    kinds = [[(each.code, each.subject) for each in some] for some in (before, errors)]
    delays = [0.0] if kinds[0] != kinds[1] else []
    if errors:
        refused_for = now - min(to_seconds(each.observed_at) for each in errors)
        delays.append(min(max(_FIRST_RETRY, refused_for / 2), _LAST_RETRY))
    return delays


class ChildRefusals:
    """Refused writes of the reconcilers that only report, for their set's status to show."""

    def __init__(self) -> None:
        self.on_change: Callable[[Key], None] = lambda owner: None
        self._answers: dict[tuple[str, Key], tuple[Key, str]] = {}

    def note(self, resource: Resource[Any], child: Key, owner: Key, answer: str) -> None:
        if self._answers.get((resource.kind, child)) != (owner, answer):
            self._answers[resource.kind, child] = owner, answer
            self.on_change(owner)

    def clear(self, resource: Resource[Any], child: Key) -> None:
        if noted := self._answers.pop((resource.kind, child), None):
            self.on_change(noted[0])

    def copy_to(self, refused: RefusedWrites, owner: Key) -> None:
        for (kind, _), (its_owner, answer) in self._answers.items():
            if its_owner == owner:
                refused.note(f"{kind}UpdateFailed", answer)
