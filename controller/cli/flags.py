"""Parsing shared by the commands' flags."""

from controller.api.times import parse_duration
from controller.failure import Failure


def seconds(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise Failure(f"{flag}: {error}") from None
