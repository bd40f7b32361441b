"""Where the repaired copy of each input goes, and the record that is kept beside it."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from recap.data.files import whole_file
from recap.errors import UsageError
from recap.loop.repairing.changes import Change
from recap.loop.repairing.parts import Stored

VERSION = 1


def copy_paths(inputs: Sequence[Path], out: str) -> list[Path]:
    """Refuses any that would overwrite an input, or a file that recap did not write."""
    root = Path(out)
    is_folder = root.is_dir() or not root.suffix or out.endswith(("/", os.sep))
    if len(inputs) == 1 and (inputs[0].is_dir() or not is_folder):
        copies = [root]
    elif root.is_file():
        raise UsageError(f"--out must be a folder for several inputs, and {root} is a file.")
    else:
        copies = [root / name for name in _distinct_names(inputs)]
    for source, copy in zip(inputs, copies, strict=True):
        _check(source, copy)
    return copies


def record_copy(source: Path, copy: Path, changes: Sequence[Change]) -> Stored:
    path = _record_path(copy)
    with whole_file(path) as file:
        file.write(msgspec.json.encode(_header(copy) | {"source": source.name}) + b"\n")
        file.write(msgspec.json.Encoder().encode_lines(changes))
    return Stored(str(path))


def _check(source: Path, copy: Path) -> None:
    if copy.resolve().is_relative_to(source.resolve()):
        raise UsageError(f"--out would write into the input {source}: choose another place.")
    if source.is_dir():
        if copy.exists() and (copy.is_file() or any(copy.iterdir())):
            raise UsageError(f"{copy} is not empty: give --out a new folder.")
    elif copy.suffix.lower() != source.suffix.lower():
        raise UsageError(f"The copy keeps its format, so --out must end in {source.suffix}.")
    elif copy.exists() and not _is_our_copy(copy):
        raise UsageError(f"{copy} is already there: delete it, or choose another --out.")


def _is_our_copy(copy: Path) -> bool:
    """Whether an earlier repair wrote it, and nobody has touched it since."""
    try:
        with _record_path(copy).open("rb") as file:
            header = msgspec.json.decode(file.readline(), type=dict[str, int | str])
    except (OSError, msgspec.DecodeError):
        return False
    return _header(copy).items() <= header.items()


def _header(copy: Path) -> dict[str, int | str]:
    status = copy.stat()
    return {"version": VERSION, "size": status.st_size, "mtime_ns": status.st_mtime_ns}


def _record_path(copy: Path) -> Path:
    return copy.parent / ".recap" / f"{copy.name}.changes.jsonl"


def _distinct_names(inputs: Sequence[Path]) -> list[str]:
    """A second `00000.tar` becomes `2-00000.tar`."""
    names: dict[str, str] = {}
    for path in inputs:
        name, number = path.resolve().name if path.is_dir() else path.name, 1
        candidate = name
        while candidate.lower() in names:
            number += 1
            candidate = f"{number}-{name}"
        names[candidate.lower()] = candidate
    return list(names.values())
