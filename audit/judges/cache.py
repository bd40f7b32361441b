"""Judges' raw answers, kept by image content, question and judge."""

import asyncio
import hashlib
import logging
import os
import platform
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")

FORMAT = 1
MOST_ANSWERS = 20_000_000  # about 1.2 GB; past it the oldest go
_BUSY_SECONDS = 20.0


def cache_file() -> Path:
    """Name this machine's own file, since SQLite is not safe in a shared network home folder."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("RECAP_CACHE_DIR") or shared / "recap")
    machine = hashlib.sha256(platform.node().encode()).hexdigest()[:8]
    return folder / f"verdicts-v{FORMAT}-{machine}.sqlite"


def answer_keys(judge: str, image: bytes, questions: Sequence[str]) -> list[bytes]:
    """Hash each question, so that the cache holds no caption or image that can be read back."""
    prefix = hashlib.sha256(image).digest() + hashlib.sha256(os.fsencode(judge)).digest()
    return [
        hashlib.sha256(prefix + question.encode(errors="surrogatepass")).digest()[:16]
        for question in questions
    ]


class VerdictCache:
    """Safe for many tasks and processes. If the file cannot be used, judging goes on without it."""

    def __init__(self, path: Path, most_answers: int = MOST_ANSWERS) -> None:
        self._path = path
        self._most_answers = most_answers
        self._thread = ThreadPoolExecutor(1, "verdict-cache")
        self._database: sqlite3.Connection | None = None
        self._broken = False

    async def get(self, keys: Sequence[bytes]) -> dict[bytes, float]:
        def read(database: sqlite3.Connection) -> dict[bytes, float]:
            query = f"SELECT key, p_yes FROM answers WHERE key IN ({','.join('?' * len(keys))})"
            return dict(database.execute(query, keys))

        return await self._use(read) or {}

    async def put(self, answers: Mapping[bytes, float]) -> None:
        def write(database: sqlite3.Connection) -> None:
            with database:
                insert = "INSERT OR IGNORE INTO answers (key, p_yes) VALUES (?, ?)"
                database.executemany(insert, answers.items())
                database.execute(
                    "DELETE FROM answers WHERE id <= (SELECT max(id) FROM answers) - ?",
                    (self._most_answers,),
                )

        if answers:
            await self._use(write)

    async def _use(self, action: Callable[[sqlite3.Connection], T]) -> T | None:
        def guarded() -> T | None:
            if self._broken:
                return None
            try:
                self._database = self._database or _connect(self._path)
                return action(self._database)
            except (OSError, sqlite3.Error) as error:
                self._broken = True
                log.warning("Going on without the verdict cache %s: %s.", self._path, error)
                return None

        return await asyncio.get_running_loop().run_in_executor(self._thread, guarded)


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:  # SQLite does not wait for this lock itself
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute(
        "CREATE TABLE IF NOT EXISTS answers"
        " (id INTEGER PRIMARY KEY, key BLOB UNIQUE NOT NULL, p_yes REAL NOT NULL)"
    )
    return database
