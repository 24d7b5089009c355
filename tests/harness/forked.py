"""Starts `tidegate` commands by forking a process that has already imported them.

Importing takes a new interpreter about two seconds of CPU, which is more than most tests need for
everything else. A fork is still a process of its own, with its own pid, signals and exit code.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

from controller.cli.main import COMMANDS, main
from controller.local import children

_NOT_PRELOADED = ("serve", "download", "local", "demo")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        # A command imports these only as it runs. One that can't be found is skipped.
        "kubernetes_asyncio.config",
        "pydantic.main",
        "pydantic.type_adapter",
        "typer._adapters",
        "uvloop",
        "controller.cli.main",
        "controller.local.children",
        *(
            f"controller.cli.{target.partition(':')[0]}"
            for command, target in COMMANDS.items()
            if command not in _NOT_PRELOADED
        ),
    ]
)
# Starting a process polls all the others, and an exit code can be read only once.
_polling = threading.Lock()


def _become_tidegate(arguments, env, group, stdin, stdout, stderr):
    os.setpgid(0, group)
    append = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    for number, path, mode in ((0, stdin, os.O_RDONLY), (1, stdout, append), (2, stderr, append)):
        os.dup2(opened := os.open(path, mode, 0o600), number)
        os.close(opened)
    sys.stdin = os.fdopen(0, closefd=False)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None  # so that $TMPDIR is read again
    sys.argv = ["tidegate", *arguments]
    main()


class _Fork:
    """As much of `subprocess.Popen` as `Child` uses."""

    def __init__(self, arguments, env, stdin, stdout, stderr):
        group = children._guardian().pid
        self._process = _context.Process(
            target=_become_tidegate,
            args=([*map(str, arguments)], dict(env), group, stdin, stdout, stderr),
            daemon=True,
        )
        with _polling:
            self._process.start()
        self.pid = self._process.pid

    def wait(self, timeout=None):
        """The exit code, or None if it still runs after `timeout`."""
        wait([self._process.sentinel], timeout)
        with _polling:
            return self._process.exitcode

    def send_signal(self, number):
        if self.wait(timeout=0) is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


class ForkedChild(children.Child):
    """`tidegate` with these arguments."""

    def __init__(self, arguments, log, *, env):
        self.log = log
        log.touch()
        self._log_start = log.stat().st_size
        self._process = _Fork(arguments, env, os.devnull, log, log)
        self._exit = Future()
        self._exit.set_running_or_notify_cancel()
        threading.Thread(target=self._reap, daemon=True).start()


def run_tidegate(*arguments, env, stdin="", timeout=120):
    """Like `subprocess.run` with `capture_output` and `text`."""
    with tempfile.TemporaryDirectory() as folder:
        given, stdout, stderr = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        given.write_text(stdin)
        fork = _Fork(arguments, env, given, stdout, stderr)
        try:
            if (code := fork.wait(timeout)) is None:
                raise subprocess.TimeoutExpired(["tidegate", *arguments], timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(arguments, code, stdout.read_text(), stderr.read_text())
