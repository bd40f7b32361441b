"""Hands shards to lanes, each just early enough that its engine never waits for one."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from recap.errors import RunError, UsageError
from recap.loop.control.writer import CAPTIONING
from recap.loop.state.parts import Order, Task
from recap.progress import Progress

log = logging.getLogger(__name__)

MOST_LOSSES = 5  # of one shard's workers, before the shard is taken for the cause
MOST_UNREADABLE_IN_A_ROW = 20


class LaneLost(Exception):
    """A lane's worker has gone, with its open shards. It may come back."""


class Lane(Protocol):
    """A worker with its engines, in this process or in another."""

    async def load(self) -> None:
        """Start the captioner."""

    async def wait_for_room(self) -> None: ...

    async def open(self, order: Order) -> int:
        """How many samples are to be captioned."""

    async def process(self, order: Order) -> dict[str, str]:
        """Finish an opened shard. For a draw, the captions by key."""


@dataclass
class Processed:
    unreadable: dict[str, str] = field(default_factory=dict)  # why, by shard
    drawn: dict[str, dict[str, str]] = field(default_factory=dict)


async def process_all(
    lanes: Sequence[Lane], orders: Sequence[Order], progress: Progress | None = None
) -> Processed:
    dispatcher = _Dispatcher(orders, progress)
    async with asyncio.TaskGroup() as group:
        feeders = [group.create_task(dispatcher.feed(lane, group)) for lane in lanes]
        await dispatcher.queue.join()
        for feeder in feeders:
            feeder.cancel()
    return dispatcher.processed


class _Dispatcher:
    def __init__(self, orders: Sequence[Order], progress: Progress | None) -> None:
        self.processed = Processed()
        self.queue: asyncio.Queue[Order] = asyncio.Queue()
        for order in orders:
            self.queue.put_nowait(order)
        self._progress = progress
        self._forecast = _Forecast([o.task for o in orders if not (o.retry or o.limit)])
        self._losses: Counter[str] = Counter()
        self._unreadable_in_a_row = 0

    async def feed(self, lane: Lane, group: asyncio.TaskGroup) -> None:
        while True:
            await lane.wait_for_room()
            order = await self.queue.get()
            try:
                size = await lane.open(order)
            except LaneLost:
                self._put_back(order)
            except UsageError as error:
                self._give_up(order, str(error))
            else:
                self._unreadable_in_a_row = 0
                if self._progress:
                    self._progress.foresee(CAPTIONING, self._forecast.after(order.task, size))
                group.create_task(self._process(lane, order))

    async def _process(self, lane: Lane, order: Order) -> None:
        try:
            drawn = await lane.process(order)
        except LaneLost:
            self._put_back(order)
            return
        if order.draw:
            self.processed.drawn[order.name] = drawn
        self.queue.task_done()

    def _put_back(self, order: Order) -> None:
        self._losses[order.name] += 1
        if self._losses[order.name] >= MOST_LOSSES:
            self._give_up(order, f"{order.task.path} lost its worker {MOST_LOSSES} times.")
        else:
            self.queue.put_nowait(order)
            self.queue.task_done()

    def _give_up(self, order: Order, why: str) -> None:
        if not order.draw:  # it is reported when its turn comes
            log.error("%s", why)
            self.processed.unreadable[order.name] = why
            self._forecast.after(order.task, 0)
            self._unreadable_in_a_row += 1
        if self._unreadable_in_a_row >= MOST_UNREADABLE_IN_A_ROW:
            count = self._unreadable_in_a_row
            raise RunError(f"Stopped because {count} shards in a row were unreadable. {why}")
        self.queue.task_done()


class _Forecast:
    """How many samples are in the shards not yet opened, going by the bytes of those that were."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._unopened = {task.part.name for task in tasks}
        self._files_left = sum(len(task.part.files) for task in tasks)
        self._bytes_left = sum(task.part.size for task in tasks)
        self._bytes_seen = self._samples_seen = 0

    def after(self, task: Task, samples: int) -> int:
        if task.part.name in self._unopened:
            self._unopened.remove(task.part.name)
            self._files_left -= len(task.part.files)
            self._bytes_left -= task.part.size
            if task.part.size and samples:
                self._bytes_seen += task.part.size
                self._samples_seen += samples
        return self._files_left + self._bytes_left * self._samples_seen // max(1, self._bytes_seen)
