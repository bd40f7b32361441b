"""A part's model answers, saved as they come, so that a stopped run does not ask again.

The loop is deterministic once the answers are known. So a rerun simply starts the part afresh, and
finds here what it would have had to wait for.
"""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from recap.data.files import Location, listing, read_if_there, remove_tree, write_whole
from recap.errors import UsageError

ValueT = TypeVar("ValueT")

VERSION = 1
SAVE_SECONDS = 10.0


class _Page(msgspec.Struct):
    version: int
    entries: dict[str, msgspec.Raw]


class Journal:
    """Answers by stage and key. Without a folder it remembers only while the process lives."""

    def __init__(self, folder: Location | None = None) -> None:
        self._folder = folder
        self._entries: dict[str, dict[str, Any]] = defaultdict(dict)
        self._unsaved: dict[str, list[str]] = defaultdict(list)
        self._pages = 0
        names = [name for name in listing(folder) if name.endswith(".json")] if folder else []
        for name in sorted(names, key=lambda name: name.split(".")[-2]):
            self._pages += 1
            self._read(name)

    def forget(self) -> None:
        """Drop every answer, because the images that they are about have changed."""
        self._entries.clear()
        if self._folder:
            remove_tree(self._folder)

    def has(self, stage: str, key: str) -> bool:
        return key in self._entries[stage]

    def get(self, stage: str, key: str, kind: type[ValueT]) -> ValueT | None:
        value = self._entries[stage].get(key)
        return msgspec.json.decode(value, type=kind) if isinstance(value, msgspec.Raw) else value

    def put(self, stage: str, key: str, value: object) -> None:
        self._entries[stage][key] = value
        if self._folder:
            self._unsaved[stage].append(key)

    def save(self) -> None:
        _write(self._take_unsaved())

    def _take_unsaved(self) -> dict[Location, bytes]:
        """Make new files for all that was put since the last call. None of them ever changes."""
        unsaved, self._unsaved = self._unsaved, defaultdict(list)
        files = {}
        for stage, keys in unsaved.items():
            assert self._folder
            entries = {key: self._entries[stage][key] for key in keys}
            self._pages += 1  # a later page overrides an earlier one
            name = f"{stage}.{self._pages:08}-{secrets.token_hex(4)}.json"
            files[self._folder / name] = msgspec.json.encode(_Page(VERSION, entries))
        return files

    @asynccontextmanager
    async def saving(self, keep: bool) -> AsyncIterator[None]:
        """Save now and then, and at the end unless the block finished and nothing is to be kept."""

        async def save_regularly() -> None:
            while True:
                await asyncio.sleep(_pause() if isinstance(self._folder, Path) else SAVE_SECONDS)
                if files := self._take_unsaved():
                    await asyncio.to_thread(_write, files)

        finished = False
        try:
            async with asyncio.TaskGroup() as group:
                saver = group.create_task(save_regularly())
                yield
                saver.cancel()
            finished = True
        finally:
            if keep or not finished:
                self.save()

    def _read(self, name: str) -> None:
        assert self._folder
        path = self._folder / name
        try:
            page = msgspec.json.decode(read_if_there(path) or b"", type=_Page)
        except msgspec.DecodeError:
            return  # what it held is asked again
        if page.version > VERSION:
            raise UsageError(f"{path} was written by a later recap: upgrade to carry on.")
        self._entries[path.name.partition(".")[0]] |= page.entries


def _pause() -> float:
    """Give the seconds to the next save on a disk: few at first, so that a kill costs a tenth."""
    return min(SAVE_SECONDS, max(0.1, (time.monotonic() - _first_use()) / 10))


@cache
def _first_use() -> float:
    return time.monotonic()


def _write(files: dict[Location, bytes]) -> None:
    for path, content in files.items():
        with suppress(FileNotFoundError):  # another run has just finished the shard
            write_whole(path, content)
