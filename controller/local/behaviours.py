"""How a simulated container behaves, read from words in its image's tag or in its environment."""

import re
from dataclasses import dataclass

from controller.kube.objects import Json

VARIABLE = "TIDEGATE_SIMULATE"


@dataclass(frozen=True)
class Behaviour:
    ready_after: float = 0.0  # infinite for one that never gets ready
    stop_after: float = 0.0
    crashes: float = 0  # how many of its runs fail; infinite for all
    crash_after: float = 0.0  # how long a failing run lasts
    pull_error: bool = False
    config_error: bool = False
    oom: bool = False  # how a failing run ends
    fatal: bool = False
    evicted: bool = False  # these two befall the whole pod
    rejected: bool = False
    graceful: bool = False  # it exits with 0 when it is evicted
    status: int = 200  # of its replies; probes are not affected
    reply_after: float = 0.0
    prediction: int | None = None


def behaviour_of(container: Json) -> Behaviour:
    tag = container["image"].partition("@")[0].rpartition("/")[2].partition(":")[2]
    chosen = [
        each.get("value", "") for each in container.get("env", ()) if each["name"] == VARIABLE
    ]
    text = " ".join([tag, *chosen])

    def find(word: str) -> re.Match[str] | None:
        return re.search(rf"(?<![a-z0-9]){word}(?![a-z0-9])", text)

    def seconds(word: str) -> float:
        found = find(rf"{word}-(\d+(?:\.\d+)?)(ms|s)")
        return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else 0.0

    status, prediction = find(r"answers-([2-5]\d\d)"), find(r"predicts-(\d{1,9})")
    return Behaviour(
        status=int(status[1]) if status else 200,
        reply_after=seconds("replies-after"),
        prediction=int(prediction[1]) if prediction else None,
        ready_after=float("inf") if find("never-ready") else seconds("ready-after"),
        stop_after=seconds("stop-after"),
        crashes=1 if find("crash-once") else float("inf") if find("(crash|oom|fatal)") else 0,
        crash_after=seconds("crash-after"),
        pull_error=bool(find("pull-error")),
        config_error=bool(find("config-error")),
        oom=bool(find("oom")),
        fatal=bool(find("fatal")),
        evicted=bool(find("evicted")),
        graceful=bool(find("graceful")),
        rejected=bool(find("rejected")),
    )
