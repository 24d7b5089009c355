"""Cuts what a container or a kubelet said down to one line that fits in a status."""

import re

MAX_LENGTH = 400
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_GAP = "..."


def excerpt(text: str) -> str:
    """The last lines that fit, as a log ends with the cause. One long line keeps both its ends."""
    lines = [line for each in _TERMINAL_CODE.sub("", text).splitlines() if (line := _plain(each))]
    kept = lines.pop() if lines else ""
    if len(kept) > MAX_LENGTH:
        half = (MAX_LENGTH - len(_GAP)) // 2
        return kept[:half] + _GAP + kept[-half:]
    while lines and len(longer := f"{lines[-1]} | {kept}") <= MAX_LENGTH:
        kept = longer
        lines.pop()
    return f"{_GAP} {kept}" if lines else kept


def _plain(line: str) -> str:
    if not line.isprintable():
        line = "".join(letter if letter.isprintable() else " " for letter in line)
    return " ".join(line.split())
