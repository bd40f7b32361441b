"""A worker inside a Ray actor: one for each engine, and one part for each call."""

import asyncio
import logging
import logging.handlers
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from recap.blocking import first_error
from recap.cluster import Surroundings
from recap.data.files import listing
from recap.errors import RecapError, RunError
from recap.loop.execution.local import LocalWorker, local_worker
from recap.loop.pipeline import Pipeline
from recap.progress import Progress


@dataclass(frozen=True, repr=False)
class Briefing:
    pipeline: Pipeline[Any, Any]
    surroundings: Surroundings


@dataclass(frozen=True)
class News:
    counts: dict[str, tuple[int, int]]  # for each stage: queued and done, since the last news
    messages: list[tuple[int, str]]  # each with its log level


class NotOpen(RecapError):
    """The actor has been restarted since the part was opened."""


class WorkerActor:
    def __init__(self) -> None:
        self._progress = Progress()
        self._told: dict[str, tuple[int, int]] = {}
        self._log = logging.handlers.BufferingHandler(1000)
        logging.getLogger("recap").addHandler(self._log)
        logging.getLogger("recap").setLevel(logging.INFO)
        logging.getLogger(Progress.__module__).setLevel(logging.WARNING)
        self._stack = AsyncExitStack()
        self._starting: asyncio.Task[LocalWorker] | None = None
        self._calls: set[asyncio.Task[Any]] = set()
        self._opened: set[str] = set()

    async def call(self, briefing: list[Any], method: str, *arguments: Any) -> Any:
        """Call a method of the worker.

        Ray warns of a restartable actor whose own arguments are large, so each call brings a
        reference to the `Briefing`. In a list, Ray does not fetch it; only the first call does.
        """
        call = asyncio.create_task(self._call(briefing, method, *arguments))
        self._calls.add(call)
        try:
            return await call
        except ExceptionGroup as group:
            return _own_error(group)
        except (RecapError, OSError) as error:
            return error
        finally:
            self._calls.discard(call)

    async def news(self) -> News:
        told, self._told = self._told, self._progress.counts()
        counts = {
            stage: (queued - told.get(stage, (0, 0))[0], done - told.get(stage, (0, 0))[1])
            for stage, (queued, done) in self._told.items()
        }
        records, self._log.buffer = self._log.buffer, []
        return News(counts, [(record.levelno, record.getMessage()) for record in records])

    async def close(self) -> None:
        """Save every journal, and stop the engines."""
        calls = list(self._calls)
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await self._stack.aclose()

    async def _call(self, briefing: list[Any], method: str, *arguments: Any) -> Any:
        self._starting = self._starting or asyncio.create_task(self._start(*briefing))
        worker = await asyncio.shield(self._starting)
        if method == "open":
            self._opened.add(arguments[0].name)
        elif method == "process" and arguments[0].name not in self._opened:
            raise NotOpen
        return await getattr(worker, method)(*arguments)

    async def _start(self, reference: Any) -> LocalWorker:
        given: Briefing = await reference
        given.surroundings.adopt()
        if (state := given.pipeline.state) and not await asyncio.to_thread(listing, state.home):
            raise RunError(f"A Ray worker cannot see {state.home}: use storage that nodes share.")
        return await self._stack.enter_async_context(local_worker(given.pipeline, self._progress))


def _own_error(group: ExceptionGroup[Exception]) -> Exception:
    error = first_error(group)
    if isinstance(error, RecapError | OSError):
        return error
    raise error
