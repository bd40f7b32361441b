"""Captions as flat arrays of unit hashes, so that no measure makes a string for each word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from recap.text.units import blank

Hashes = NDArray[np.uint64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_OTHER_ODD = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
PIECE = 8  # bytes of a unit that are read at once
_FIRST_BYTES = np.array([2 ** (8 * size) - 1 for size in range(PIECE + 1)], np.uint64)


@dataclass(slots=True)
class Units:
    """The units of many captions. Those of caption i are at `bounds[i]` up to `bounds[i + 1]`."""

    data: bytes  # UTF-8, with nothing but spaces between the units
    starts: Indices  # where each unit is in `data`
    sizes: Indices
    bounds: Indices
    _hashes: Hashes | None = None

    @classmethod
    def of(cls, captions: Iterable[str]) -> "Units":
        return cls._found_in(*blank(captions))

    @classmethod
    def of_windows(cls, windows: Sequence[bytes]) -> "Units":
        """From what `Units.windows` gave."""
        return cls._found_in(b" ".join(windows), list(map(len, windows)))

    @classmethod
    def _found_in(cls, blanked: bytes, sizes: list[int]) -> "Units":
        data = b"".join((b" ", blanked, b" " * 2 * PIECE))
        inside = np.frombuffer(data, np.uint8) != ord(" ")
        edges = np.flatnonzero(inside[1:] != inside[:-1])
        starts, lengths = edges[::2] + 1, edges[1::2] - edges[::2]
        bounds = np.searchsorted(starts, offsets(np.array(sizes, np.int64) + 1) + 1)
        return cls(data, starts, lengths, bounds)

    @property
    def lengths(self) -> Indices:
        """Units in each caption."""
        return np.diff(self.bounds)

    @property
    def hashes(self) -> Hashes:
        """One for each unit. Up to eight bytes it is the unit itself, scrambled."""
        if self._hashes is None:
            hashes = self._cut_pieces(self.starts, self.sizes)
            long = np.flatnonzero(self.sizes > PIECE)
            hashes[long] += self._hash_tails(self.starts[long] + PIECE, self.sizes[long] - PIECE)
            self._hashes = mix(hashes)
        return self._hashes

    def pieces(self, places: Indices) -> Hashes:
        """The eight bytes at each place of `data`. Two aligned reads beat one that is not."""
        words = np.frombuffer(self.data, "<u8", len(self.data) // PIECE)
        word, skipped = places >> 3, ((places & 7) << 3).view(np.uint64)
        pieces: Hashes = words.take(word) >> skipped
        pieces |= words[1:].take(word) << (np.uint64(64) - skipped)
        return pieces

    def without_empty(self) -> "Units":
        """The same units, as those of the captions that have any."""
        return replace(self, bounds=np.append(self.bounds[:-1][self.lengths > 0], self.bounds[-1]))

    def windows(self, budget: int) -> list[bytes]:
        """The text of each caption's first units. No caption may be empty."""
        first = self.bounds[:-1]
        last = np.minimum(self.bounds[1:], first + budget) - 1
        ends = self.starts[last] + self.sizes[last]
        data = self.data
        return [data[a:b] for a, b in zip(self.starts[first].tolist(), ends.tolist(), strict=True)]

    def text(self, place: int, count: int) -> str:
        """The `count` units from `place` on."""
        end = self.starts[place + count - 1] + self.sizes[place + count - 1]
        return " ".join(self.data[self.starts[place] : end].decode().split())

    def grams(self, size: int, shorter: Hashes | None = None) -> Hashes:
        """A hash of the `size` units from each place on. It may run into the next caption.

        `shorter`, if given, is `grams(size - 1)`, which saves working it out again.
        """
        if size == 1:
            return self.hashes
        grams = (self.grams(size - 1) if shorter is None else shorter) * _ODD
        grams[: max(len(grams) - size + 1, 0)] += self.hashes[size - 1 :]
        return grams

    def gram_counts(self, size: int, budget: int | None = None) -> Indices:
        """How many n-grams each caption has, or each window of `budget` units."""
        lengths = self.lengths if budget is None else np.minimum(self.lengths, budget)
        return np.maximum(lengths - size + 1, 0)

    def leading(self, counts: Indices) -> Mask:
        """Marks the first `counts[i]` places of each caption."""
        runs = np.stack([counts, self.lengths - counts], axis=1).ravel()
        return np.repeat(np.tile([True, False], len(counts)), runs)

    def prefixes(self, first: Indices, end: Indices, size: int) -> Hashes:
        """A hash of up to `size` units from each of `first`, stopping short of its `end`."""
        prefixes = np.zeros(len(first), np.uint64)
        for step in range(size):
            places = first + step
            longer = prefixes * _ODD + self.hashes.take(places, mode="clip")
            prefixes = np.where(places < end, longer, prefixes)
        return prefixes

    def _cut_pieces(self, starts: Indices, sizes: Indices) -> Hashes:
        return self.pieces(starts) & _FIRST_BYTES.take(sizes, mode="clip")

    def _hash_tails(self, starts: Indices, sizes: Indices) -> Hashes:
        """A hash of each stretch of `data`: the sum of its pieces, scrambled with their places."""
        hashes = mix(self._cut_pieces(starts, sizes))
        if len(long := np.flatnonzero(sizes > PIECE)):
            counts = (sizes[long] - 1) // PIECE
            bounds, owners = offsets(counts), np.repeat(long, counts)
            skipped = (np.arange(1, bounds[-1] + 1) - np.repeat(bounds[:-1], counts)) * PIECE
            rest = self._cut_pieces(starts[owners] + skipped, sizes[owners] - skipped)
            hashes[long] += np.add.reduceat(mix(mix(rest) + skipped.view(np.uint64)), bounds[:-1])
        return hashes


def offsets(counts: Indices) -> Indices:
    """Where each of a row of runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)])


def mix(values: Hashes) -> Hashes:
    """Scramble 64-bit values, in place and one to one."""
    values *= _ODD
    values ^= values >> _HALF
    values *= _OTHER_ODD
    values ^= values >> _HALF
    return values
