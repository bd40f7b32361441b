"""Near misses of a trigger. An ordinary word is never one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recap.audit.lora.corpus import Corpus, Numbers
from recap.audit.lora.vocabulary import is_ordinary
from recap.audit.lora.words import Words, is_unspaced, parts

_SHORTEST = 4  # letters; everything is close to a shorter trigger
_MOST_EDITS = 2
_FAR = _MOST_EDITS + 1


class NearMiss(NamedTuple):
    words: Words
    distance: int


def near_misses(corpus: Corpus, trigger: Words, declared: set[str]) -> dict[NearMiss, Numbers]:
    """Each near miss with the places where it starts. `declared` words are not mistakes."""
    if len(" ".join(trigger)) < _SHORTEST or any(map(is_unspaced, trigger)):
        return {}
    found = {*_as_one_word(corpus, trigger, declared), *_broken_in_two(corpus, trigger)}
    if len(trigger) > 1:
        found |= set(_word_by_word(corpus, trigger, declared))
    places = {miss: corpus.find(miss.words, "segment") for miss in sorted(found)}
    return {miss: starts for miss, starts in places.items() if len(starts)}


def edit_distance(first: str, second: str) -> int:
    """Levenshtein distance, or `_FAR` where it is plainly more than a typo."""
    if abs(len(first) - len(second)) >= _FAR or len(set(second).difference(first)) >= _FAR:
        return _FAR
    row = list(range(len(second) + 1))
    for letter in first:
        diagonal, row[0] = row[0], row[0] + 1
        for column, other in enumerate(second, 1):
            swap, diagonal = diagonal + (letter != other), row[column]
            row[column] = min(swap, diagonal + 1, row[column - 1] + 1)
    return row[-1]


def _is_slip(word: str, meant: str, declared: set[str]) -> bool:
    return word not in declared and word != f"{meant}'s" and not is_ordinary(word)


def _as_one_word(corpus: Corpus, trigger: Words, declared: set[str]) -> Iterator[NearMiss]:
    spellings = {" ".join(trigger), "".join(trigger)}
    lengths = range(len("".join(trigger)) - _MOST_EDITS, len(" ".join(trigger)) + _FAR)
    for word in (word for word in corpus.vocabulary[1:] if len(word) in lengths):
        distance = min([edit_distance(word, spelling) for spelling in spellings])
        if distance <= _MOST_EDITS and _is_slip(word, trigger[-1], declared):
            yield NearMiss((word,), max(distance, 1))


def _broken_in_two(corpus: Corpus, trigger: Words) -> Iterator[NearMiss]:
    """`sks 1` for `sks1`, but not `red head` for `redhead`."""
    for place, word in enumerate(trigger):
        for cut in range(1, len(word)):
            halves = tuple(half.strip("-_") for half in (word[:cut], word[cut:]))
            if (
                all(half in corpus.numbers for half in halves)
                and halves != parts([word])
                and not all(map(is_ordinary, halves))
            ):
                yield NearMiss((*trigger[:place], *halves, *trigger[place + 1 :]), 1)


def _word_by_word(corpus: Corpus, trigger: Words, declared: set[str]) -> Iterator[NearMiss]:
    """`darius kawasak` for `darius kawasaki`."""
    starts = max(len(corpus.ids) - len(trigger) + 1, 0)
    edits = np.zeros(starts, np.int64)
    for offset, meant in enumerate(trigger):
        costs = np.array([edit_distance(word, meant) for word in corpus.vocabulary])
        for number in np.flatnonzero((costs > 0) & (costs < _FAR)):
            if not _is_slip(corpus.vocabulary[number], meant, declared):
                costs[number] = _FAR
        edits += costs[corpus.ids[offset : offset + starts]]
    for start in np.flatnonzero((edits > 0) & (edits <= _MOST_EDITS)).tolist():
        yield NearMiss(corpus.words_at(start, start + len(trigger)), int(edits[start]))
