"""Keeps a model busy with many captions without holding all their images at once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

log = logging.getLogger(__name__)
ItemT = TypeVar("ItemT")

_PROGRESS_SECONDS = 30.0


async def for_each(
    items: Sequence[ItemT],
    work: Callable[[ItemT], Awaitable[None]],
    capacity: Callable[[], int],
    label: str,
) -> None:
    """Do `work` on every item, `capacity()` at a time. The first error cancels the rest."""
    running = 0
    room = asyncio.Event()

    async def one(item: ItemT) -> None:
        nonlocal running
        await work(item)
        running -= 1
        room.set()

    reported = time.monotonic()
    async with asyncio.TaskGroup() as group:
        for started, item in enumerate(items):
            while running >= capacity():
                room.clear()
                await room.wait()
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                reported = time.monotonic()
                log.info("%s: %s of %s.", label, f"{started - running:,}", f"{len(items):,}")
            running += 1
            group.create_task(one(item))
