"""Hands parts to workers, each just early enough that no engine waits for one."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Generic, Protocol

from recap.errors import RunError, UsageError
from recap.loop.part import Part, PartT
from recap.loop.pipeline import Pipeline
from recap.loop.result import Result
from recap.loop.state.heartbeat import Heartbeat
from recap.progress import Progress

log = logging.getLogger(__name__)

MOST_LOSSES = 5  # of one part's workers, before the part is taken for the cause
MOST_UNREADABLE_IN_A_ROW = 20

Collect = Callable[[PartT, Result], object]


class WorkerLost(Exception):
    """A worker has gone, with its open parts. It may come back."""


class Worker(Protocol):
    """Runs a pipeline, in this process or in another."""

    async def wait_for_room(self) -> None: ...

    async def open(self, part: Part) -> int:
        """Read a part, and give its number of samples, or 0 if that is not known yet."""

    async def process(self, part: Part) -> Result:
        """Finish an opened part."""


async def schedule(
    pipeline: Pipeline[Any, PartT],
    parts: Sequence[PartT],
    workers: Sequence[Worker],
    progress: Progress,
    collect: Collect[PartT],
) -> dict[str, str]:
    """Process the parts, and collect their results in order. Gives why any was unreadable."""
    scheduler = _Scheduler(pipeline, parts, progress, collect)
    heartbeat = scheduler.heartbeat
    async with (
        heartbeat.beating(pipeline.state.workers, len(workers))
        if pipeline.state
        else nullcontext(),
        asyncio.TaskGroup() as group,
    ):
        feeders = [group.create_task(scheduler.feed(worker, group)) for worker in workers]
        await scheduler.queue.join()
        for feeder in feeders:
            feeder.cancel()
    return scheduler.unreadable


class _Scheduler(Generic[PartT]):
    def __init__(
        self,
        pipeline: Pipeline[Any, PartT],
        parts: Sequence[PartT],
        progress: Progress,
        collect: Collect[PartT],
    ) -> None:
        self.unreadable: dict[str, str] = {}
        self.heartbeat = Heartbeat(progress)
        self.queue: asyncio.Queue[int] = asyncio.Queue()
        for place in range(len(parts)):
            self.queue.put_nowait(place)
        self._pipeline, self._parts, self._collect = pipeline, parts, collect
        self._progress, self._forecast = progress, _Forecast(parts)
        self._losses: Counter[int] = Counter()
        self._unreadable_in_a_row = 0
        self._finished: dict[int, Result | None] = {}  # until all earlier parts are collected
        self._collected = 0
        if len(parts) > 1:
            progress.expect("Parts", len(parts))

    async def feed(self, worker: Worker, group: asyncio.TaskGroup) -> None:
        while True:
            await worker.wait_for_room()
            place = await self.queue.get()
            part = self._parts[place]
            try:
                size = await worker.open(part)
            except WorkerLost:
                await self._put_back(place)
            except UsageError as error:
                await self._give_up(place, error)
            else:
                self._unreadable_in_a_row = 0
                self._progress.foresee(self._forecast.after(part, size))
                group.create_task(self._process(worker, place))

    async def _process(self, worker: Worker, place: int) -> None:
        part = self._parts[place]
        self.heartbeat.parts.add(part.name)
        try:
            result = await worker.process(part)
        except WorkerLost:
            await self._put_back(place)
        else:
            self.heartbeat.finished += result.samples
            self._finish(place, result)
        finally:
            self.heartbeat.parts.discard(part.name)

    async def _put_back(self, place: int) -> None:
        self._losses[place] += 1
        if self._losses[place] >= MOST_LOSSES:
            name = self._parts[place].source.name
            await self._give_up(place, RunError(f"{name} lost its worker {MOST_LOSSES} times."))
        else:
            self.queue.put_nowait(place)
            self.queue.task_done()

    async def _give_up(self, place: int, error: Exception) -> None:
        part, state = self._parts[place], self._pipeline.state
        if state:
            await asyncio.to_thread(state.note_failure, part.name, str(error))
        if not self._pipeline.skips_unreadable:
            raise error
        log.error("%s", error)
        self.unreadable[part.name] = str(error)
        self._forecast.after(part, 0)
        self._unreadable_in_a_row += 1
        if (count := self._unreadable_in_a_row) >= MOST_UNREADABLE_IN_A_ROW:
            raise RunError(f"Stopped because {count} shards in a row were unreadable. {error}")
        self._finish(place, None)

    def _finish(self, place: int, result: Result | None) -> None:
        self._finished[place] = result
        while self._collected in self._finished:
            if result := self._finished.pop(self._collected):
                self._collect(self._parts[self._collected], result)
            self._collected += 1
        if len(self._parts) > 1:
            self._progress.advance("Parts")
        self.queue.task_done()


class _Forecast:
    """Estimates the samples in the parts not yet opened, by the bytes of those that were."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._unopened = {part.name for part in parts}
        self._samples_left = sum(part.count for part in parts)
        self._bytes_left = sum(part.size for part in parts)
        self._bytes_seen = self._samples_seen = 0

    def after(self, part: Part, samples: int) -> int:
        if part.name in self._unopened:
            self._unopened.remove(part.name)
            self._samples_left -= part.count
            self._bytes_left -= part.size
            if part.size and samples:
                self._bytes_seen += part.size
                self._samples_seen += samples
        by_bytes = self._bytes_left * self._samples_seen // max(1, self._bytes_seen)
        return self._samples_left + by_bytes
