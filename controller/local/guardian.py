"""A tiny program that cleans up after the process that started it, however that one ends.

It leads the process group that all children join, and reads folder names from standard input. The
kernel closes that pipe when the parent dies, SIGKILL included. The parent-death signal would not
do: it follows the starting thread, and removes no files.
"""

import os
import shutil
import signal
import sys
import time


def main() -> None:
    # A group with a stopped member gets SIGHUP when it is orphaned.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    folders = sys.stdin.read().splitlines()
    group = os.getpgrp()
    if os.fork():
        return
    os.setsid()  # step out of the group before killing it
    try:
        os.killpg(group, signal.SIGKILL)
    except ProcessLookupError:
        pass
    else:
        time.sleep(0.2)  # a dying process may still be writing
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
