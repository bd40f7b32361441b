"""Runs a coroutine from ordinary code, and lets a signal stop it cleanly."""

import asyncio
import signal
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from recap.errors import Stopped

ResultT = TypeVar("ResultT")

# A signal that comes so long after the first ends the process. Launchers send two at once.
PATIENCE_SECONDS = 3.0


def run_blocking(coroutine: Coroutine[Any, Any, ResultT]) -> ResultT:
    """Run a coroutine. SIGINT and SIGTERM cancel it, await its clean-up, and raise Stopped.

    The loop gets a thread of its own, so this also works inside a notebook's running loop.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)
    received: list[int] = []
    patience_ends = 0.0

    def stop(number: int, _frame: object) -> None:
        nonlocal patience_ends
        if not received:
            patience_ends = time.monotonic() + PATIENCE_SECONDS
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(task.cancel)
        elif time.monotonic() > patience_ends and previous[number] != signal.default_int_handler:
            signal.signal(number, signal.SIG_DFL)  # never in a notebook, whose kernel would die
            signal.raise_signal(number)
        received.append(number)

    def drive() -> ResultT:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(drive)
            while not result.done():
                wait([result], timeout=0.2)  # Windows delivers signals only between waits
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received and task.cancelled():
        raise Stopped(received[0])
    try:
        return result.result()
    except ExceptionGroup as group:
        raise first_error(group) from None


def first_error(error: Exception) -> Exception:
    return first_error(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
