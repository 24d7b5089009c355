"""Go-style durations, and the bridge between API timestamps and the planners' epoch seconds."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_TERM = r"([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)"
DURATION_PATTERN = f"^({_TERM}){{1,6}}$"


@lru_cache(maxsize=256)
def parse_duration(text: str) -> float:
    """Seconds in a duration such as `90s` or `1h30m`. Raises ValueError if it is not one."""
    if not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError(f"{text!r} is not a duration such as 90s, 10m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_TERM, text))


def format_duration(seconds: float) -> str:
    """The duration to the nearest second, without its zero terms."""
    minutes, rest = divmod(max(0, round(seconds)), 60)
    terms = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in terms if count) or "0s"


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def to_seconds(moment: datetime | None) -> float:
    """Epoch seconds, or 0 for a timestamp that is not set."""
    return moment.timestamp() if moment else 0.0
