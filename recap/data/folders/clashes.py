"""Images that would share a caption file or a key."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from recap.data.folders.entries import Entry, Problem
from recap.data.folders.names import folded


def settle_clashes(entries: list[Entry]) -> None:
    """Mark the entries that share a sidecar, and give every entry a key of its own."""
    # a.jpg and a.png would be given the same sidecar, if they do not have it already.
    _mark_shared(entries, [None if entry.source else folded(entry.key) for entry in entries])
    _mark_shared(entries, [entry.source if entry.row is None else None for entry in entries])
    _make_keys_unique(entries)


def _mark_shared(entries: list[Entry], sidecars: list[str | None]) -> None:
    shared = _repeated(sidecar for sidecar in sidecars if sidecar)
    for entry, sidecar in zip(entries, sidecars, strict=True):
        if sidecar in shared:
            entry.problems += (Problem("shared_caption", sidecar),)


def _make_keys_unique(entries: list[Entry]) -> None:
    for entry in entries:
        if not entry.key.isascii():  # a file name need not be valid UTF-8
            entry.key = entry.key.encode(errors="backslashreplace").decode()
    if not (repeated := _repeated(entry.key for entry in entries)):
        return
    taken = {entry.key for entry in entries} - repeated
    for entry in entries:
        if entry.key in repeated:
            entry.key = base = entry.key + Path(entry.image or entry.source or "").suffix
            copy = 1
            while entry.key in taken:
                copy += 1
                entry.key = f"{base}#{copy}"
            taken.add(entry.key)


def _repeated(names: Iterable[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if count > 1}
