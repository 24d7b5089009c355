"""What one request adds to one comparison."""

from functools import partial
from time import monotonic

from msgspec.structs import replace

from controller.api.kfservice.routing import Sample
from controller.api.kfservice.trial import Counts
from controller.router.alarms import Alarm
from controller.router.answers import Answer
from controller.router.meter import Measure
from controller.router.table import Service
from controller.router.tally import CLIENT_LEFT, Tally


class Observation:
    __slots__ = ("_alarm", "_began", "_label", "_limit", "_new", "tally")

    def __init__(self, tally: Tally, label: Sample, new: bool) -> None:
        self.tally, self._label, self._new = tally, label, new
        self._began: float | None = None
        self._limit: float | None = None
        self._alarm: Alarm | None = None

    def time(self, service: Service) -> None:
        self._start(service.latency_limit(self.tally, self._new, "Reply"))

    def stop_timing(self) -> None:
        if self._alarm:
            self._alarm.cancel(self._passed_limit)
        self._began = self._alarm = None

    def finish(self, code: int) -> None:
        if code != CLIENT_LEFT:
            self.tally.outbox.add(self._label, self._counts(code, monotonic()), new=self._new)
        self.stop_timing()

    def _start(self, limit: float | None) -> None:
        """A slow request counts when it passes the limit, since it may never end."""
        self._began, self._limit = monotonic(), limit
        if limit is not None:
            self._alarm = self.tally.alarms.set(self._began + limit, self._passed_limit)

    def _counts(self, code: int, answered_at: float | None) -> Counts:
        if self._began is None or answered_at is None or not 200 <= code < 400:
            return Counts(1, failed=int(code >= 500), rejected=int(400 <= code < 500))
        seconds, undecided = answered_at - self._began, self._alarm is not None
        slow = undecided and seconds > (self._limit or 0.0)
        return Counts(1, timed=int(undecided), slow=int(slow), measured=1, seconds=seconds)

    def _passed_limit(self) -> None:
        self._alarm = None
        self.tally.outbox.add(self._label, Counts(timed=1, slow=1), new=self._new)


def pace_measure(*, stream: bool, comparable: bool) -> Measure | None:
    """With no stream, the time for each token includes a part of the prompt's."""
    return "BetweenTokens" if stream else "ReplyPerToken" if comparable else None


class AnswerObservation(Observation):
    """An answer's total time follows its length, so its first token and its pace are timed."""

    __slots__ = ("_answer", "_comparable", "_pace_limit", "_stream")

    def __init__(
        self,
        tally: Tally,
        label: Sample,
        answer: Answer,
        *,
        new: bool,
        stream: bool,
        comparable: bool,
    ) -> None:
        super().__init__(tally, label, new)
        self._answer, self._stream, self._comparable = answer, stream, comparable
        self._pace_limit: float | None = None

    def time(self, service: Service) -> None:
        limit_of = partial(service.latency_limit, self.tally, self._new)
        self._start(limit_of("FirstToken") if self._stream and self._comparable else None)
        if measure := pace_measure(stream=self._stream, comparable=self._comparable):
            self._pace_limit = limit_of(measure)

    def _counts(self, code: int, answered_at: float | None) -> Counts:
        answer = self._answer
        counts = super()._counts(code, (self._comparable and answer.first_at) or None)
        if code >= 400:
            return replace(counts, broken=int(answer.streamed))
        if answer.whole:
            counts += Counts(answers=1, empty=int(not answer.pieces), tokens=answer.tokens)
        if self._began is None or self._pace_limit is None:
            return counts
        if (pace := answer.pace(self._began, monotonic())) is None:
            return counts
        return counts + Counts(paced=1, lagged=int(pace > self._pace_limit), pace_seconds=pace)

    def _passed_limit(self) -> None:
        if not (self._answer.first_at or self._answer.whole):
            super()._passed_limit()
