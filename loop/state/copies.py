"""Where the copy of each input goes, and the record that is kept beside it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from recap.data.files import (
    Location,
    as_text,
    listing,
    location,
    read_if_there,
    whole_file,
    write_whole,
)
from recap.data.inputs import is_folder
from recap.data.remote import Remote
from recap.data.source import Source
from recap.data.spans import Span
from recap.errors import UsageError
from recap.loop.state.plans import worded
from recap.loop.state.repair_records import NetChange

VERSION = 1
_UNDER_WAY = b'{"version":1,"unfinished":true}'


class Dropped(msgspec.Struct, frozen=True):
    """A sample that is left out of a copy."""

    key: str
    reason: str
    caption: str | None


def copy_paths(sources: Sequence[Source], out: str) -> list[Location]:
    """Say where each source's copy goes."""
    inputs = [source.path for source in sources if source.path]
    if not inputs:  # captions in memory
        return [location(out, writing=True)]
    root = location(out, writing=True)
    names_a_folder = is_folder(root) or not root.suffix or out.endswith(("/", os.sep))
    if len(inputs) == 1 and (is_folder(inputs[0]) or not names_a_folder):
        copies = [root]
    elif root.exists() and not is_folder(root):
        raise UsageError(f"--out must be a folder for several inputs, and {root} is a file.")
    else:
        copies = [root / name for name in _distinct_names(inputs)]
    for clash in {path.resolve() for path in inputs}.intersection(c.resolve() for c in copies):
        raise UsageError(f"--out would write into the input {clash}: choose another place.")
    return copies


def write_copy(
    source: Source,
    copy: Location,
    spans: Sequence[Span],
    edits: Callable[[Span], Sequence[NetChange | Dropped]],
) -> str:
    """Write a copy with each span's edits, and the record of them. Gives the record's path."""
    path = record_path(copy)
    write_whole(path, _UNDER_WAY)

    def captions(span: Span) -> dict[str, str | None]:
        return {e.key: e.after if isinstance(e, NetChange) else None for e in edits(span)}

    if not (is_folder(copy) and is_written(copy)):  # or else a stopped command has written it whole
        source.write_copy(copy, spans, captions)
    with whole_file(path) as file:
        name = source.path.name if source.path else None
        file.write(msgspec.json.encode(_header(copy) | {"source": name and as_text(name)}) + b"\n")
        for span in spans:
            rows = (worded(e) if isinstance(e, NetChange) else e for e in edits(span))
            file.write(msgspec.json.Encoder().encode_lines(rows))
    return as_text(path)


def is_written(copy: Location) -> bool:
    """Tell whether a copy is there. An empty folder is only the place for one."""
    return bool(listing(copy)) if is_folder(copy) else copy.exists()


def check_copy(source: Location | None, copy: Location, begun: bool) -> None:
    """Refuse a copy that would overwrite an input, or anything that recap did not write.

    `begun` says that a stopped command with the same settings was writing it.
    """
    if isinstance(source, Path) and isinstance(copy, Path):
        is_inside = copy.resolve().is_relative_to(source.resolve())
    else:
        is_inside = copy == source
    if is_inside:
        raise UsageError(f"--out would write into the input {source}: choose another place.")
    if source and is_folder(source):
        if isinstance(copy, Remote):
            raise UsageError(f"The copy of the folder {source} must be on a disk.")
        if copy.exists() and (copy.is_file() or (any(copy.iterdir()) and not begun)):
            raise UsageError(f"{copy} is not empty: give --out a new folder.")
    elif source and copy.suffix.lower() != source.suffix.lower():
        raise UsageError(f"The copy keeps its format, so --out must end in {source.suffix}.")
    elif copy.exists() and not _is_our_copy(copy):
        raise UsageError(f"{copy} is already there: delete it, or choose another --out.")


def _is_our_copy(copy: Location) -> bool:
    """Tell whether recap wrote it, and nobody has touched it since."""
    try:
        first_line = (read_if_there(record_path(copy)) or b"").partition(b"\n")[0]
        if first_line == _UNDER_WAY:
            return True
        header = msgspec.json.decode(first_line, type=dict[str, int | str | None])
    except (OSError, msgspec.DecodeError):
        return False
    return _header(copy).items() <= header.items()


def _header(copy: Location) -> dict[str, int | str | None]:
    if isinstance(copy, Remote):
        return {"version": VERSION, **copy.facts()._asdict()}
    status = copy.stat()
    return {"version": VERSION, "size": status.st_size, "mtime_ns": status.st_mtime_ns}


def record_path(copy: Location) -> Location:
    return copy.parent / ".recap" / f"{copy.name}.changes.jsonl"


def _distinct_names(inputs: Sequence[Location]) -> list[str]:
    """Name the copies. A second `00000.tar` becomes `2-00000.tar`."""
    names: dict[str, str] = {}
    for path in inputs:
        name, number = path.resolve().name if is_folder(path) else path.name, 1
        candidate = name
        while candidate.lower() in names:
            number += 1
            candidate = f"{number}-{name}"
        names[candidate.lower()] = candidate
    return list(names.values())
