"""Where the repaired copy of each input goes, and the record that is kept beside it."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from recap.data.files import Location, location, read_if_there, whole_file
from recap.data.inputs import is_folder
from recap.data.remote import Remote
from recap.errors import UsageError
from recap.loop.repairing.changes import Change
from recap.loop.repairing.parts import Stored

VERSION = 1


def copy_paths(inputs: Sequence[Location], out: str) -> list[Location]:
    """Refuses any that would overwrite an input, or a file that recap did not write."""
    root = location(out, writing=True)
    names_a_folder = is_folder(root) or not root.suffix or out.endswith(("/", os.sep))
    if len(inputs) == 1 and (is_folder(inputs[0]) or not names_a_folder):
        copies = [root]
    elif root.exists() and not is_folder(root):
        raise UsageError(f"--out must be a folder for several inputs, and {root} is a file.")
    else:
        copies = [root / name for name in _distinct_names(inputs)]
    for source, copy in zip(inputs, copies, strict=True):
        _check(source, copy)
    return copies


def record_copy(source: Location, copy: Location, changes: Sequence[Change]) -> Stored:
    path = _record_path(copy)
    with whole_file(path) as file:
        file.write(msgspec.json.encode(_header(copy) | {"source": source.name}) + b"\n")
        file.write(msgspec.json.Encoder().encode_lines(changes))
    return Stored(str(path))


def _check(source: Location, copy: Location) -> None:
    if isinstance(source, Path) and isinstance(copy, Path):
        is_inside = copy.resolve().is_relative_to(source.resolve())
    else:
        is_inside = copy == source
    if is_inside:
        raise UsageError(f"--out would write into the input {source}: choose another place.")
    if is_folder(source):
        if isinstance(copy, Remote):
            raise UsageError(f"The copy of the folder {source} must be on a disk.")
        if copy.exists() and (copy.is_file() or any(copy.iterdir())):
            raise UsageError(f"{copy} is not empty: give --out a new folder.")
    elif copy.suffix.lower() != source.suffix.lower():
        raise UsageError(f"The copy keeps its format, so --out must end in {source.suffix}.")
    elif copy.exists() and not _is_our_copy(copy):
        raise UsageError(f"{copy} is already there: delete it, or choose another --out.")


def _is_our_copy(copy: Location) -> bool:
    """Whether an earlier repair wrote it, and nobody has touched it since."""
    try:
        first_line = (read_if_there(_record_path(copy)) or b"").partition(b"\n")[0]
        header = msgspec.json.decode(first_line, type=dict[str, int | str])
    except (OSError, msgspec.DecodeError):
        return False
    return _header(copy).items() <= header.items()


def _header(copy: Location) -> dict[str, int | str]:
    if isinstance(copy, Remote):
        return {"version": VERSION, **copy.facts()._asdict()}
    status = copy.stat()
    return {"version": VERSION, "size": status.st_size, "mtime_ns": status.st_mtime_ns}


def _record_path(copy: Location) -> Location:
    return copy.parent / ".recap" / f"{copy.name}.changes.jsonl"


def _distinct_names(inputs: Sequence[Location]) -> list[str]:
    """A second `00000.tar` becomes `2-00000.tar`."""
    names: dict[str, str] = {}
    for path in inputs:
        name, number = path.resolve().name if is_folder(path) else path.name, 1
        candidate = name
        while candidate.lower() in names:
            number += 1
            candidate = f"{number}-{name}"
        names[candidate.lower()] = candidate
    return list(names.values())
