"""Runs `tidegate` and, on SIGUSR1, prints what the process holds as one line of JSON."""

import asyncio
import ctypes
import functools
import gc
import json
import re
import runpy
import signal
import sys

MARK = '{"census"'
_SOAK_NAME = re.compile(r"soak-\d+")


def _names_in(objects):
    """Searches all that is reachable, since the collector doesn't track most small containers."""
    seen, names, pending = set(), set(), list(objects)
    while pending:
        each = pending.pop()
        # Not log contexts: each connection of a bounded pool keeps that of the pass it began in.
        if id(each) in seen or type(each).__name__.startswith("hamt"):
            continue
        seen.add(id(each))
        if type(each) is str:
            names.update(_SOAK_NAME.findall(each))
        else:
            pending += gc.get_referents(each)
            pending += each.keys() if type(each) is dict else ()
    return names


def _empty_bounded_caches():
    for each in gc.get_objects():
        if type(each) is functools._lru_cache_wrapper and each.cache_parameters()["maxsize"]:
            each.cache_clear()


def _malloc_bytes():
    """In use, by glibc's count: Python's larger objects, and all that C libraries hold."""

    class Info(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Info
    _, _, _, _, mapped, _, _, in_heap, _, _ = mallinfo2().counts
    return mapped + in_heap


def _report():
    gc.unfreeze()  # or what was made at start-up, caches included, would not be listed
    _empty_bounded_caches()
    gc.collect()
    blocks, malloc_bytes = sys.getallocatedblocks(), _malloc_bytes()
    objects = gc.get_objects()
    timers = [each for each in objects if type(each).__name__ == "TimerHandle"]
    census = {
        "blocks": blocks,
        "malloc_bytes": malloc_bytes,
        "tasks": len(asyncio.all_tasks()),
        "timers": sum(not each.cancelled() for each in timers),
        "names": sorted(_names_in(objects)),
    }
    print(json.dumps({"census": census}), flush=True)


if __name__ == "__main__":
    signal.signal(
        signal.SIGUSR1, lambda *_: asyncio.get_running_loop().call_soon_threadsafe(_report)
    )
    runpy.run_module("controller", run_name="__main__")
