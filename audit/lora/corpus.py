"""A caption set as arrays of word numbers, which every check reads."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recap.audit.lora.words import Words, parts, pieces, trimmed, word_pattern, words

Numbers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_BATCH = 5_000  # segments split at a time, to bound the memory of their strings


class Corpus:
    """Captions are numbered in the order given, and each distinct word and segment once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.size = len(texts)
        raw: dict[str, int] = defaultdict(count().__next__)
        piece_ids, sizes = array("i"), []
        for text in texts:
            piece_ids.extend(map(raw.__getitem__, found := pieces(text)))
            sizes.append(len(found))
        uses = np.asarray(piece_ids), np.repeat(np.arange(self.size), sizes)
        segments = list(map(trimmed, raw))
        self._read(segments, *uses)
        if both_ways := self._spelt_both_ways():
            self._read([_split_compounds(segment, both_ways) for segment in segments], *uses)

    def _read(self, segments: list[str], piece_ids: Numbers, piece_caption: Numbers) -> None:
        """`segments` is what each distinct piece comes to. Number 0 is the blank segment."""
        numbering = defaultdict(count(1).__next__, {"": 0})
        segment_ids = _numbered(segments, numbering)[piece_ids]
        self.segment_ids = segment_ids[segment_ids > 0]
        self.segment_caption = piece_caption[segment_ids > 0]
        self.segment_numbers, self.segments = dict(numbering), list(numbering)
        stream, self.numbers = _words_of(self.segments)
        self.vocabulary = list(self.numbers)
        self.ids, used = _runs(stream, 0, self.segment_ids)
        """Every word of every caption."""
        self.caption = np.repeat(self.segment_caption.astype(np.int32), used)
        """The caption of each word."""
        self.segment = np.repeat(np.arange(len(used), dtype=np.int32), used)
        """Equal for the words of one segment."""
        self.lengths = np.bincount(self.caption, minlength=self.size)
        self.starts = np.concatenate([[0], np.cumsum(self.lengths)])

    @cached_property
    def postings(self) -> tuple[Numbers, Numbers]:
        """(captions, words): each word of each caption once, in order of caption."""
        return np.divmod(
            distinct(self.caption * np.int64(len(self.vocabulary)) + self.ids), len(self.vocabulary)
        )

    def words_at(self, start: int, end: int) -> Words:
        return tuple(self.vocabulary[number] for number in self.ids[start:end].tolist())

    def words_of(self, caption: int) -> Words:
        return self.words_at(self.starts[caption], self.starts[caption + 1])

    def spelt(self, term: str) -> Words:
        """The words of a term, with spaces or underscores as this set has them."""
        given = words(term)
        for spelling in (given, ("_".join(parts(given)),), parts(given)):
            if len(self.find(spelling)):
                return spelling
        return given

    def find(self, term: Words, within: str = "caption") -> Numbers:
        """Where each use of a term starts. It stays within one "caption" or one "segment"."""
        if not term or any(word not in self.numbers for word in term):
            return np.zeros(0, np.int64)
        last = len(term) - 1
        places = np.flatnonzero(self.ids[: max(len(self.ids) - last, 0)] == self.numbers[term[0]])
        for offset, word in enumerate(term[1:], 1):
            places = places[self.ids[places + offset] == self.numbers[word]]
        unit = self.segment if within == "segment" else self.caption
        return np.compress(unit[places] == unit[places + last], places)

    def mask(self, captions: Numbers) -> Mask:
        chosen = np.zeros(self.size, bool)
        chosen[captions] = True
        return chosen

    def holding(self, term: Words) -> Mask:
        return self.mask(self.caption[self.find(term)])

    def words_where(self, test: Callable[[str], bool]) -> Mask:
        """For each word number, whether the word passes."""
        return np.fromiter(map(test, self.vocabulary), bool, len(self.vocabulary))

    def _spelt_both_ways(self) -> set[str]:
        """Each `blue_hair` whose `blue hair` is in the set too."""
        compounds = {
            word: parts([word])
            for word in self.vocabulary
            if "_" in word and all(piece in self.numbers for piece in parts([word]))
        }
        if not compounds:
            return set()
        width = np.int64(len(self.vocabulary))
        adjacent = (self.ids[:-1] * width + self.ids[1:])[self.segment[:-1] == self.segment[1:]]
        openings = [self.numbers[p[0]] * width + self.numbers[p[1]] for p in compounds.values()]
        return {
            word
            for (word, spaced), opens in zip(
                compounds.items(), np.isin(openings, adjacent), strict=True
            )
            if opens and (len(spaced) == 2 or len(self.find(spaced, "segment")))
        }


def distinct(values: Numbers) -> Numbers:
    """Sorted, each once. Quicker than `np.unique`, which hashes."""
    ordered = np.sort(values)
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_new]


def _words_of(segments: list[str]) -> tuple[Numbers, dict[str, int]]:
    """The words of the segments, with a 0 after each segment, and the number of each word.

    The word pattern is slow, so it reads each distinct stretch between spaces only once.
    """
    stretches: dict[str, int] = defaultdict(count().__next__)
    batches = [
        _numbered((" , ".join(segments[start : start + _BATCH]) + " ,").split(), stretches)
        for start in range(0, len(segments), _BATCH)
    ]
    text = " ".join(stretches) + " "
    numbers = defaultdict(count(1).__next__, {",": 0, " ": -1})
    stream = _numbered(word_pattern(text, "|[, ]").findall(text), numbers)
    del numbers[" "]
    return _runs(stream, -1, np.concatenate(batches))[0], dict(numbers)


def _runs(stream: Numbers, end: int, wanted: Numbers) -> tuple[Numbers, Numbers]:
    """Cut `stream` at each `end`. Gives the wanted runs end to end, and the size of each."""
    ends = np.flatnonzero(stream == end)
    sizes = np.diff(ends, prepend=-1) - 1
    starts, sizes = (ends - sizes)[wanted], sizes[wanted]
    places = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return stream[places + np.arange(len(places))], sizes


def _numbered(items: Iterable[str], numbers: dict[str, int]) -> Numbers:
    return np.fromiter(map(numbers.__getitem__, items), np.int32)


def _split_compounds(segment: str, compounds: set[str]) -> str:
    def spaced(found: re.Match[str]) -> str:
        return " ".join(parts([found[0]])) if found[0] in compounds else found[0]

    return word_pattern(segment).sub(spaced, segment) if "_" in segment else segment
