"""The text of a caption file, read and written as people save it."""

import codecs
from pathlib import Path

from recap.data.fields import tidy
from recap.data.folders.entries import Problem

MOST_BYTES = 1 << 20
BOM = Problem("bom", "UTF-8 BOM present")


def bad_encoding(offset: int) -> Problem:
    return Problem("bad_encoding", f"not valid UTF-8 (byte {offset})")


def read_sidecar(path: str) -> tuple[str, tuple[Problem, ...]]:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a million Paths are slow)
            raw = b""
            while len(raw) <= MOST_BYTES and (more := file.read(1 << 16)):
                raw += more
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


def sidecar_bytes(caption: str, like: Path | None) -> bytes:
    """`caption` with the line endings of the file `like`, and never a BOM."""
    old = like.read_bytes() if like and like.is_file() else b""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    ending = old[len(old.rstrip(b"\r\n")) :]
    return caption.encode().replace(b"\n", newline) + ending
