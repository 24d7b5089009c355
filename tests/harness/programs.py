"""The controller and routers of a test, which answer for what they log."""

import json
import re

from controller.local import children, programs
from tests.harness.forked import ForkedChild

_TRACEBACK = "Traceback (most recent call last)"


def readable(line):
    """A JSON log line as text, with any traceback on lines of its own."""
    try:
        entry = dict(json.loads(line))
    except (ValueError, TypeError):
        return line
    head = [str(entry.pop(key, "")) for key in ("timestamp", "level", "event")]
    traceback = entry.pop("exception", "")
    text = " ".join([head[0][11:23], *head[1:], *(f"{key}={entry[key]}" for key in entry)])
    return f"{text}\n{traceback}".rstrip()


class Audited:
    _tolerated = ()

    def tolerate(self, pattern):
        self._tolerated = (*self._tolerated, pattern)

    def recent_log(self, lines=80):
        if not self.log_file.exists():  # the session's last teardown has removed it
            return ""
        return "\n".join(map(readable, self.log().splitlines()[-lines:]))

    def problems(self):
        # An entry is a JSON line, or a run of plain lines such as Python's own last words.
        entries = re.findall(r"^\{.*|(?:^[^{\n].*\n*)+", self.log(), re.MULTILINE)
        tracebacks = [
            text
            for text in map(readable, entries)
            if _TRACEBACK in text and not any(re.search(each, text) for each in self._tolerated)
        ]
        found = []
        if tracebacks:
            found.append(
                f"the {self.command} logged {len(tracebacks)} traceback(s), first:\n{tracebacks[0]}"
            )
        if self.died:
            found.append(f"the {self.command} exited by itself:\n{self.recent_log(10)}")
        return found


class Forked:
    """The first start is a fork. A restart is a new interpreter, so that its hash seed differs."""

    async def _spawn(self, *, wait):
        if self._child or programs.TIDEGATE != children.TIDEGATE:  # a test chose another command
            await super()._spawn(wait=wait)
            return
        environment = programs.local_environment() | {"TMPDIR": str(self._plane.folder)}
        self._child = ForkedChild(self._arguments, self.log_file, env=environment)
        self._end_expected = False
        if wait:
            await self.await_ready()


class Controller(Audited, Forked, programs.Controller):
    pass


class Router(Audited, Forked, programs.Router):
    pass
