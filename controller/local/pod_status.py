"""A pod's status, in the shape that a kubelet gives it."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from controller.kube.objects import Json

HOST_ADDRESS = "127.0.0.1"
_MESSAGE_BYTES = 4096
_LOG_TAIL_BYTES = 2048
_LOG_TAIL_LINES = 80


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_sidecar(spec: Json) -> bool:
    return spec.get("restartPolicy") == "Always"


class Exit(NamedTuple):
    code: int
    message: str = ""  # what it wrote to its termination log
    log: str = ""
    reason: str = ""


def termination_message(container: Json, exit: Exit) -> str:
    falls_back = container["terminationMessagePolicy"] == "FallbackToLogsOnError"
    if exit.message or not (falls_back and exit.code):
        tail = exit.message.encode()[-_MESSAGE_BYTES:]
    else:
        lines = exit.log.encode().splitlines(keepends=True)
        tail = b"".join(lines[-_LOG_TAIL_LINES:])[-_LOG_TAIL_BYTES:]
    return tail.decode(errors="replace")


class ContainerStatus:
    def __init__(self, spec: Json, waiting_reason: str) -> None:
        self.spec = spec
        self.name: str = spec["name"]
        self.state: Json = {"waiting": {"reason": waiting_reason}}
        self.last_state: Json = {}
        self.runs = 0
        self.started = False
        self.ready = False
        self.final_code: int | None = None  # set once it will not run again
        self._id = ""

    def wait(self, reason: str, message: str = "") -> None:
        self._enter({"waiting": {"reason": reason, **({"message": message} if message else {})}})

    def begin(self) -> None:
        self.runs += 1
        self._id = f"simulated://{secrets.token_hex(32)}"
        self._enter({"running": {"startedAt": timestamp()}})

    def end(self, exit: Exit) -> None:
        message = termination_message(self.spec, exit)
        terminated = {
            "exitCode": exit.code,
            "reason": exit.reason or ("Error" if exit.code else "Completed"),
            "startedAt": self.state["running"]["startedAt"],
            "finishedAt": timestamp(),
            "containerID": self._id,
            **({"message": message} if message else {}),
        }
        self._enter({"terminated": terminated})

    def _enter(self, state: Json) -> None:
        if "terminated" in self.state:
            self.last_state = self.state
        self.state = state
        self.started = self.ready = False

    def render(self) -> Json:
        image = self.spec["image"]
        status = {
            "name": self.name,
            "image": image,
            "imageID": "",
            "state": self.state,
            "lastState": self.last_state,
            "ready": self.ready,
            "started": self.started,
            "restartCount": max(0, self.runs - 1),
        }
        if self.runs:
            status["containerID"] = self._id
            status["imageID"] = f"sha256:{hashlib.sha256(image.encode()).hexdigest()}"
        return status


class PodStatus:
    """Remembers when each condition last flipped."""

    def __init__(
        self, address: str, inits: Sequence[ContainerStatus], mains: Sequence[ContainerStatus]
    ) -> None:
        self.has_sandbox = False
        self.eviction = ""  # the kubelet's message, once it has evicted the pod
        self.succeeded = False
        self._address = address
        self._inits = inits
        self._mains = mains
        self._start_time = timestamp()
        self._flips: dict[str, tuple[bool, str]] = {}

    def render(self, pod: Json) -> Json:
        """A strategic merge patch, which leaves the scheduler's condition alone."""
        status = {
            "phase": self._phase(),
            "conditions": self._conditions(pod),
            "hostIP": HOST_ADDRESS,
            "hostIPs": [{"ip": HOST_ADDRESS}],
            "startTime": self._start_time,
            "containerStatuses": [each.render() for each in self._mains],
        }
        if self.has_sandbox:
            status["podIP"] = self._address
            status["podIPs"] = [{"$patch": "replace"}, {"ip": self._address}]
        if self.eviction:
            status |= {"reason": "Evicted", "message": self.eviction}
        if self._inits:
            status["initContainerStatuses"] = [each.render() for each in self._inits]
        return status

    def _phase(self) -> str:
        if self.succeeded:
            return "Succeeded"
        if self.eviction or any(each.final_code for each in self._inits):
            return "Failed"
        if all(each.final_code is not None for each in self._mains):
            return "Failed" if any(each.final_code for each in self._mains) else "Succeeded"
        return "Running" if all(each.runs for each in self._mains) else "Pending"

    def _conditions(self, pod: Json) -> list[Json]:
        incomplete = [
            each.name
            for each in self._inits
            if not (each.runs if is_sidecar(each.spec) else each.final_code == 0)
        ]
        sidecars = [each for each in self._inits if is_sidecar(each.spec)]
        unready = [each.name for each in (*sidecars, *self._mains) if not each.ready]
        initialized = _cause("ContainersNotInitialized", "incomplete", incomplete)
        containers = _cause("ContainersNotReady", "unready", unready)
        if finished := {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(self._phase()):
            containers = (finished, "")
        sandbox = None if self.has_sandbox and not finished else ("", "")
        return [
            self._condition("PodReadyToStartContainers", sandbox),
            self._condition("Initialized", initialized),
            self._condition("Ready", containers or _closed_readiness_gate(pod)),
            self._condition("ContainersReady", containers),
            *([] if _condition_status(pod, "PodScheduled") else [self._scheduled()]),
        ]

    def _scheduled(self) -> Json:
        """The scheduler writes this one, except for a pod that was created with a node."""
        return self._condition("PodScheduled", None)

    def _condition(self, kind: str, cause: tuple[str, str] | None) -> Json:
        holds = cause is None
        if kind not in self._flips or self._flips[kind][0] != holds:
            self._flips[kind] = (holds, timestamp())
        reason, message = cause or ("", "")
        return {
            "type": kind,
            "status": str(holds),
            "lastTransitionTime": self._flips[kind][1],
            "reason": reason or None,
            "message": message or None,
        }


def _cause(reason: str, adjective: str, names: list[str]) -> tuple[str, str] | None:
    return (reason, f"containers with {adjective} status: [{' '.join(names)}]") if names else None


def _condition_status(pod: Json, kind: str) -> str:
    conditions = pod["status"].get("conditions", ())
    return next((each["status"] for each in conditions if each["type"] == kind), "")


def _closed_readiness_gate(pod: Json) -> tuple[str, str] | None:
    for gate in pod["spec"].get("readinessGates", ()):
        kind = gate["conditionType"]
        if _condition_status(pod, kind) != "True":
            return (
                "ReadinessGatesNotReady",
                f'the status of pod readiness gate "{kind}" is not "True"',
            )
    return None
