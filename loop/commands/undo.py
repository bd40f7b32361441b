"""`recap undo`: puts back what a repair changed, unless the user has edited it since."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from recap.data.folders import Folder
from recap.data.inputs import Inputs, names_of
from recap.errors import UsageError
from recap.loop.state.history import History, Record, SavedFile, digest, digest_of, replace_file
from recap.loop.state.layouts import read_layout

_CAPTION_SUFFIXES = (".txt", ".caption", ".json", ".jsonl", ".ndjson", ".csv", ".tsv")


@dataclass
class Undone:
    """Files are named from the folder; one caption of an index file is `FILE (KEY)`."""

    runs: list[int] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # name: where its original is
    stale_caches: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        if not self.runs:
            return ["Nothing is left to undo."]
        runs = " and ".join(map(str, self.runs))
        return [
            f"Repair {runs}: {len(self.restored):,} restored, {len(self.removed):,} removed.",
            *(
                f"Kept {name}, which has changed since."
                + (f" Its original is {saved}" * bool(saved))
                for name, saved in self.kept.items()
            ),
            *(f"Delete this text cache before training: {path}" for path in self.stale_caches),
        ]


def undo(folder: str | os.PathLike[str], files: Inputs = (), *, run: int | None = None) -> Undone:
    """Take back the latest repair of a folder, or repair number `run`, or only the named files.

    A file is named by its caption file, its image or its key.
    """
    history = History(Path(folder))
    if not history.records():
        raise UsageError(f"There is no repair to undo in {folder}: it has no record in .recap/.")
    result = Undone()
    with history.locked():
        records = history.records()[::-1]
        if run is not None:
            numbers = ", ".join(str(record.run) for record in records)
            records = [record for record in records if record.run == run]
            if not records:
                raise UsageError(f"There is no repair {run} in {folder}; it has {numbers}.")
        if names := names_of(files):
            for record, keys in _latest_changes(history, records, names):
                _Undoing(history, record, result).restore(keys)
        else:
            states = ("changed",) if run is None else ("changed", "edited")
            for record in [r for r in records if any(f.state in states for f in r.files)][:1]:
                _Undoing(history, record, result).restore({c.key for c in record.changes})
    return result


def _latest_changes(
    history: History, records: list[Record], names: Iterable[str]
) -> list[tuple[Record, set[str]]]:
    """For each record, the keys that the names stand for and that it was the last to change."""
    wanted: dict[int, set[str]] = {record.run: set() for record in records}
    for name in names:
        found = [(record, keys) for record in records if (keys := _keys(history, record, name))]
        if not found:
            raise UsageError(f"No repair of {history.folder} changed {name}.")
        for record, keys in found:
            if keys := keys.difference(record.undone):
                wanted[record.run] |= keys
                break
    return [(record, wanted[record.run]) for record in records if wanted[record.run]]


def _keys(history: History, record: Record, name: str) -> set[str]:
    spellings = {history.name_of(Path(name)), history.name_of(history.folder / name)}
    if keys := {key for saved in record.files if saved.path in spellings for key in saved.keys}:
        return keys
    spellings |= {os.path.splitext(spelling)[0] for spelling in spellings}  # noqa: PTH122
    changed = {change.key for change in record.changes}
    if keys := changed & spellings:
        return keys
    # An image in another folder than its caption, or a bare name: good if only one fits.
    stems = {PurePosixPath(spelling).name for spelling in spellings}
    keys = {key for key in changed if PurePosixPath(key).name in stems}
    is_bare = Path(name).name == name
    return keys if len(keys) == 1 and (is_bare or "/" not in min(keys)) else set()


class _Undoing:
    def __init__(self, history: History, record: Record, result: Undone) -> None:
        self._history, self._record, self._result = history, record, result

    def restore(self, keys: set[str]) -> None:
        record, before = self._record, set(self._record.undone)
        keys = keys - before
        for saved in record.files:
            if chosen := keys.intersection(saved.keys):
                self._restore_file(saved, chosen)
        self._history.save(record)
        self._result.runs.append(record.run)
        if self._folder:
            back = set(record.undone).difference(before).intersection(self._folder.by_key)
            self._result.stale_caches += map(str, self._folder.text_caches(back))

    @cached_property
    def _folder(self) -> Folder | None:
        try:
            return read_layout(self._history.folder, self._record.layout)
        except UsageError:
            return None  # whole files come back without it

    def _restore_file(self, saved: SavedFile, keys: set[str]) -> None:
        path, record = self._history.folder / saved.path, self._record
        if ".." in path.parts and path.suffix.lower() not in _CAPTION_SUFFIXES:
            raise UsageError(f"The record of repair {record.run} names {path}, no caption file.")
        now = digest_of(path)
        whole = keys.union(record.undone).issuperset(saved.keys)
        if now == saved.before:
            record.undone += sorted(keys)
        elif now in saved.after and whole:
            self._put_back(saved, path)
            record.undone += sorted(keys)
        else:
            self._restore_rows(saved, path, keys, untouched=now in saved.after)
        if set(record.undone).issuperset(saved.keys):
            saved.state = "undone"
        elif whole:
            saved.state = "edited"

    def _put_back(self, saved: SavedFile, path: Path) -> None:
        if saved.link:
            path.unlink()
            path.symlink_to(saved.link)
        elif saved.before is None:
            path.unlink()
        else:
            original = self._history.original(self._record, saved)
            if digest_of(original) != saved.before:
                raise UsageError(f"The saved original of {saved.path} is gone or changed.")
            replace_file(path, original.read_bytes())
        (self._result.removed if saved.before is None else self._result.restored).append(saved.path)

    def _restore_rows(self, saved: SavedFile, path: Path, keys: set[str], untouched: bool) -> None:
        """In an index file, put back each caption that is still as the repair wrote it."""
        entries = self._folder.by_key if self._folder else {}
        back: dict[str, str] = {}
        for change in self._record.changes:
            if change.key not in keys:
                continue
            entry = entries.get(change.key)
            is_row = entry is not None and entry.row is not None and entry.writable
            name = f"{saved.path} ({change.key})" if is_row else saved.path
            if (
                entry
                and is_row
                and change.before
                and entry.caption in (change.after, change.before)
            ):
                back[change.key] = change.before
                self._result.restored.append(name)
            else:
                original = self._history.original(self._record, saved)
                self._result.kept[name] = str(original) if saved.before else ""
        if self._folder and back:
            for written, content in self._folder.writes(back).items():
                if untouched and written.resolve() == path.resolve():
                    saved.after.append(digest(content))  # so that the rest can come back exactly
                    self._history.save(self._record)
                replace_file(written, content)
            self._record.undone += sorted(back)
