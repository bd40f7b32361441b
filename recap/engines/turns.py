"""Loads models on first use, and lets those that do not fit together take turns."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from recap.engines.interface import Engine, Reply, Request

IDLE_SECONDS = 2.0  # a model gives way only after this long without a call


class Turns:
    """One device's memory. A model keeps its share for as long as there is work for it."""

    def __init__(self) -> None:
        self._engines: list[LazyEngine] = []
        self._loading = asyncio.Lock()

    def add(
        self,
        model: str,
        capacity: Callable[[], int],
        share: Callable[[], float],
        start: Callable[[], AbstractAsyncContextManager[Engine]],
    ) -> "LazyEngine":
        self._engines.append(LazyEngine(self, model, capacity, share, start))
        return self._engines[-1]

    @property
    def crowded(self) -> bool:
        return sum(engine.share() for engine in self._engines) > 1

    async def load(self, wanted: "LazyEngine") -> Engine:
        async with self._loading:
            while wanted.running is None:
                rivals = [engine for engine in self._engines if engine.held]
                if not wanted.share() or sum(e.held for e in rivals) + wanted.share() <= 1:
                    await wanted.start()
                elif idle := [engine for engine in rivals if engine.is_idle()]:
                    await idle[0].stop()
                else:
                    await asyncio.sleep(IDLE_SECONDS / 10)
            return wanted.running

    async def aclose(self) -> None:
        for engine in self._engines:
            await engine.stop()


class LazyEngine:
    def __init__(
        self,
        turns: Turns,
        model: str,
        capacity: Callable[[], int],
        share: Callable[[], float],
        start: Callable[[], AbstractAsyncContextManager[Engine]],
    ) -> None:
        self.model = model
        self._capacity = capacity
        self.share = share  # of the device, were it started now
        self.held = 0.0
        self.running: Engine | None = None
        self._turns = turns
        self._start = start
        self._stack = AsyncExitStack()
        self._failure: Exception | None = None
        self._calls = 0
        self._last_call = 0.0

    @property
    def capacity(self) -> int:
        return self.running.capacity if self.running else self._capacity()

    async def generate(self, request: Request) -> Reply:
        with self:
            return await (self.running or await self._turns.load(self)).generate(request)

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        with self:
            return await (self.running or await self._turns.load(self)).ask(image, questions)

    async def load(self) -> None:
        """Start it now, so that a model which cannot be had is found out before any work."""
        with self:
            await self._turns.load(self)

    def __enter__(self) -> None:
        self._calls += 1

    def __exit__(self, *_: object) -> None:
        self._calls -= 1
        self._last_call = time.monotonic()

    def is_idle(self) -> bool:
        return not self._calls and time.monotonic() - self._last_call > IDLE_SECONDS

    async def start(self) -> None:
        if self._failure:  # every waiting call would otherwise load it again
            raise self._failure
        share = self.share()
        try:
            self.running = await self._stack.enter_async_context(self._start())
        except Exception as error:
            self._failure = error
            raise
        self.held = share

    async def stop(self) -> None:
        self.running, self.held = None, 0.0
        await self._stack.aclose()
