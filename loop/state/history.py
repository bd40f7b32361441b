"""Saves captions into a folder, and keeps in its `.recap/` what `undo` needs.

The originals are on disk before the record, and the record before any caption changes. Whether a
file still holds a repair is told from its content, so a kill at any moment leaves nothing in doubt.
"""

import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from recap.data.files import listing, remove_tree, whole_file, write_whole
from recap.data.folders import Entry, Folder
from recap.errors import RunError, UsageError
from recap.loop.state.layouts import read_layout
from recap.loop.state.repair_records import (
    NetChange,
    Record,
    SavedFile,
    read_record,
)
from recap.sample import Reason, Sample
from recap.text.diffs import are_alike


@dataclass
class Saved:
    record: str | None = None  # the path of the job's record; None if this call changed nothing
    run: int | None = None  # its number, for `undo --run`
    skipped: dict[str, str] = field(default_factory=dict)  # key: why its caption was not stored


class Recalled(NamedTuple):
    settled: set[str]  # keys whose caption is just as a repair with these settings left it
    dropped: tuple[str, ...]  # terms that earlier repairs took out with --drop


class History:
    """Keep one for a whole job: it lists the folder only once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.home = self.folder / ".recap"
        self._listed: tuple[dict[str, Any], Folder] | None = None

    def save_captions(
        self,
        samples: Iterable[Sample],
        layout: dict[str, Any],
        *,
        job: str,
        settings: str = "",
        declined: Mapping[str, Sequence[Reason]] = {},
    ) -> Saved:
        """Store each sample's caption, where the folder still holds the sample's `original`.

        Saves of one `job` are one step for `undo`, in any process, until `finish(job)`.
        """
        changes = list(map(NetChange.of, samples))
        if not changes and not declined:
            return Saved()
        with self.writing():
            folder = self._read_afresh(layout, {*declined, *(change.key for change in changes)})
            entries = folder.by_key
            skipped = {c.key: why for c in changes if (why := _obstacle(entries.get(c.key), c))}
            changes = [change for change in changes if change.key not in skipped]
            captions = {c.key: _to_store(entries[c.key], c) for c in changes}
            writes = folder.writes(captions, with_repeats=True)
            struck = [
                NetChange(key, entries[key].caption, entries[key].caption or "", tuple(reasons))
                for key, reasons in declined.items()
                if key in entries
            ]
            if not writes and not struck:
                return Saved(skipped=skipped)
            record, previous = self._next_record(job, layout, settings)
            record.changes, record.declined = changes, struck
            keys = defaultdict[Path, list[str]](list)
            for change in changes:
                path = folder.caption_path(entries[change.key])
                keys[path].append(change.key)
                if path.suffix != ".json" and str(path) not in folder.indexes:
                    keys[path.with_suffix(".json")].append(change.key)  # it may repeat the caption
            self._keep_originals(record, previous, writes, keys)
            for path, saved in zip(writes, record.files, strict=True):
                if str(path) in folder.indexes:
                    saved.added = [key for key in saved.keys if entries[key].row is None]
            self._write(record, writes)
        return Saved(str(self.path_of(record.run)), record.run, skipped)

    def finish(self, job: str) -> None:
        """End a job, so that the same command begins a new step for `undo`."""
        if runs := self.runs():
            with self.writing():
                record = self.read(runs[-1])
                if record.job == job and not record.finished:
                    record.finished = True
                    self.save(record)

    def is_finished(self, job: str) -> bool:
        """Tell whether the latest step is this job's, and was finished or undone."""
        latest = [read_record(self.path_of(run)) for run in self.runs()[-1:]]
        return any(record.job == job and record.finished for record in latest)

    def recall(self, samples: Iterable[Sample], settings: str) -> Recalled:
        """Set each sample's `declined`: the changes that the user took back or struck before."""
        by_key = {sample.key: sample for sample in samples}
        settled, taken_back, kept = set(), [], []
        intact: dict[str, bool] = {}  # whether the caption is as its latest change left it
        for record in self.steps():
            undone, pending = set(record.undone), set(record.pending)
            taken_back += record.declined
            for change in record.changes:
                now = by_key[change.key].original if change.key in by_key else None
                if record.settings == settings and now == change.after:
                    settled.add(change.key)
                if change.key in undone:
                    taken_back.append(change)
                elif change.key not in pending or now == change.after:
                    kept.append(change)
                    intact[change.key] = now == change.after
        taken_back += (change for change in kept if not intact[change.key])
        for change in taken_back:
            if sample := by_key.get(change.key):
                now = sample.original or ""
                if are_alike(now, change.before or "") or are_alike(now, change.after):
                    sample.declined = sample.declined.union(change.reasons)
        terms = (why.subject for change in kept for why in change.reasons if why.kind == "drop")
        return Recalled(settled, tuple(dict.fromkeys(terms)))

    def runs(self) -> list[int]:
        """The numbers of the folder's repairs, in order."""
        runs = _numbers(listing(self.home), r"repair-(\d+)")
        return [run for run in runs if self.path_of(run).exists()]  # a kill may leave none

    def steps(self) -> list[Record]:
        """The folder's repairs, oldest first."""
        return list(map(self.read, self.runs()))

    def read(self, run: int) -> Record:
        """Read one repair's record, with all its saves merged."""
        record = read_record(self.path_of(run))
        later = [number for number in self._later_saves(run) if number > record.save]
        record.merge([read_record(self.path_of(run, number)) for number in later])
        return record

    def save(self, record: Record) -> None:
        """Store a merged record in place of the saves that it holds."""
        _write_record(self.path_of(record.run), record)
        for number in self._later_saves(record.run):
            self.path_of(record.run, number).unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse other repairs and undos. The system lets go of the lock if the process dies."""
        from filelock import FileLock, Timeout

        self._make_home()
        try:
            held = FileLock(self.home / "lock", timeout=0).acquire()
        except Timeout:
            raise UsageError(f"Another repair or undo is at work on {self.folder}.") from None
        with held:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Wait until no other thread or process writes captions here."""
        from filelock import FileLock

        self._make_home()
        with FileLock(self.home / "write-lock"):
            yield

    def path_of(self, run: int, save: int = 1) -> Path:
        name = "record.json" if save == 1 else f"save-{save}.json"
        return self.home / f"repair-{run:04}" / name

    def original(self, record: Record, saved: SavedFile) -> Path:
        """Where a file's original is kept, under a name that no trainer takes for a caption."""
        name = f"{Path(saved.path).name[:80]}.{digest(saved.path.encode())[:8]}.original"
        if saved.save > 1:
            name = f"{saved.save}.{name}"
        return self.path_of(record.run).with_name("originals") / name

    def name_of(self, path: Path) -> str:
        path = path.parent.resolve() / path.name
        same_drive = path.anchor == self.folder.anchor
        return Path(os.path.relpath(path, self.folder) if same_drive else path).as_posix()

    def _read_afresh(self, layout: dict[str, Any], keys: Collection[str]) -> Folder:
        """The folder, with the captions of `keys` as they are on disk now."""
        folder = self._listed[1] if self._listed and self._listed[0] == layout else None
        if not (folder and all(map(folder.refresh, keys))):
            folder = read_layout(self.folder, layout)
            self._listed = layout, folder
        if not folder.entries:  # another writer has made the folder anew
            raise self._gone()
        return folder

    def _next_record(
        self, job: str, layout: dict[str, Any], settings: str
    ) -> tuple[Record, Record | None]:
        """An empty record for a job's next save, and the one of its last save."""
        run = max(self.runs(), default=0)
        previous = read_record(self.path_of(run)) if run else None
        if previous is None or previous.finished or previous.job != job:
            run, previous = run + 1, None
            remove_tree(self.path_of(run).parent)  # originals of a save that was killed
        elif (last := max(self._later_saves(run), default=0)) > previous.save:
            previous = read_record(self.path_of(run, last))
        record = Record(
            run=run,
            job=job,
            save=previous.save + 1 if previous else 1,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            layout=layout,
            settings=settings,
            files=[],
            changes=[],
        )
        return record, previous

    def _keep_originals(
        self,
        record: Record,
        previous: Record | None,
        writes: Mapping[Path, bytes],
        keys: Mapping[Path, list[str]],
    ) -> None:
        """List the files in the record. An index that every save changes is kept only once."""
        earlier = {saved.path: saved for saved in previous.files} if previous else {}
        for path, content in writes.items():
            original = path.read_bytes() if path.is_file() else None
            saved = SavedFile(
                self.name_of(path),
                None if original is None else digest(original),
                [digest(content)],
                keys[path],
                str(path.readlink()) if path.is_symlink() else None,
                save=record.save,
            )
            is_kept = saved.path in earlier and earlier[saved.path].leads_to(saved.before)
            if original is not None and not is_kept:
                self._check_folder()
                write_whole(self.original(record, saved), original)
            record.files.append(saved)

    def _write(self, record: Record, writes: Mapping[Path, bytes]) -> None:
        path = self.path_of(record.run, record.save)
        record.pending = [change.key for change in record.changes]
        self._check_folder()
        _write_record(path, record)
        for file, content in writes.items():
            self._check_folder()
            replace_file(file, content)
        record.pending = []
        self._check_folder()
        _write_record(path, record)

    def _later_saves(self, run: int) -> list[int]:
        return _numbers(listing(self.path_of(run).parent), r"save-(\d+)\.json")

    def _make_home(self) -> None:
        try:
            self.home.mkdir(exist_ok=True)
        except PermissionError:
            raise UsageError(f"{self.folder} is read-only: use --out, or --dry-run.") from None
        except FileNotFoundError:
            raise self._gone() from None

    def _check_folder(self) -> None:
        if not self.home.is_dir():
            raise self._gone()

    def _gone(self) -> RunError:
        return RunError(
            f"{self.folder} was moved or emptied while recap worked: "
            "give the command its new place."
        )


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def replace_file(path: Path, content: bytes) -> None:
    """Write a file whole, with the permissions that it had."""
    with whole_file(path) as file:
        if path.exists():
            shutil.copymode(path, file.name)
        file.write(content)


def _write_record(path: Path, record: Record) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def _numbers(names: Iterable[str], pattern: str) -> list[int]:
    return sorted(int(found[1]) for found in map(re.compile(pattern).fullmatch, names) if found)


def _to_store(entry: Entry, change: NetChange) -> str | None:
    """Give the new caption. An index row with neither image nor caption left is removed."""
    return change.after if change.after or entry.image or entry.row is None else None


def _obstacle(entry: Entry | None, change: NetChange) -> str | None:
    """Why a change cannot be stored."""
    if entry is None or (entry.image is None and change.before is None):
        return "it was removed while recap worked"
    if (entry.caption or "") not in (change.before or "", change.after):
        return "it was edited while recap worked"
    if not entry.writable:
        return "; ".join(problem.detail for problem in entry.problems) or "it cannot be written"
    return None
