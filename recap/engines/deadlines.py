"""Deadlines that do not count the time a request spends in a slow server's queue."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Deadlines:
    """Requests time out only once the oldest has been first in line for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._sent: dict[asyncio.Timeout, float] = {}
        self._line_moved = 0.0
        self._watcher = asyncio.create_task(self._expire_overdue())

    def close(self) -> None:
        self._watcher.cancel()

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        async with asyncio.timeout(None) as deadline:
            self._sent[deadline] = time.monotonic()
            try:
                yield
            finally:
                if next(iter(self._sent)) is deadline and not deadline.expired():
                    self._line_moved = time.monotonic()
                del self._sent[deadline]

    async def _expire_overdue(self) -> None:
        while True:
            await asyncio.sleep(min(1.0, self._seconds / 10))
            cutoff = time.monotonic() - self._seconds
            for deadline, sent in self._sent.items():
                if max(sent, self._line_moved) < cutoff and not deadline.expired():
                    deadline.reschedule(0)
