"""The commonest openings, phrases and duplicates, with keys of captions that have them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recap.audit.surface.counts import Counts
from recap.audit.surface.prefixes import OPENING_UNITS
from recap.audit.surface.stats import EXAMPLES, text_hashes
from recap.audit.surface.windows import Hashes, Indices, Units

LISTED = 10
PHRASE_UNITS = 4
_PHRASE_CANDIDATES = 300
_EXCERPT = 200

Row = dict[str, Any]


def commonest_openings(keys: Sequence[str], units: Units, budget: int, counts: Counts) -> list[Row]:
    """Found in a sample, and counted in the whole set."""
    first, sizes = units.bounds[:-1], np.minimum(units.lengths, min(budget, OPENING_UNITS))
    return [
        _row(units.text(first[rows[0]], sizes[rows[0]]), count, counts.total, keys, rows)
        for count, rows in _commonest(units.prefixes(first, first + sizes, OPENING_UNITS), counts)
    ]


def commonest_duplicates(keys: Sequence[str], captions: Sequence[str], counts: Counts) -> list[Row]:
    """Found in a sample, and counted in the whole set."""
    return [
        _row(excerpt(captions[rows[0]]), count, counts.total, keys, rows)
        for count, rows in _commonest(text_hashes(captions), counts)
    ]


def commonest_phrases(keys: Sequence[str], units: Units, budget: int) -> list[Row]:
    """The 4-grams that most windows of a sample hold, but for those that overlap a commoner one."""
    per_caption = units.gram_counts(PHRASE_UNITS, budget)
    places = np.flatnonzero(units.leading(per_caption))
    grams = units.grams(PHRASE_UNITS)[places]
    owners = np.repeat(np.arange(len(keys)), per_caption)
    kinds, counts = np.unique(grams, return_counts=True)
    candidates = np.argsort(-counts, kind="stable")[:_PHRASE_CANDIDATES]
    kinds = np.sort(kinds[candidates[counts[candidates] > 1]])
    if not len(kinds):
        return []
    kind_of = np.searchsorted(kinds, grams)
    found = np.flatnonzero(kinds.take(kind_of, mode="clip") == grams)
    found = found[np.argsort(kind_of[found], kind="stable")]
    phrases = []
    for group in np.split(found, np.flatnonzero(np.diff(kind_of[found])) + 1):
        rows = owners[group]
        phrases.append((rows[np.diff(rows, prepend=-1) > 0], places[group]))
    phrases.sort(key=lambda phrase: -len(phrase[0]))
    listed: list[Row] = []
    covered = np.zeros(len(units.hashes), np.bool_)
    for rows, starts in phrases:
        if len(rows) < 2 or len(listed) == LISTED:
            break
        spans = starts[:, None] + np.arange(PHRASE_UNITS)
        if covered[spans].any(axis=1).mean() < 0.5:
            listed.append(
                _row(units.text(starts[0], PHRASE_UNITS), len(rows), len(keys), keys, rows)
            )
        covered[spans] = True
    return listed


def excerpt(caption: str) -> str:
    """The start and the end of a long caption."""
    if len(caption) <= _EXCERPT:
        return caption
    return f"{caption[: _EXCERPT * 2 // 3]} ... {caption[-_EXCERPT // 3 :]}"


def _commonest(hashes: Hashes, counts: Counts) -> list[tuple[int, Indices]]:
    kinds = np.unique(hashes, return_counts=True)[0]
    totals = counts.count_of(kinds)
    best = np.argsort(-totals, kind="stable")[:LISTED]
    return [(int(totals[k]), np.flatnonzero(hashes == kinds[k])) for k in best if totals[k] > 1]


def _row(text: str, count: int, total: int, keys: Sequence[str], rows: Indices) -> Row:
    examples = [keys[row] for row in rows[:EXAMPLES]]
    return {"text": text, "count": count, "share": count / total, "keys": examples}
