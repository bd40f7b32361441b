"""Each worker's sign of life in the output, for `recap status`. No run depends on it."""

import asyncio
import secrets
import time
from collections.abc import Collection
from contextlib import suppress

import msgspec

from recap.data.files import Location, listing, read_if_there, write_whole
from recap.errors import RecapError
from recap.loop.control.writer import CAPTIONING
from recap.progress import Progress

BEAT_SECONDS = 10.0
SILENT_SECONDS = 60.0  # after so long a worker is taken for dead


class Beat(msgspec.Struct):
    time: float
    shards: list[str]
    rate: float  # samples a second
    version: int = 1


class Pulse:
    def __init__(self, folder: Location, shards: Collection[str], progress: Progress) -> None:
        self.finished = 0  # samples
        self._file = folder / f"{secrets.token_hex(8)}.json"
        self._shards, self._progress = shards, progress
        self._stopping = asyncio.Event()
        self._beating: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._beating = self._beating or asyncio.create_task(self._beat())

    async def stop(self) -> None:
        self._stopping.set()
        if self._beating:
            await self._beating

    async def _beat(self) -> None:
        started = time.monotonic()
        with suppress(OSError, RecapError):  # the work itself will report what is wrong
            while not self._stopping.is_set():
                samples = self.finished or self._progress.done(CAPTIONING)
                beat = Beat(
                    time.time(), list(self._shards), samples / (time.monotonic() - started + 1e-3)
                )
                await asyncio.to_thread(write_whole, self._file, msgspec.json.encode(beat))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), BEAT_SECONDS)
            await asyncio.to_thread(self._file.unlink, missing_ok=True)


def living_workers(folder: Location) -> list[Beat]:
    files = (read_if_there(folder / name) for name in listing(folder) if name.endswith(".json"))
    beats = (msgspec.json.decode(content, type=Beat) for content in files if content)
    return [beat for beat in beats if time.time() - beat.time < SILENT_SECONDS]
