"""The text of a caption file, read and written as people save it."""

import codecs
import os
from pathlib import Path

from recap.data.fields import tidy
from recap.data.folders.entries import Problem

MOST_BYTES = 1 << 20
BOM = Problem("bom", "UTF-8 BOM present")


def bad_encoding(offset: int) -> Problem:
    return Problem("bad_encoding", f"not valid UTF-8 (byte {offset})")


def read_sidecar(path: str) -> tuple[str, tuple[Problem, ...]]:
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
    return tidy(text), problems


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
    """`caption` with the line endings of the file `like`, and never a BOM."""
    old = like.read_bytes() if like and like.is_file() else b""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    ending = old[len(old.rstrip(b"\r\n")) :]
    return caption.encode().replace(b"\n", newline) + ending
