"""A request's place in its service, and what is counted of it."""

from collections.abc import Mapping
from time import monotonic

from controller.api.kfservice.routing import Sample
from controller.router.answers import Answer
from controller.router.carrier import Carrier
from controller.router.observations import AnswerObservation, Observation, pace_measure
from controller.router.picking import Turn
from controller.router.prompts import Prompt
from controller.router.table import Endpoint, Service
from controller.router.tally import Tally


class Ticket:
    """It is always counted against exactly one revision."""

    __slots__ = (
        *("caller", "canary", "carrier", "deadline", "grpc", "held"),
        *("observations", "revision", "sent_at", "service", "target", "turn"),
    )

    def __init__(
        self, carrier: Carrier, service: Service, canary: bool, hint: str, caller: str, now: float
    ) -> None:
        self.carrier = carrier
        self.grpc = carrier.grpc
        self.service = service
        self.canary = canary
        self.held = False
        self.deadline: float | None = None
        self.caller = caller
        self.turn: Turn | None = None  # what chooses its pod, under Prefix
        self.sent_at = 0.0  # set if it went to a warm pod at the first try
        self.observations: list[Observation] = []
        self.target, self.revision = service.choose(canary, hint, caller, grpc=self.grpc)
        self.revision.meter.change(1, now)
        service.in_flight += 1

    @property
    def servable(self) -> bool:
        return bool(self.target and self.revision.usable_for(grpc=self.grpc))

    def choose_again(self) -> bool:
        """Follows the present routing, and says whether that changed the revision."""
        self.target, revision = self.service.choose(
            self.canary, self.target, self.caller, grpc=self.grpc
        )
        if revision is self.revision:
            return False
        self.stop_timing()
        self.observations = []  # chance did not choose this one
        now = monotonic()
        for meter, step in ((self.revision.meter, -1), (revision.meter, 1)):
            meter.change(step, now)
            meter.held += step * self.held
        self.revision = revision
        return True

    def choose_pod(self, busy: Mapping[str, int]) -> Endpoint:
        return self.revision.choose_pod(busy, self.turn, grpc=self.grpc)

    def observe(self, tally: Tally, label: Sample | None) -> None:
        if label:
            new = self.target == tally.comparison.new
            seen = self.observation(tally, label, self.carrier.answer, new=new)
            self.observations.append(seen)

    def observation(
        self, tally: Tally, label: Sample, answer: Answer | None, *, new: bool
    ) -> Observation:
        return Observation(tally, label, new)

    def start_timing(self, endpoint: Endpoint, now: float) -> None:
        self.sent_at = now
        for observation in self.observations:
            if endpoint.served > observation.tally.comparison.warmup_requests:
                observation.time(self.service)

    def stop_timing(self) -> None:
        self.sent_at = 0.0
        for observation in self.observations:
            observation.stop_timing()

    def shun(self, endpoint: Endpoint, seconds: float) -> None:
        self.service.shun(self.revision, endpoint, seconds, grpc=self.grpc)

    def set_held(self, held: bool) -> None:
        step = held - self.held
        self.held = held
        self.service.held += step
        self.revision.meter.held += step

    def finish(self, code: int, started: float) -> None:
        now, meter = monotonic(), self.revision.meter
        meter.change(-1, now)
        meter.codes[code] += 1
        meter.latency.observe(now - started)
        self.service.in_flight -= 1
        if self.sent_at and 200 <= code < 400:
            self._remember_times(now)
        for observation in self.observations:
            observation.finish(code)
        if self.service.held:
            self.service.wake_next()

    def _remember_times(self, now: float) -> None:
        self.revision.meter.recent["Reply"].append(now - self.sent_at)


class TokenTicket(Ticket):
    """For a request whose answer is generated token by token."""

    __slots__ = ("_answer", "_comparable", "_leads", "_stream")

    def __init__(
        self,
        prompt: Prompt,
        carrier: Carrier,
        service: Service,
        canary: bool,
        hint: str,
        caller: str,
        now: float,
    ) -> None:
        conversation = prompt.conversation if service.routing.affinity == "Prefix" else b""
        # A conversation waits for each answer. So if it has a request open, this is another caller
        # who begins alike, and a crowd of those must be split by weight.
        self._leads = bool(conversation) and conversation not in service.conversations
        if self._leads:
            service.conversations.add(conversation)
            caller = caller or conversation.hex()
        super().__init__(carrier, service, canary, hint, caller, now)
        self._stream = prompt.stream
        # A later turn finds its prefix cached on the old revision, and not on one that is new.
        self._comparable = not (self._leads and prompt.continued)
        self.turn = Turn(conversation, not self._comparable) if conversation else None
        self._answer = carrier.answer = Answer(now)

    def choose_pod(self, busy: Mapping[str, int]) -> Endpoint:
        self._answer.meter = self.revision.meter.of_tokens
        return super().choose_pod(busy)

    def observation(
        self, tally: Tally, label: Sample, answer: Answer | None, *, new: bool
    ) -> Observation:
        assert answer is not None
        return AnswerObservation(
            tally, label, answer, new=new, stream=self._stream, comparable=self._comparable
        )

    def finish(self, code: int, started: float) -> None:
        answer, meter = self._answer, self.revision.meter
        if self._leads and self.turn:
            self.service.conversations.remove(self.turn.conversation)
        if answer.errored and code == 200:
            code = 502
            meter.errors["BrokenResponse"] += 1
        tokens = meter.of_tokens.tokens
        tokens["prompt"] += answer.prompt_tokens
        tokens["cached"] += answer.cached_tokens
        tokens["completion"] += answer.tokens
        if answer.streamed:
            outcome = "Broken" if code >= 500 else "Whole" if answer.whole else "Abandoned"
            meter.of_tokens.streams[outcome] += 1
        super().finish(code, started)

    def _remember_times(self, now: float) -> None:
        answer, recent = self._answer, self.revision.meter.recent
        if answer.first_at and self._comparable:
            recent["FirstToken"].append(answer.first_at - self.sent_at)
        measure = pace_measure(stream=self._stream, comparable=self._comparable)
        if measure and (pace := answer.pace(self.sent_at, now)) is not None:
            recent[measure].append(pace)
