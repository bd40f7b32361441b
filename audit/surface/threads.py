"""Work on every core. numpy, Polars and file reads release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

import numpy as np

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

MOST_THREADS = 6  # more only queue for the interpreter lock
_WAITING_THREADS = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[ItemT], ResultT], items: Iterable[ItemT], waits: bool = False
) -> Iterator[ResultT]:
    """`map`, in order, that reads only a few items ahead. One item alone starts no thread.

    Work that mostly `waits`, as for storage, gets more threads than there are cores.
    """
    # Once glibc has freed a block this large, it stops handing smaller ones back to the kernel,
    # and each batch no longer pays for fresh pages.
    np.empty(30 * 2**20, np.uint8)
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = _WAITING_THREADS if waits else min(usable_cores(), MOST_THREADS)
    waiting: deque[Future[ResultT]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first, items):
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
