"""A worker in this process, with its models and the parts that it has open."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from recap.loop.part import Part
from recap.loop.pipeline import Pipeline, Work
from recap.loop.result import Result
from recap.progress import Progress

if TYPE_CHECKING:
    from recap.loop.models import Models

MOST_OPEN = 128
_POLL_SECONDS = 0.01


class LocalWorker:
    def __init__(self, pipeline: Pipeline[Any, Any], models: "Models | None", slots: int) -> None:
        self._pipeline, self._models, self._slots = pipeline, models, slots
        self.open_parts: dict[str, Work[Any]] = {}
        self._unstarted: dict[str, int] = {}
        self._freed = asyncio.Event()

    async def wait_for_room(self) -> None:
        while not self._has_room():
            self._freed.clear()
            await (asyncio.sleep(_POLL_SECONDS) if self._models else self._freed.wait())

    async def open(self, part: Part) -> int:
        if (work := await asyncio.to_thread(self._pipeline.open, part)) is None:
            return 0
        self.open_parts[part.name], self._unstarted[part.name] = work, len(work.samples)
        return len(work.samples)

    async def process(self, part: Part) -> Result:
        if self._unstarted.pop(part.name, None) is None:
            return Result()
        work = self.open_parts[part.name]
        try:
            with work.closer:
                return await self._pipeline.process(work, self._models)
        finally:
            del self.open_parts[part.name]
            self._freed.set()

    def _has_room(self) -> bool:
        """Tell whether to take another part. One taken too early is kept from an idle worker."""
        parts = len(self.open_parts)
        if not self._models:
            return parts < self._slots
        samples = sum(len(work.samples) for work in self.open_parts.values())
        unstarted = sum(self._unstarted.values())
        return parts < MOST_OPEN and self._models.wants_more(parts, samples, unstarted)


@asynccontextmanager
async def local_worker(
    pipeline: Pipeline[Any, Any], progress: Progress, slots: int = 1, models: "Models | None" = None
) -> AsyncIterator[LocalWorker]:
    """Start a worker. Without models it has up to `slots` parts open at once."""
    async with AsyncExitStack() as stack:
        if pipeline.uses_models:
            from recap.loop.models import Models

            models = models or await stack.enter_async_context(Models(pipeline.settings, progress))
            await pipeline.start(models)
        worker = LocalWorker(pipeline, models, slots)
        try:
            yield worker
        finally:
            for work in worker.open_parts.values():
                work.closer.close()
