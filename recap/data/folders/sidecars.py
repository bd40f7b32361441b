"""The text of a caption file, read and written as people save it."""

import codecs
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from recap.data import json_text
from recap.data.fields import (
    CAPTION_NAMES,
    caption_from,
    caption_paths,
    dig,
    find_path,
    is_absent,
    joined,
    parse_json,
    tidy,
)
from recap.data.folders.entries import Problem
from recap.errors import SampleError

MOST_BYTES = 1 << 20
BOM = Problem("bom", "UTF-8 BOM present")
# In a JSON file of many keys these are a downloader's notes, not a caption.
_VAGUE_NAMES = ("description", "alt_text", "tags")
_FEW_KEYS = 3


def bad_encoding(offset: int) -> Problem:
    return Problem("bad_encoding", f"not valid UTF-8 (byte {offset})")


def is_json(path: str | Path) -> bool:
    return str(path)[-5:].lower() == ".json"


def read_sidecar(path: str, field: str | None = None) -> tuple[str, tuple[Problem, ...]]:
    """Read a caption with its problems. `field` says where a JSON sidecar holds it."""
    try:
        raw = _first_bytes(path)
    except OSError as error:
        return "", (Problem("unreadable", f"unreadable: {error.strerror}"),)
    if len(raw) > MOST_BYTES:
        return "", (Problem("unreadable", "unreadable: over 1 MiB, too long for a caption"),)
    problems: tuple[Problem, ...] = (BOM,) if raw.startswith(codecs.BOM_UTF8) else ()
    try:
        text = raw.decode()
    except UnicodeDecodeError as error:
        text, problems = raw.decode(errors="replace"), (bad_encoding(error.start),)
    else:
        if "\0" in text:  # UTF-16 with no mark
            problems = (bad_encoding(raw.index(0)),)
    if not is_json(path):
        return tidy(text), problems
    try:
        record = parse_json(text.encode())
        way = _way_to_caption(record, field)
        value = None if way is None else dig(record, way)
        return "" if is_absent(value) else caption_from(value), problems
    except SampleError as error:
        return "", (Problem("unreadable", f"unreadable: {error}"),)


def is_json_object(path: Path) -> bool:
    return isinstance(_record(str(path)), dict)


def holds_caption(path: str, field: str | None, as_object: bool = False) -> bool:
    """Tell whether a JSON file is one image's caption, and not other facts about it."""
    record = _record(path)
    return _way_to_caption(record, field) not in (None, *[()] * as_object)


def json_sidecar_bytes(caption: str, path: Path, like: Path | None, field: str | None) -> bytes:
    """Store a caption in a JSON file. One that has none takes it where `like` has its own."""
    model = _record(str(like or path))
    way = _way_to_caption(_record(str(path)), field)
    if way is None:
        way = _way_to_caption(model, field)
        # Where the others are bare texts, this one's facts must stay.
        way = way if way or (way == () and not path.is_file()) else (field or "caption",)
    if path.is_file():
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape")
    else:
        text = "{}\n" if way else "null\n"
    return json_text.put(text, way, caption, json_text.escapes(text)).encode(
        errors="surrogateescape"
    )


def with_repeats_changed(path: Path, old: str | None, new: str) -> bytes | None:
    """Change each field of a JSON file that repeats a caption. None if no field does."""
    record = _record(str(path)) if old else None
    texts = ((way, joined(dig(record, way))) for way in caption_paths(record))
    if not (ways := [way for way, text in texts if isinstance(text, str) and tidy(text) == old]):
        return None
    text = path.read_bytes().decode(errors="surrogateescape")
    for way in ways:
        text = json_text.put(text, way, new, json_text.escapes(text))
    return text.encode(errors="surrogateescape")


def _record(path: str) -> Any:
    with suppress(OSError, SampleError):
        return parse_json(_first_bytes(path))
    return None


def _way_to_caption(record: Any, field: str | None) -> tuple[str, ...] | None:
    if not isinstance(record, dict):
        return () if record and isinstance(joined(record), str) else None
    usual = [n for n in CAPTION_NAMES if len(record) <= _FEW_KEYS or n not in _VAGUE_NAMES]
    way = find_path([record], [field.removeprefix("json.")] if field else usual)
    return way if way and isinstance(joined(dig(record, way)), str) else None


def _first_bytes(path: str) -> bytes:
    """The whole file, unless it is past the limit. `open` is slower on tiny files."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        raw = b""
        while len(raw) <= MOST_BYTES and (more := os.read(descriptor, 1 << 14)):
            raw += more
        return raw
    finally:
        os.close(descriptor)


def sidecar_bytes(caption: str, like: Path | None) -> bytes:
    """Encode a caption with the line endings of the file `like`, and never a BOM."""
    old = like.read_bytes() if like and like.is_file() else b""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    ending = old[len(old.rstrip(b"\r\n")) :]
    return caption.encode().replace(b"\n", newline) + ending
