"""`recap undo`: puts back what a repair changed, unless the user has edited it since."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from recap.data.files import clear_unfinished, unfinished
from recap.data.folders import Folder
from recap.data.inputs import Inputs, names_of
from recap.errors import UsageError
from recap.loop.state.history import History, digest, digest_of, replace_file
from recap.loop.state.layouts import read_layout
from recap.loop.state.repair_records import Record, SavedFile

_CAPTION_SUFFIXES = (".txt", ".caption", ".json", ".jsonl", ".ndjson", ".csv", ".tsv")


@dataclass
class Undone:
    """What an undo did. Files are named from the folder, and a row of an index is `FILE (KEY)`."""

    runs: list[int] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # of the captions that are as they were again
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
    runs = history.runs()[::-1]
    if not runs:
        raise UsageError(f"There is no repair to undo in {folder}: it has no record in .recap/.")
    if run is not None and run not in runs:
        numbers = ", ".join(map(str, runs))
        raise UsageError(f"There is no repair {run} in {folder}; it has {numbers}.")
    result = Undone()
    with history.locked(), history.writing():
        chosen = reversed(history.runs()) if run is None else [run]
        steps = (_Undoing(history, history.read(number), result) for number in chosen)
        if names := names_of(files):
            for step, keys in _latest_changes(history, list(steps), names).items():
                step.restore(keys)
        else:
            states = ("changed",) if run is None else ("changed", "edited")
            for step in steps:
                if any(saved.state in states for saved in step.record.files):
                    step.record.finished = True
                    step.restore(set(step.changes))
                    break
    return result


def _latest_changes(
    history: History, steps: "list[_Undoing]", names: Iterable[str]
) -> "dict[_Undoing, set[str]]":
    """For each step, the keys that the names stand for and that it was the last to change."""
    wanted: dict[_Undoing, set[str]] = {step: set() for step in steps}
    for name in names:
        found = [(step, keys) for step in steps if (keys := step.keys_named(name))]
        if not found:
            raise UsageError(f"No repair of {history.folder} changed {name}.")
        for step, keys in found:
            if keys := keys - step.undone:
                wanted[step] |= keys
                break
    return {step: keys for step, keys in wanted.items() if keys}


class _Undoing:
    """Takes back one repair, or some of its captions."""

    def __init__(self, history: History, record: Record, result: Undone) -> None:
        self._history, self.record, self._result = history, record, result
        self.changes = {change.key: change for change in record.changes}
        self.undone = set(record.undone)
        self._lost: list[str] = []  # files whose saved original is gone or changed

    def keys_named(self, name: str) -> set[str]:
        """The changed captions that a caption file, an image or a key stands for."""
        history = self._history
        spellings = {history.name_of(Path(name)), history.name_of(history.folder / name)}
        if keys := {key for path in spellings for key in self._keys_by_file.get(path, ())}:
            return keys
        spellings |= {os.path.splitext(spelling)[0] for spelling in spellings}  # noqa: PTH122
        if keys := {key for key in spellings if key in self.changes}:
            return keys
        # An image in another folder than its caption, or a bare name: good if only one fits.
        stems = {PurePosixPath(spelling).name for spelling in spellings}
        keys = {key for stem in stems for key in self._keys_by_stem.get(stem, ())}
        is_bare = Path(name).name == name
        return keys if len(keys) == 1 and (is_bare or "/" not in min(keys)) else set()

    def restore(self, keys: set[str]) -> None:
        record = self.record
        keys = keys - self.undone
        chosen = [saved for saved in record.files if not keys.isdisjoint(saved.keys)]
        paths = [self._path(saved) for saved in chosen]
        for directory in {path.parent for path in paths}:
            clear_unfinished(directory)
        for saved in reversed(chosen):  # a file that was edited between two saves is listed twice
            self._restore_file(saved, keys.intersection(saved.keys))
        for saved, path in zip(chosen, paths, strict=True):
            if saved.link and saved.state == "undone":
                _link_again(path, saved.link)
        self._save()
        if self._lost:
            raise UsageError(
                f"{len(self._lost):,} of the saved originals are gone or changed, such as that of "
                f"{self._lost[-1]}. The other files are put back, and each caption's old text is "
                f"in {self._history.path_of(record.run)}."
            )
        self._result.restored.reverse()
        self._result.removed.reverse()
        self._result.runs.append(record.run)
        self._result.keys += sorted(keys & self.undone)
        if folder := self._read_folder():
            self._result.stale_caches += map(str, folder.text_caches(keys & self.undone))

    def _path(self, saved: SavedFile) -> Path:
        path = self._history.folder / saved.path
        is_outside = ".." in path.parts or not path.is_relative_to(self._history.folder)
        if is_outside and path.suffix.lower() not in _CAPTION_SUFFIXES:
            run = self.record.run
            raise UsageError(f"The record of repair {run} names {path}, no caption file.")
        return path

    def _restore_file(self, saved: SavedFile, keys: set[str]) -> None:
        path = self._path(saved)
        now = digest_of(path)
        whole = all(key in keys or key in self.undone for key in saved.keys)
        if now == saved.before:
            self.undone |= keys
        elif now in saved.after and whole:
            if self._put_back(saved, path):
                self.undone |= keys
        else:
            self._restore_rows(saved, path, keys, untouched=now in saved.after)
        if self.undone.issuperset(saved.keys):
            saved.state = "undone"
        elif whole:
            saved.state = "edited"

    def _put_back(self, saved: SavedFile, path: Path) -> bool:
        if saved.before is None:
            path.unlink()
            self._result.removed.append(saved.path)
            return True
        original = self._history.original(self.record, saved)
        if digest_of(original) != saved.before:
            self._lost.append(saved.path)
            return False
        replace_file(path, original.read_bytes())
        self._result.restored.append(saved.path)
        return True

    def _restore_rows(self, saved: SavedFile, path: Path, keys: set[str], untouched: bool) -> None:
        """In an index file, put back each caption that is still as the repair wrote it."""
        folder = self._read_folder() if saved.path in self._indexes else None
        back: dict[str, str | None] = {}
        added = set(saved.added)
        for key in sorted(keys):
            change, entry = self.changes[key], folder.by_key.get(key) if folder else None
            is_row = entry is not None and entry.row is not None and entry.writable
            name = f"{saved.path} ({key})" if is_row else saved.path
            if entry and entry.source is None and key in added:
                self.undone.add(key)  # its row has gone already
            elif entry and is_row and entry.caption in (change.after, change.before):
                back[key] = None if key in added else change.before or ""
                (self._result.removed if key in added else self._result.restored).append(name)
            else:
                original = self._history.original(self.record, saved)
                self._result.kept[name] = str(original) if saved.before else ""
        if folder and back:
            for written, content in folder.writes(back).items():
                if untouched and written.resolve() == path.resolve():
                    saved.after.append(digest(content))  # so that the rest can come back exactly
                    self._save()
                replace_file(written, content)
            self.undone.update(back)

    def _save(self) -> None:
        self.record.undone = sorted(self.undone)
        self._history.save(self.record)

    def _read_folder(self) -> Folder | None:
        try:
            return read_layout(self._history.folder, self.record.layout)
        except UsageError:
            return None  # whole files come back without it

    @cached_property
    def _indexes(self) -> set[str]:
        folder = self._read_folder()
        return {self._history.name_of(Path(path)) for path in folder.indexes} if folder else set()

    @cached_property
    def _keys_by_file(self) -> dict[str, list[str]]:
        keys = defaultdict[str, list[str]](list)
        for saved in self.record.files:
            keys[saved.path] += saved.keys
        return keys

    @cached_property
    def _keys_by_stem(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key in self.changes:
            keys[PurePosixPath(key).name].append(key)
        return keys


def _link_again(path: Path, target: str) -> None:
    """Make a restored file the link that it was, if that link still leads to the same bytes."""
    leads_to = path.parent / target
    if digest_of(leads_to) == digest_of(path) and leads_to.resolve() != path.resolve():
        with unfinished(path) as link:
            link.symlink_to(target)
            link.replace(path)
