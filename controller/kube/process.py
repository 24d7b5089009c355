"""Runs a long-lived command: the event loop, stop signals, and how errors leave it."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable

from controller.failure import Failure

Main = Callable[[asyncio.Event], Awaitable[None]]


def run(main: Main) -> None:
    """Run `main(stop)`. SIGTERM or SIGINT sets `stop`, and a second signal cancels `main`."""
    try:
        with asyncio.Runner(loop_factory=_new_loop) as runner:
            runner.run(_with_signals(main))
    except BaseExceptionGroup as group:
        failure = _first_failure(group)
        if failure is None:
            raise
        raise failure from None
    except asyncio.CancelledError:
        raise Failure("stopped before shutting down cleanly", exit_code=130) from None


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def _with_signals(main: Main) -> None:
    stop = asyncio.Event()
    task = asyncio.current_task()
    signalled = False

    def on_signal() -> None:
        nonlocal signalled
        if signalled and task:
            task.cancel()
        signalled = True
        stop.set()

    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
    await main(stop)


def _first_failure(error: BaseException) -> Failure | None:
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(_first_failure, error.exceptions)), None)
    return error if isinstance(error, Failure) else None
