"""Opens shards just early enough that the engine never waits for one."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack

from recap.errors import UsageError
from recap.loop.plan import Task
from recap.loop.shard import Shard, Worker
from recap.loop.writing import CAPTIONING
from recap.progress import Progress

log = logging.getLogger(__name__)

FEWEST_OPEN = 3  # one being written, one with the model, one ready
MOST_OPEN = 128


async def process_all(
    worker: Worker,
    tasks: Sequence[Task],
    limits: Mapping[str, int],
    window: int,
    progress: Progress,
) -> dict[str, str]:
    """Keeps `window` samples open. Returns why any shard could not be read, by its name."""
    unreadable: dict[str, str] = {}
    active: dict[asyncio.Task[None], int] = {}
    forecast = _Forecast(tasks)

    async def process(shard: Shard, stack: AsyncExitStack) -> None:
        async with stack:
            await worker.process(shard)

    async with asyncio.TaskGroup() as group:
        for task in tasks:
            while len(active) >= (MOST_OPEN if sum(active.values()) < window else FEWEST_OPEN):
                done, _ = await asyncio.wait(active, return_when=asyncio.FIRST_COMPLETED)
                active = {job: size for job, size in active.items() if job not in done}
            stack, name = AsyncExitStack(), task.part.name
            try:
                shard = await stack.enter_async_context(worker.open(task, limits.get(name)))
            except UsageError as error:
                log.error("%s", error)
                unreadable[name] = str(error)
                progress.foresee(CAPTIONING, forecast.after(task, 0))
                continue
            progress.foresee(CAPTIONING, forecast.after(task, len(shard.items)))
            active[group.create_task(process(shard, stack))] = len(shard.items)
    return unreadable


class _Forecast:
    """How many samples are in the shards not yet opened, going by the bytes of those that were."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._files_left = sum(len(task.part.files) for task in tasks)
        self._bytes_left = sum(task.part.size for task in tasks)
        self._bytes_seen = self._samples_seen = 0

    def after(self, task: Task, samples: int) -> int:
        self._files_left -= len(task.part.files)
        self._bytes_left -= task.part.size
        if task.part.size and samples:
            self._bytes_seen += task.part.size
            self._samples_seen += samples
        return self._files_left + self._bytes_left * self._samples_seen // max(1, self._bytes_seen)
