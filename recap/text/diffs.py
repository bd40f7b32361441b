"""Word-level differences between two captions, to show them and to carry them over to a third."""

import re
from difflib import SequenceMatcher
from typing import Literal

Piece = tuple[Literal["same", "removed", "added"], str]

_TOKEN = re.compile(r"\s*(?:[\w'’-]+|\S)")


def word_diff(before: str, after: str) -> list[Piece]:
    """Pieces that join to `before` without the added ones, and to `after` without the removed."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    pieces: list[Piece] = []
    for kind, start, end, new_start, new_end in _matcher(old, new).get_opcodes():
        if kind == "equal":
            pieces.append(("same", "".join(old[start:end])))
            continue
        if end > start:
            pieces.append(("removed", "".join(old[start:end])))
        if new_end > new_start:
            pieces.append(("added", "".join(new[new_start:new_end])))
    return pieces


def carry_over(before: str, after: str, onto: str) -> str | None:
    """`onto` with the edit that turns `before` into `after`; None if they differ at that place."""
    if onto == before:
        return after
    base = _TOKEN.findall(before)
    hunks = sorted({*_hunks(base, after), *_hunks(base, onto)})
    text, place = "", 0
    for start, end, replacement in hunks:
        if start < place:
            return None
        text, place = text + "".join(base[place:start]) + replacement, end
    return (text + "".join(base[place:])).strip()


def are_alike(one: str, other: str) -> bool:
    """Whether two texts are plainly versions of one caption."""
    return one == other or _matcher(one.lower().split(), other.lower().split()).ratio() >= 0.6


def _hunks(base: list[str], text: str) -> list[tuple[int, int, str]]:
    tokens = _TOKEN.findall(text)
    return [
        (start, end, "".join(tokens[new_start:new_end]))
        for kind, start, end, new_start, new_end in _matcher(base, tokens).get_opcodes()
        if kind != "equal"
    ]


def _matcher(old: list[str], new: list[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, old, new, autojunk=len(old) > 1000)
