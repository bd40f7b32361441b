"""A folder as a part: changed in place with a record for undo, or copied and changed there."""

import secrets
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from recap.data.files import UNFINISHED_SUFFIX
from recap.data.folders import Folder, read_folder
from recap.data.folders.entries import BAD_NAME
from recap.data.samples import as_text, read_image_file
from recap.errors import UsageError
from recap.loop.repairing.changes import Change, dropped_terms
from recap.loop.repairing.parts import Part, Stored
from recap.loop.state.history import History, digest
from recap.loop.state.layouts import layout_of, read_layout
from recap.settings.base import as_dict
from recap.settings.repair import RepairSettings

# These say how a result is shown or reached, not what it is.
_INCIDENTAL = ("out", "dry_run", "plan", "format", "redo", "concurrency", "timeout", "no_cache")


def read_set(path: Path, settings: RepairSettings) -> Folder:
    folder = read_folder(path, settings, settings.recursive)
    if not folder.entries:
        hint = ": read its subfolders with --recursive" if folder.unread else ""
        raise UsageError(f"{path} holds no images or captions{hint}.")
    return folder


def folder_part(path: Path, folder: Folder, settings: RepairSettings, copy: Path | None) -> Part:
    history = History(path)
    layout = layout_of(history, settings, settings.recursive)
    if copy and any(str(value).startswith("..") for value in layout.values()):
        raise UsageError("--out copies one folder: --captions and --images-dir must be inside it.")
    decisive = {name: value for name, value in as_dict(settings).items() if name not in _INCIDENTAL}
    fingerprint = digest(msgspec.json.encode(decisive))[:16]

    def store(changes: Sequence[Change], declined: Sequence[Change]) -> Stored:
        if copy:
            _copy_folder(path, copy)
        target = History(copy) if copy else history
        fresh = read_layout(target.folder, layout)  # the user may have edited while models worked
        entries = fresh.by_key
        current = [c for c in changes if c.key in entries and entries[c.key].caption == c.before]
        stale = {c.key for c in changes}.difference(c.key for c in current)
        stored = Stored(skipped=dict.fromkeys(stale, "it was edited while recap worked"))
        writes = fresh.writes({change.key: change.after for change in current})
        if writes or declined:
            keys: dict[Path, list[str]] = {}
            for change in current:
                keys.setdefault(fresh.caption_path(entries[change.key]), []).append(change.key)
            record = target.commit(writes, keys, current, declined, layout, fingerprint)
            stored.record, stored.run = str(target.path_of(record)), record.run
        return stored

    part = Part(str(path), {}, store, folder=folder)
    has_images = any(entry.image for entry in folder.entries)
    for entry in folder.entries:
        if entry.has_bad_name:
            part.skipped[as_text(entry.key)] = BAD_NAME
        elif not entry.writable:
            part.skipped[entry.key] = "; ".join(problem.detail for problem in entry.problems)
        elif has_images and not entry.image:
            part.skipped[entry.key] = "it has no image, so it may be no caption"
        else:
            part.captions[entry.key] = entry.caption
            if entry.image:
                part.images[entry.key] = partial(read_image_file, entry.image)
    if not settings.redo:
        part.settled = history.settled(part.captions, fingerprint)
        if not settings.apply:  # what is left in a plan is what the user wants now
            part.permits = history.permission(part.captions)
    part.dropped = dropped_terms(
        change for r in history.records() for change in r.changes if change.key not in r.undone
    )
    return part


def _copy_folder(source: Path, target: Path) -> None:
    """The copy gets its name only once it is whole."""
    unfinished = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}{UNFINISHED_SUFFIX}")
    try:
        for file in source.rglob("*"):
            name = file.relative_to(source)
            if file.is_file() and name.parts[0] != ".recap":
                (unfinished / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, unfinished / name)
        if target.exists():
            target.rmdir()
        unfinished.rename(target)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
