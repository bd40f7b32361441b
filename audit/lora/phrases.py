"""The words, phrases and segments that many captions share.

A phrase can be common only if both of its shorter halves are, so each length is sought only where
the length before it was found.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recap.audit.lora.corpus import Corpus, Mask, Numbers, distinct
from recap.audit.lora.vocabulary import is_hiragana, names_nothing
from recap.audit.lora.words import Words, holds, is_unspaced, joined, words

_LONGEST_UNSPACED = 40  # characters
_PARTICLES = frozenset("のがをにはでともへや") | {"から", "まで", "です"}


class Shared(NamedTuple):
    text: str
    words: Words
    length: int
    """0 for a whole segment."""
    captions: Numbers


@dataclass(frozen=True)
class Commonness:
    """Common means a share of `least` under any one way of weighting the captions."""

    weights: Sequence[Numbers]
    least: float

    def common(self, items: Numbers, captions: Numbers, size: int) -> Iterator[tuple[int, Numbers]]:
        """Each common item with its captions, given the item and the caption of every use."""
        items, captions = np.divmod(distinct(items.astype(np.int64) * size + captions), size)
        starts = np.flatnonzero(np.diff(items, prepend=-1))
        if not len(starts):
            return
        shares = [np.add.reduceat(w[captions], starts) / w.sum() for w in self.weights]
        ends = np.append(starts[1:], len(items))
        for chosen in np.flatnonzero(np.max(shares, axis=0) >= self.least):
            yield int(items[starts[chosen]]), captions[starts[chosen] : ends[chosen]]


def shared_terms(
    corpus: Corpus, commonness: Commonness, longest: int, declared: Sequence[Words]
) -> Iterator[Shared]:
    """Phrases of up to `longest` words, shortest first, then segments."""
    unspaced = corpus.words_where(is_unspaced)[corpus.ids]
    yield from _phrases(corpus, commonness, ~unspaced, longest)
    if longest and unspaced.any():
        yield from _unspaced_phrases(corpus, commonness, unspaced, declared)
    for number, captions in commonness.common(
        corpus.segment_ids, corpus.segment_caption, corpus.size
    ):
        yield segment_term(corpus.segments[number], captions)


def segment_term(text: str, captions: Numbers) -> Shared:
    return Shared(text, words(text) if is_unspaced(text) else tuple(text.split()), 0, captions)


def _phrases(
    corpus: Corpus, commonness: Commonness, usable: Mask, longest: int
) -> Iterator[Shared]:
    width = len(corpus.vocabulary)
    places = np.flatnonzero(usable)
    shorter: list[Words] = [()]
    opening = np.zeros(len(places), np.int64)  # which of `shorter` starts at each place
    for length in range(1, longest + 1):
        codes = opening * width + corpus.ids[places + length - 1]
        common = dict(commonness.common(codes, corpus.caption[places], corpus.size))
        if not common:
            return
        shorter = [(*shorter[code // width], corpus.vocabulary[code % width]) for code in common]
        for phrase, captions in zip(shorter, common.values(), strict=True):
            yield Shared(joined(phrase), phrase, length, captions)
        kept = np.isin(codes, known := np.array(list(common)))
        places, opening = places[kept], np.searchsorted(known, codes[kept])
        grows = (np.diff(places) == 1) & (np.diff(corpus.segment[places]) == 0)
        places, opening = places[:-1][grows], opening[:-1][grows]


def _unspaced_phrases(
    corpus: Corpus, commonness: Commonness, unspaced: Mask, declared: Sequence[Words]
) -> Iterator[Shared]:
    """The longest common runs of characters between function words and declared terms.

    Where words end is unknown, so the pieces of such a run are not terms of their own, and nor is
    one character, unless it always stands alone.
    """
    usable = unspaced & ~corpus.words_where(_divides_unspaced)[corpus.ids]
    for term in declared:
        for offset in range(len(term)):
            usable[corpus.find(term, "segment") + offset] = False
    content = usable & ~corpus.words_where(is_hiragana)[corpus.ids]
    touching = content[:-1] & content[1:] & (np.diff(corpus.segment) == 0)
    in_a_run = np.append(touching, False) | np.insert(touching, 0, False)
    alone = np.bincount(corpus.ids[content & ~in_a_run], minlength=len(corpus.vocabulary))
    joined_up = np.bincount(corpus.ids[in_a_run], minlength=len(corpus.vocabulary))

    longer: dict[int, list[Words]] = {}
    for found in reversed(list(_phrases(corpus, commonness, usable, _LONGEST_UNSPACED))):
        first = corpus.numbers[found.words[0]]
        is_piece = len(found.words) == 1 and not _is_word(
            found.text, alone[first], joined_up[first]
        )
        if is_piece or is_hiragana(found.words[0]):
            continue
        rivals = longer.setdefault(len(found.captions), [])
        if not any(holds(rival, found.words) for rival in rivals):
            rivals.append(found.words)
            yield found


def _is_word(text: str, alone: int, joined_up: int) -> bool:
    is_katakana = "\u30a1" <= text[0] <= "\u30fc"
    return is_katakana or (text >= "\u3005" and alone > 4 * joined_up)


def _divides_unspaced(word: str) -> bool:
    return word in _PARTICLES if is_hiragana(word) else names_nothing(word)
