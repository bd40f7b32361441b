"""How often each hash occurs: exact within a memory budget, estimated past it."""

import numpy as np

from recap.audit.surface.windows import Hashes, Indices, Mask

EXACT_UP_TO = 3_000_000  # different hashes, at 16 bytes each
_MOST_WAITING = 1_000_000
_COMMON = 256  # a count so high that what pruning lost of it is negligible


class Counts:
    """A mergeable counter of `total` hashes.

    Past its budget it keeps the commonest, and one in `2 ** level` of all (the smallest, whose
    counts stay exact) to stand for the rare ones.
    """

    def __init__(
        self,
        hashes: Hashes | None = None,
        counts: Indices | None = None,
        total: int = 0,
        level: int = 0,
    ) -> None:
        self.hashes = np.zeros(0, np.uint64) if hashes is None else hashes
        self.counts = np.zeros(0, np.int64) if counts is None else counts
        self.total = total
        self.level = level
        self._waiting: list[tuple[Hashes, Indices]] = []
        self._waiting_size = 0

    @classmethod
    def of(cls, hashes: Hashes) -> "Counts":
        return cls(*np.unique(hashes, return_counts=True), len(hashes))

    def merge(self, other: "Counts") -> None:
        self._waiting += [(other.hashes, other.counts), *other._waiting]
        self._waiting_size += len(other.hashes) + other._waiting_size
        self.total += other.total
        self.level = max(self.level, other.level)
        if self._waiting_size > _MOST_WAITING:
            self.settle()

    def settle(self) -> "Counts":
        """Bring `hashes` (sorted) and `counts` up to date."""
        if self._waiting_size:
            parts = [(self.hashes, self.counts), *self._waiting]
            hashes = np.concatenate([hashes for hashes, _ in parts])
            order = np.argsort(hashes)
            hashes = hashes[order]
            last = np.append(hashes[1:] != hashes[:-1], True)
            running = np.cumsum(np.concatenate([counts for _, counts in parts])[order])
            self.hashes, self.counts = hashes[last], np.diff(running[last], prepend=0)
            if len(self.hashes) > EXACT_UP_TO:
                self._prune()
        self._waiting, self._waiting_size = [], 0
        return self

    def count_of(self, hashes: Hashes) -> Indices:
        self.settle()
        if not len(self.hashes):
            return np.zeros(len(hashes), np.int64)
        places = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, self.counts[places], 0)

    def top_mass(self) -> float | None:
        return top_mass(self.settle().counts, self.total)

    def distinct(self) -> float:
        return self._sum_of_powers(0)

    def collision(self) -> tuple[float, float] | None:
        """The chance that two different draws are equal, and its standard error."""
        if (n := self.total) < 2:
            return None
        squares, cubes = self._sum_of_powers(2), self._sum_of_powers(3)
        two = (squares - n) / (n * (n - 1))
        three = (cubes - 3 * squares + 2 * n) / (n * (n - 1) * max(n - 2, 1))
        variance = (4 * (n - 2) * max(three - two**2, 0) + 2 * two * (1 - two)) / (n * (n - 1))
        return two, max(variance, 0) ** 0.5

    def _sum_of_powers(self, power: int) -> float:
        counts = self.settle().counts.astype(np.float64)
        if not self.level:
            return float((counts**power).sum())
        common, rare = counts[counts >= _COMMON], counts[self._sampled() & (counts < _COMMON)]
        # A regression estimate: the sample is scaled up, then corrected by how far that misses
        # the one sum that is known, the total.
        powers, scale = rare**power, 2**self.level
        miss = self.total - common.sum() - scale * rare.sum()
        slope = (powers * rare).sum() / max((rare**2).sum(), 1)
        return float((common**power).sum() + scale * powers.sum() + slope * miss)

    def _sampled(self) -> Mask:
        return self.hashes <= np.uint64(2 ** (64 - self.level) - 1)

    def _prune(self) -> None:
        while np.count_nonzero(self._sampled()) > EXACT_UP_TO // 2:
            self.level += 1
        floor = np.sort(self.counts)[-(EXACT_UP_TO // 8)]
        kept = self._sampled() | (self.counts > floor)
        self.hashes, self.counts = self.hashes[kept], self.counts[kept]


def top_mass(counts: Indices, total: int) -> float | None:
    """The share of `total` that the 100 largest counts hold."""
    return int(np.sort(counts)[-100:].sum()) / total if total else None
