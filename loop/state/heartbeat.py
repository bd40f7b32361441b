"""A scheduler's sign of life in the output, for `recap status`. No work depends on it."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec

from recap.data.files import Location, listing, read_if_there, write_whole
from recap.errors import RecapError
from recap.progress import CAPTIONING, Progress

BEAT_SECONDS = 10.0
SILENT_SECONDS = 60.0  # after so long a scheduler is taken for dead
_FIRST_BEAT_SECONDS = 0.5  # quicker work needs no status


class Beat(msgspec.Struct):
    time: float
    shards: list[str]
    rate: float  # samples a second
    workers: int = 1
    version: int = 1


class Heartbeat:
    def __init__(self, progress: Progress) -> None:
        self.finished = 0  # samples
        self.parts: set[str] = set()  # the open ones
        self._progress = progress
        self._stopping = asyncio.Event()

    @asynccontextmanager
    async def beating(self, folder: Location, workers: int) -> AsyncIterator[None]:
        """Keep a file in the folder fresh while the block runs."""
        task = asyncio.create_task(self._beat(folder / f"{secrets.token_hex(8)}.json", workers))
        try:
            yield
        finally:
            self._stopping.set()
            await task

    async def _beat(self, file: Location, workers: int) -> None:
        started, pause = time.monotonic(), min(_FIRST_BEAT_SECONDS, BEAT_SECONDS)
        with suppress(OSError, RecapError):  # the work itself will report what is wrong
            while not await self._stops_within(pause):
                samples, pause = self.finished or self._progress.done(CAPTIONING), BEAT_SECONDS
                rate = samples / (time.monotonic() - started)
                beat = Beat(time.time(), sorted(self.parts), rate, workers)
                await asyncio.to_thread(write_whole, file, msgspec.json.encode(beat))
            await asyncio.to_thread(file.unlink, missing_ok=True)

    async def _stops_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
        return self._stopping.is_set()


def recent_beats(folder: Location) -> list[Beat]:
    files = (read_if_there(folder / name) for name in listing(folder) if name.endswith(".json"))
    beats = (msgspec.json.decode(content, type=Beat) for content in files if content)
    return [beat for beat in beats if time.time() - beat.time < SILENT_SECONDS]
