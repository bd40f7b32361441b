"""A folder's `.recap/`: what each repair changed, the original files, and the lock.

The originals are on disk before the record, and the record before any caption changes. Whether a
file still holds a repair is told from its content, so a kill at any moment leaves nothing in doubt.
"""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from recap.data.files import UNFINISHED_SUFFIX, write_whole
from recap.errors import UsageError
from recap.loop.repairing.changes import Change, Permission
from recap.text.diffs import are_alike

VERSION = 1


class SavedFile(msgspec.Struct, omit_defaults=True):
    path: str  # from the folder, with forward slashes
    before: str | None  # SHA-256 of the original; None if the repair created the file
    after: list[str]  # SHA-256 of each content that recap has given it
    keys: list[str]
    link: str | None = None  # where the original pointed, if it was a symbolic link
    state: Literal["changed", "undone", "edited"] = "changed"


class Record(msgspec.Struct, kw_only=True):
    version: int = VERSION
    run: int
    time: str
    layout: dict[str, Any]  # the settings that found the captions
    settings: str  # a digest of those that decided the changes
    finished: bool = False
    files: list[SavedFile]
    changes: list[Change]
    undone: list[str] = []  # keys
    declined: list[Change] = []  # struck from a plan


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def replace_file(path: Path, content: bytes) -> None:
    """Write a file whole, with the permissions that it had."""
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    write_whole(path, content)
    if mode is not None:
        path.chmod(mode)


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.home = self.folder / ".recap"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder. The system lets go of the lock if the process dies."""
        from filelock import FileLock, Timeout

        try:
            self.home.mkdir(exist_ok=True)
        except PermissionError:
            raise UsageError(f"{self.folder} is read-only: use --out, or --dry-run.") from None
        lock = FileLock(self.home / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(f"Another repair or undo is at work on {self.folder}.") from None
        try:
            yield
        finally:
            lock.release()

    def records(self) -> list[Record]:
        """Oldest first."""
        records = map(self._read, self.home.glob("repair-*/record.json"))
        return sorted(records, key=lambda record: record.run)

    def commit(
        self,
        writes: Mapping[Path, bytes],
        keys: Mapping[Path, list[str]],
        changes: Sequence[Change],
        declined: Sequence[Change],
        layout: dict[str, Any],
        settings: str,
    ) -> Record:
        """Save the originals and the record, and only then write the new files."""
        record = Record(
            run=max((record.run for record in self.records()), default=0) + 1,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            layout=layout,
            settings=settings,
            files=[],
            changes=list(changes),
            declined=list(declined),
        )
        for path, content in writes.items():
            original = path.read_bytes() if path.is_file() else None
            saved = SavedFile(
                self.name_of(path),
                None if original is None else digest(original),
                [digest(content)],
                keys[path],
                str(path.readlink()) if path.is_symlink() else None,
            )
            if original is not None:
                write_whole(self.original(record, saved), original)
            record.files.append(saved)
        self.save(record)
        for directory in {path.parent for path in writes}:
            for left_by_a_kill in directory.glob(f".*{UNFINISHED_SUFFIX}"):
                left_by_a_kill.unlink()
        for path, content in writes.items():
            replace_file(path, content)
        record.finished = True
        self.save(record)
        return record

    def save(self, record: Record) -> None:
        write_whole(self.path_of(record), msgspec.json.format(msgspec.json.encode(record)) + b"\n")

    def path_of(self, record: Record) -> Path:
        return self.home / f"repair-{record.run:04}" / "record.json"

    def original(self, record: Record, saved: SavedFile) -> Path:
        """Named so that no trainer takes it for a caption."""
        name = f"{Path(saved.path).name[:80]}.{digest(saved.path.encode())[:8]}.original"
        return self.path_of(record).with_name("originals") / name

    def name_of(self, path: Path) -> str:
        path = path.parent.resolve() / path.name
        same_drive = path.anchor == self.folder.anchor
        return Path(os.path.relpath(path, self.folder) if same_drive else path).as_posix()

    def permission(self, captions: Mapping[str, str | None]) -> Permission:
        """Refuses a change that was made to a caption before and is no longer in it."""
        refused: dict[str, set[str]] = defaultdict(set)
        records = self.records()
        latest = {
            change.key: change.after
            for record in records
            for change in record.changes
            if change.key not in record.undone
        }
        for record in records:
            undone = set(record.undone)
            gone = [
                change
                for change in record.changes
                if change.key in undone
                or (record.finished and captions.get(change.key) != latest[change.key])
            ]
            for change in [*gone, *record.declined]:
                now = captions.get(change.key) or ""
                if are_alike(now, change.before or "") or are_alike(now, change.after):
                    refused[change.key].update(change.reasons)
        return lambda key, reason: reason not in refused.get(key, ())

    def settled(self, captions: Mapping[str, str | None], settings: str) -> set[str]:
        """Keys whose caption is just as a repair with these very settings left it."""
        return {
            change.key
            for record in self.records()
            if record.settings == settings
            for change in record.changes
            if captions.get(change.key) == change.after
        }

    def _read(self, path: Path) -> Record:
        try:
            fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
            if fields.get("version") != VERSION:
                raise UsageError(f"{path} was written by another version of recap.")
            return msgspec.convert(fields, Record)
        except msgspec.DecodeError as error:
            raise UsageError(f"{path} is damaged ({error}): move its folder away.") from None
