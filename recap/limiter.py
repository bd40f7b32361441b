"""Keeps a model busy with many samples without holding all their images at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from recap.progress import Progress

ItemT = TypeVar("ItemT")


class Limiter:
    """Callers share one limit and go in turn, so the next fills the slots that this one frees."""

    def __init__(self, capacity: Callable[[], int], progress: Progress) -> None:
        self._capacity = capacity
        self._progress = progress
        self._running = 0
        self._room = asyncio.Event()
        self._turn = asyncio.Lock()

    async def each(
        self, stage: str, items: Sequence[ItemT], work: Callable[[ItemT], Awaitable[object]]
    ) -> None:
        """Do `work` on every item. The first error cancels the rest."""
        if not items:
            return

        async def one(item: ItemT) -> None:
            await work(item)
            self._progress.advance(stage)

        self._progress.expect(stage, len(items))
        async with asyncio.TaskGroup() as group, self._turn:
            for item in items:
                while self._running >= self._capacity():
                    self._room.clear()
                    await self._room.wait()
                self._running += 1
                group.create_task(one(item)).add_done_callback(self._release)

    def _release(self, _task: object) -> None:
        self._running -= 1
        self._room.set()
