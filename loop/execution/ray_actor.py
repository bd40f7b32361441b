"""A lane inside a Ray actor: one for each engine, and one shard for each call."""

import asyncio
import logging
import logging.handlers
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from recap.audit.surface.pools import Pool
from recap.blocking import first_error
from recap.cluster import Surroundings
from recap.engines.fleet import Fleet
from recap.errors import RecapError, RunError
from recap.loop.execution.local import LocalLane
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output
from recap.loop.state.parts import Order
from recap.progress import Progress
from recap.settings.run import RunSettings


@dataclass(frozen=True, repr=False)
class Briefing:
    settings: RunSettings
    frozen: Manifest
    output: Output
    pools: Sequence[Pool]
    surroundings: Surroundings


@dataclass(frozen=True)
class News:
    counts: dict[str, tuple[int, int]]  # for each stage: queued and done, since the last news
    messages: list[tuple[int, str]]  # each with its log level


class NotOpen(RecapError):
    """The actor has been restarted since the shard was opened."""


class LaneActor:
    def __init__(self) -> None:
        self._progress = Progress()
        self._told: dict[str, tuple[int, int]] = {}
        self._log = logging.handlers.BufferingHandler(1000)
        logging.getLogger("recap").addHandler(self._log)
        logging.getLogger("recap").setLevel(logging.INFO)
        logging.getLogger(Progress.__module__).setLevel(logging.WARNING)
        self._stack = AsyncExitStack()
        self._starting: asyncio.Task[tuple[LocalLane, Output]] | None = None
        self._calls: set[asyncio.Task[Any]] = set()
        self._opened: set[str] = set()

    async def call(self, briefing: list[Any], method: str, *arguments: Any) -> Any:
        """Any method of a lane.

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
        lane, output = await asyncio.shield(self._starting)
        if method == "open":
            await self._check_sees_output(output, arguments[0])
        elif method == "process" and arguments[0].name not in self._opened:
            raise NotOpen
        return await getattr(lane, method)(*arguments)

    async def _start(self, reference: Any) -> tuple[LocalLane, Output]:
        given: Briefing = await reference
        given.surroundings.adopt()
        fleet = await self._stack.enter_async_context(Fleet(given.settings, given.frozen.revisions))
        lane = await LocalLane.start(
            given.settings, given.frozen, given.output, fleet, given.pools, self._progress
        )
        self._stack.push_async_callback(lane.aclose)
        return lane, given.output

    async def _check_sees_output(self, output: Output, order: Order) -> None:
        if not self._opened and not await asyncio.to_thread(output.frozen.exists):
            raise RunError(f"A Ray worker cannot see {output.root}: use storage that nodes share.")
        self._opened.add(order.name)


def _own_error(group: ExceptionGroup[Exception]) -> Exception:
    error = first_error(group)
    if isinstance(error, RecapError | OSError):
        return error
    raise error
