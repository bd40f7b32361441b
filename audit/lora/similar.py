"""Exactly the pairs of word sets whose Jaccard similarity reaches a threshold, without trying all.

Two sets A and B reach the threshold t when they differ in at most k(|A| + |B|) words, where
k = (1 - t) / (1 + t). So each set has an allowance of k|A|. Put the words of every set in order,
rarest first, and look at the first word that A and B share:

- All the words before it differ, and are paid for from the allowances. Only the first few words of
  a set can therefore be that word, and only sets that have it there need meet.
- The words from it on are folded by XOR into 256 bits. Two foldings differ in no more bits than the
  sets do in words, so a population count rules out nearly every pair that does meet.

What is left is checked exactly. Past a limit on pairs, only the groups that they form are kept, and
sets already in one group are not compared again.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from recap.audit.lora.corpus import Numbers

_ROWS, _COLUMNS = 128, 2048  # a tile that stays in the processor's cache
_ROUNDING = 1e-6


class SimilarSets:
    """`owners` and `words` list each word of each set once, in order of set."""

    def __init__(self, owners: Numbers, words: Numbers, threshold: float, most_pairs: int) -> None:
        self._threshold, self._most_pairs = threshold, most_pairs
        self._sizes = np.bincount(owners)
        self._words = words
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._set = cache(self._build_set)
        self.pairs: dict[tuple[int, int], float] = {}
        """Every pair with its similarity, or only some if `complete` is false."""
        self.groups: Numbers = np.arange(len(self._sizes))
        """For each set, the lowest-numbered set that a chain of pairs links it to."""
        if len(owners) and threshold <= 1:
            self._index(owners, words)
            for rows, columns in self._tiles():
                self._compare(rows, columns)

    @property
    def complete(self) -> bool:
        return len(self.pairs) <= self._most_pairs

    def _index(self, owners: Numbers, words: Numbers) -> None:
        """One entry for each word that may be a pair's first in common."""
        frequency = np.bincount(words)
        rank = np.argsort(np.argsort(frequency, kind="stable"))
        ranks = np.sort(owners * len(rank) + rank[words]) % len(rank)
        position = np.arange(len(ranks)) - self._starts[owners]
        early = position <= (1 - self._threshold) * self._sizes[owners] + _ROUNDING
        chosen = np.flatnonzero(early & (np.sort(frequency)[ranks] > 1))
        chosen = chosen[self._enter(owners[chosen], ranks[chosen], position[chosen])]
        if (self._ends - np.arange(len(chosen))).clip(0).sum() > len(self._sizes) ** 2 / 2:
            # At a low threshold, pairs would meet at many words. Let every pair meet just once.
            nothing = np.zeros(len(self._sizes), np.int64)
            chosen = self._starts[self._enter(np.arange(len(nothing)), nothing, nothing)]

        last = (self._starts + self._sizes)[self._owner]
        bits = np.insert(np.uint64(1) << (ranks % 64).astype(np.uint64), 0, 0)
        quarter = np.insert((ranks >> 6) & 3, 0, 0)
        running = (np.bitwise_xor.accumulate(bits * (quarter == part)) for part in range(4))
        self._bits = [folded[last] ^ folded[chosen] for folded in running]
        self._short_bits = np.bitwise_xor.reduce(self._bits)

    def _enter(self, owners: Numbers, words: Numbers, spent: Numbers) -> Numbers:
        """Sort entries by word, then by the allowance they have left, and return that order."""
        allowance = (1 - self._threshold) / (1 + self._threshold) * self._sizes[owners]
        left = allowance - spent + _ROUNDING
        order = np.lexsort((-left, words))
        self._owner, self._word, self._left = owners[order], words[order], left[order]
        base = self._word * (2 * np.abs(left).max(initial=0) + 1)
        self._ends = np.searchsorted(base - self._left, base + self._left + 1e-3, side="right")
        return order

    def _tiles(self) -> Iterator[tuple[Numbers, slice]]:
        """Entries, and the later entries that they have enough allowance left to meet."""
        meeting = np.flatnonzero(self._ends > np.arange(1, len(self._ends) + 1))
        for start in range(0, len(meeting), _ROWS):
            rows = meeting[start : start + _ROWS]
            end = int(self._ends[rows].max())
            for first in range(int(rows[0]) + 1, end, _COLUMNS):
                yield rows, slice(first, min(first + _COLUMNS, end))

    def _compare(self, rows: Numbers, columns: slice) -> None:
        if not self.complete:
            groups = self.groups[np.concatenate([self._owner[rows], self._owner[columns]])]
            if groups.min() == groups.max():
                return
        differing = np.bitwise_count(self._short_bits[rows, None] ^ self._short_bits[columns])
        bound = np.clip(self._left[rows] + self._left[columns].max() + 1, 0, 255).astype(np.uint8)
        close = differing < bound[:, None]
        if not self.complete:
            close &= groups[: len(rows), None] != groups[len(rows) :]
        row, column = np.divmod(np.flatnonzero(close), close.shape[1])
        first, second = rows[row], column + columns.start
        meet = (first < second) & (self._word[first] == self._word[second])
        first, second = first[meet], second[meet]
        exact = sum(np.bitwise_count(b[first] ^ b[second]).astype(np.int16) for b in self._bits)
        meet = exact <= self._left[first] + self._left[second]
        self._check(self._owner[first[meet]], self._owner[second[meet]])

    def _check(self, first: Numbers, second: Numbers) -> None:
        """Candidates are taken in growing batches, since each batch may settle many others."""
        batch = _COLUMNS
        while len(first):
            found = {}
            for pair in zip(first[:batch].tolist(), second[:batch].tolist(), strict=True):
                a, b = self._set(pair[0]), self._set(pair[1])
                shared = len(a & b)
                if (similarity := shared / (len(a) + len(b) - shared)) >= self._threshold:
                    found[min(pair), max(pair)] = similarity
            if found:
                self._link(*np.array(list(found)).T)
            first, second, batch = first[batch:], second[batch:], batch * 2
            if self.complete:
                self.pairs.update(found)
            else:
                apart = self.groups[first] != self.groups[second]
                first, second = first[apart], second[apart]

    def _link(self, first: Numbers, second: Numbers) -> None:
        while (apart := self.groups[first] != self.groups[second]).any():
            ends = self.groups[first[apart]], self.groups[second[apart]]
            np.minimum.at(self.groups, np.maximum(*ends), np.minimum(*ends))
            while ((above := self.groups[self.groups]) != self.groups).any():
                self.groups = above

    def _build_set(self, number: int) -> frozenset[int]:
        start = self._starts[number]
        return frozenset(self._words[start : start + self._sizes[number]].tolist())
