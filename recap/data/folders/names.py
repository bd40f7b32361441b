"""Matching captions to images by name, when they are not side by side."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from recap.data.folders.entries import Entry


class Wanted(NamedTuple):
    path: str
    """POSIX, with no extension. It may start on another machine."""
    suffix: str = ""
    """In lower case, with its dot, if the extension is known."""


def folded(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def match_names(wanted: Sequence[Wanted], images: Iterable[Entry]) -> list[list[Entry]]:
    """For each name, the images whose paths end the most like it.

    A name gets none if another fits its image better, or if its neighbours fit theirs better: then
    its own image is missing, and the match is a namesake in another folder.
    """
    bases = {folded(name.path.rpartition("/")[2]) for name in wanted}
    by_ending = defaultdict(list)
    for entry in images if bases else ():
        if folded(entry.key.rpartition("/")[2]) in bases:
            for ending in _endings(entry.key):
                by_ending[ending].append(entry)
    matches = [_closest(name, by_ending) for name in wanted]
    best: dict[str | int, int] = defaultdict(int)  # by a name's folder, and by an image's id
    folders = [name.path.rpartition("/")[0] for name in wanted]
    for folder, (depth, owners) in zip(folders, matches, strict=True):
        best[folder] = max(best[folder], depth)
        for entry in owners:
            best[id(entry)] = max(best[id(entry)], depth)
    return [
        [entry for entry in owners if depth == best[id(entry)] == best[folder]]
        for folder, (depth, owners) in zip(folders, matches, strict=True)
    ]


def _closest(name: Wanted, by_ending: dict[str, list[Entry]]) -> tuple[int, list[Entry]]:
    base = name.path.rpartition("/")[2]
    for ending in _endings(name.path):
        owners = by_ending.get(ending, [])
        if owners := [e for e in owners if (e.image or "").lower().endswith(name.suffix)]:
            same_case = [entry for entry in owners if entry.key.endswith(base)]
            return ending.count("/"), same_case or owners
    return 0, []


def _endings(path: str) -> Iterator[str]:
    """Yield a path's endings: `/a/b/c`, which only the whole path matches, `a/b/c`, `b/c`, `c`."""
    ending = "/" + folded(path)
    while ending:
        yield ending
        ending = ending.partition("/")[2]
