"""A caption set as arrays of word numbers, which every check reads."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recap.audit.lora.words import Words, parts, segments, word_pattern, words

Numbers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_BATCH = 5_000  # segments read by one call of the word pattern


class Corpus:
    """Captions are numbered in the order given, and each distinct word and segment once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.size = len(texts)
        by_caption = list(map(segments, texts))
        self._read(by_caption)
        if both_ways := self._spelt_both_ways():
            respelt = [_split_compounds(segment, both_ways) for segment in self.segments]
            spelling = dict(zip(self.segments, respelt, strict=True))
            self._read([[spelling[segment] for segment in found] for found in by_caption])

    def _read(self, by_caption: list[list[str]]) -> None:
        self.segment_numbers: dict[str, int] = defaultdict(count().__next__)
        self.segment_ids = _numbered(chain.from_iterable(by_caption), self.segment_numbers)
        self.segment_numbers = dict(self.segment_numbers)
        self.segments = list(self.segment_numbers)
        self.segment_caption = np.repeat(np.arange(self.size), list(map(len, by_caption)))

        # Each distinct segment is cut into words once. Number 0 is the comma that ends it.
        self.numbers: dict[str, int] = defaultdict(count(1).__next__, {",": 0})
        batches: list[Numbers] = [np.zeros(0, np.int32)]
        for start in range(0, len(self.segments), _BATCH):
            text = ",".join(self.segments[start : start + _BATCH]) + ","
            batches.append(_numbered(word_pattern(text, "|,").findall(text), self.numbers))
        self.numbers = dict(self.numbers)
        self.vocabulary = list(self.numbers)
        stream = np.concatenate(batches)
        ends = np.flatnonzero(stream == 0)
        sizes = np.diff(ends, prepend=-1) - 1
        used = sizes[self.segment_ids]

        self.ids = stream[ranges((ends - sizes)[self.segment_ids], used)]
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
            for (word, pieces), opens in zip(
                compounds.items(), np.isin(openings, adjacent), strict=True
            )
            if opens and (len(pieces) == 2 or len(self.find(pieces, "segment")))
        }


def distinct(values: Numbers) -> Numbers:
    """Sorted, each once. Quicker than `np.unique`, which hashes."""
    ordered = np.sort(values)
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_new]


def ranges(starts: Numbers, sizes: Numbers) -> Numbers:
    """range(start, start + size) for each pair, end to end."""
    offsets: Numbers = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return offsets + np.arange(len(offsets))


def _numbered(items: Iterable[str], numbers: dict[str, int]) -> Numbers:
    return np.fromiter(map(numbers.__getitem__, items), np.int32)


def _split_compounds(segment: str, compounds: set[str]) -> str:
    def spaced(found: re.Match[str]) -> str:
        return " ".join(parts([found[0]])) if found[0] in compounds else found[0]

    return word_pattern(segment).sub(spaced, segment) if "_" in segment else segment
