"""Child processes and private folders that never outlive this process."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import cache
from pathlib import Path

TIDEGATE = (sys.executable, "-m", "controller")

_MEMORY_FOLDER = Path("/dev/shm")
_ROOM_FOR_ETCD = 1 << 30  # a container's /dev/shm is often 64 MiB, which etcd's log alone fills
_starting_guardian = threading.Lock()


@cache
def _start_guardian() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", Path(__file__).with_name("guardian.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        process_group=0,
    )


def _guardian() -> subprocess.Popen[bytes]:
    with _starting_guardian:
        return _start_guardian()


def private_folder(*, in_memory: bool = False) -> Path:
    """A new folder that only this user can enter, removed at the latest when this process ends."""
    usable = in_memory and os.access(_MEMORY_FOLDER, os.W_OK)
    roomy = usable and shutil.disk_usage(_MEMORY_FOLDER).free > _ROOM_FOR_ETCD
    folder = tempfile.mkdtemp(prefix="tidegate-", dir=_MEMORY_FOLDER if roomy else None)
    pipe = _guardian().stdin
    assert pipe is not None
    pipe.write(os.fsencode(folder) + b"\n")
    return Path(folder)


class Child:
    """A running program whose output is appended to `log`.

    It is outside the terminal's process group, so Ctrl-C reaches only us and we choose the order
    in which things stop.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                cwd=cwd,
                process_group=_guardian().pid,
            )
        self._exit: Future[int] = Future()
        self._exit.set_running_or_notify_cancel()  # so that a cancelled waiter can't cancel it
        threading.Thread(target=self._reap, daemon=True).start()

    def _reap(self) -> None:
        self._exit.set_result(self._process.wait())

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return not self._exit.done()

    def output(self) -> str:
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def last_line(self) -> str:
        return self.output().strip().rpartition("\n")[2]

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def kill(self) -> None:
        """Blocks for the moment that the kernel needs to free the process's ports and files."""
        self._process.kill()
        self._exit.result()

    async def wait(self) -> int:
        """The exit code, or minus the signal that ended it."""
        return await asyncio.wrap_future(self._exit)

    async def stop(self, grace: float) -> int:
        """SIGTERM, and SIGKILL once the grace period is over or the caller is cancelled."""
        self._process.terminate()
        try:
            await asyncio.wait_for(self.wait(), grace)
        except TimeoutError:
            pass
        finally:
            self.kill()
        return self._exit.result()
