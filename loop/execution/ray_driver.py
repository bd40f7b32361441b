"""The driver's side of the workers on Ray: restarts, and one progress display."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from recap.cluster import Cluster, Shape, unwrap, worker_error
from recap.errors import EngineDied, RunError
from recap.loop.execution.ray_actor import Briefing, NotOpen, WorkerActor
from recap.loop.execution.scheduler import WorkerLost
from recap.loop.part import Part
from recap.loop.pipeline import Pipeline
from recap.loop.result import Result
from recap.progress import Progress

log = logging.getLogger(__name__)

MOST_DEATHS = 3  # of one worker's engine, with no shard finished between them
ALL_AWAY_SECONDS = 600.0
CLOSING_SECONDS = 25.0
_NEWS_SECONDS = 1.0


class RayWorker:
    def __init__(self, ray: Any, actor: Any, briefing: Any) -> None:
        self._ray, self._actor, self._briefing = ray, actor, briefing
        self.last_heard = time.monotonic()
        self._is_up = False
        self._lives = self._deaths = 0

    async def wait_for_room(self) -> None:
        await self._patiently("wait_for_room")

    async def open(self, part: Part) -> int:
        return int(await self._call("open", part))

    async def process(self, part: Part) -> Result:
        result: Result = await self._call("process", part)
        self._deaths = 0
        return result

    async def relay(self, progress: Progress, said: set[str]) -> None:
        """Pass on progress and messages. Workers all say the same, so each is shown once."""
        while True:
            with suppress(self._ray.exceptions.RayError):
                news = await self._actor.news.remote()
                self.last_heard, self._is_up = time.monotonic(), True
                for stage, (queued, done) in news.counts.items():
                    progress.expect(stage, queued)
                    if done:
                        progress.advance(stage, done)
                for level, message in news.messages:
                    if message not in said:
                        said.add(message)
                        log.log(level, "%s", message)
            await asyncio.sleep(_NEWS_SECONDS)

    async def close(self, for_good: bool = True) -> None:
        if self._is_up:
            with suppress(self._ray.exceptions.RayError, TimeoutError):
                await asyncio.wait_for(self._actor.close.remote(), CLOSING_SECONDS)
        self._ray.kill(self._actor, no_restart=for_good)

    async def _patiently(self, method: str) -> None:
        while True:
            with suppress(WorkerLost):
                await self._call(method)
                return
            await asyncio.sleep(_NEWS_SECONDS)

    async def _call(self, method: str, *arguments: Any) -> Any:
        errors, life = self._ray.exceptions, self._lives
        try:
            answer = await self._actor.call.remote([self._briefing], method, *arguments)
            self._is_up = True
            return unwrap(answer)
        except EngineDied as error:
            if life == self._lives:
                await self._restart(error)
        except errors.ActorDiedError as error:
            if error.actor_init_failed:
                raise worker_error(error) from None
            self._note_loss(life)
        except (errors.RayActorError, errors.OutOfMemoryError, errors.TaskCancelledError, NotOpen):
            self._note_loss(life)
        except errors.RayError as error:
            raise worker_error(error) from None
        raise WorkerLost

    def _note_loss(self, life: int) -> None:
        if life == self._lives and self._is_up:
            self._lives, self._is_up = life + 1, False
            log.warning("A worker was lost. Its shards go back in the queue.")

    async def _restart(self, error: EngineDied) -> None:
        self._lives, self._deaths = self._lives + 1, self._deaths + 1
        if self._deaths >= MOST_DEATHS:
            raise error
        log.warning("Restarting a worker. %s", error)
        await self.close(for_good=False)


@asynccontextmanager
async def ray_workers(
    pipeline: Pipeline[Any, Any], cluster: Cluster, shape: Shape, most: int, progress: Progress
) -> AsyncIterator[list[RayWorker]]:
    """Start actors, but no more than `most`."""
    count = min(shape.count, most)
    gpus = shape.options.get("num_gpus")
    each = f", each with {gpus} GPU{'s' * (gpus > 1)}" if gpus else ""
    log.info("Workers on Ray: %d%s.", count, each)
    ray, said = cluster.ray, set[str]()
    actors = ray.remote(WorkerActor).options(max_restarts=-1, **shape.options)
    shared = ray.put(Briefing(pipeline, cluster.surroundings))
    workers = [RayWorker(ray, actors.remote(), shared) for _ in range(count)]
    try:
        async with asyncio.TaskGroup() as group:
            watchers = [group.create_task(worker.relay(progress, said)) for worker in workers]
            watchers.append(group.create_task(_give_up_on_silence(workers)))
            yield workers
            for watcher in watchers:
                watcher.cancel()
    finally:
        await asyncio.gather(*(worker.close() for worker in workers))


async def _give_up_on_silence(workers: list[RayWorker]) -> None:
    while time.monotonic() - max(worker.last_heard for worker in workers) < ALL_AWAY_SECONDS:
        await asyncio.sleep(_NEWS_SECONDS)
    raise RunError("Ray has had no room for a worker for ten minutes. Finished work is saved.")
