"""Runs a command, and ends it with all its children when standard input closes.

recap holds the other end of that pipe, so a server goes even when recap is killed outright.
It needs only the standard library, and is run as a script.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 15


def supervise(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    finished = threading.Event()

    def wait_for_child() -> None:
        child.wait()
        finished.set()

    def wait_for_parent() -> None:
        os.read(0, 1)
        finished.set()

    signal.signal(signal.SIGTERM, lambda *_: finished.set())
    for watch in (wait_for_child, wait_for_parent):
        threading.Thread(target=watch, daemon=True).start()
    finished.wait()
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(child.pid, signal.SIGTERM)
        child.wait(GRACE_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    code = child.wait()
    return 128 - code if code < 0 else code  # as a shell reports a signal


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
