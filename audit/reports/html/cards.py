"""What `card.html` needs worked out: a caption's marked pieces, its history and its filters."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from recap.audit.gallery import CHANGE_LABELS, Card, Mark
from recap.sample import Reason

_ABOUT_CLAIMS = ("unseen", "unsure", "unchecked")


class Edit(NamedTuple):
    label: str
    why: str
    before: str
    after: str
    anew: bool  # the two have too little in common for a diff


def pieces(card: Card) -> Iterator[tuple[str, Mark | None]]:
    """Cut a caption at its claims. They overlap, so a character goes to the shortest one."""
    owners: list[int | None] = [None] * len(card.caption)
    by_length = sorted(enumerate(card.marks), key=lambda pair: pair[1].start - pair[1].end)
    for number, mark in by_length:
        covered = slice(mark.start, mark.end)
        owners[covered] = [number] * len(owners[covered])
    start = 0
    for owner, run in groupby(owners):
        piece = card.caption[start : (start := start + len(list(run)))]
        if owner is None or not (words := piece.strip()):
            yield piece, None
        else:
            lead, _, rest = piece.partition(words)
            yield from ((lead, None), (words, card.marks[owner]), (rest, None))


def history(card: Card) -> list[Edit]:
    """Pair each change with the wording that it changed, which its reasons are about."""
    afters = [*(step.before for step in card.steps[1:]), card.caption]
    edits = []
    for step, after in zip(card.steps, afters, strict=False):
        old, new = _words(step.before), _words(after)
        # A reason about a claim of some other draft would explain nothing here.
        reasons = [r for r in step.reasons if r.kind not in _ABOUT_CLAIMS or _is_in(r, old)]
        anew = bool(old) and len(new - old) > max(len(new) / 3, 5)
        if step.before != after:
            edits.append(Edit(CHANGE_LABELS[step.kind], _listed(reasons), step.before, after, anew))
    return edits


def filters(card: Card) -> list[tuple[str, str]]:
    """List the filters that show a card, each with the heading that it goes under."""
    found = [("Set", f"set {card.group}")] * bool(card.group)
    found += [("Finding", _filter_of(finding)) for finding in card.findings]
    found += [("Finding", "has a suggestion")] * bool(card.suggestions)
    found += [("Finding", "leaves something out")] * bool(card.left_out)
    found += [("Change", CHANGE_LABELS[step.kind]) for step in card.steps]
    reasons = (reason for step in card.steps for reason in step.reasons)
    found += [("Reason for a change", f"reason: {_general(reason)}") for reason in reasons]
    return list(dict.fromkeys(found))


def _filter_of(finding: Reason) -> str:
    """Name a finding's filter: each fused term has its own, and the others one for each kind."""
    return (
        finding.kind.replace("_", " ")
        if finding.subject and finding.kind != "fused"
        else str(finding)
    )


def _general(reason: Reason) -> str:
    """Word a reason without its subject: "the judge does not see …"."""
    before, subject, after = str(reason).rpartition(reason.subject or "\0")
    return f"{before}…{after}" if subject and before else str(reason)


def _listed(reasons: Sequence[Reason]) -> str:
    """Join reasons, so that those of a kind read "the judge does not see a cup, a fork"."""
    by_kind: dict[str, list[Reason]] = {}
    for reason in dict.fromkeys(reasons):
        by_kind.setdefault(reason.kind, []).append(reason)
    return "; ".join(
        ", ".join([str(first), *(reason.subject for reason in rest)])
        for first, *rest in by_kind.values()
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))


def _is_in(reason: Reason, words: set[str]) -> bool:
    stems = {word[:4] for word in words} | {word[:3] for word in words}
    named = _words(reason.subject) - {"a", "an", "the", "some"}
    return 2 * sum(word[:4] in stems for word in named) > len(named) or not named
