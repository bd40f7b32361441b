"""How many different hashes there are: exact within a memory budget, estimated past it."""

import numpy as np

from recap.audit.surface.windows import Hashes

EXACT_UP_TO = 2**27  # 1 GiB: two million 64-unit windows in which no trigram recurs
SKETCH_SIZE = 2**22  # a standard error under 0.07%
_FEWEST_WAITING, _MOST_WAITING = 2**23, 2**24
_SORTED_AT_ONCE = 2**18


class DistinctSet:
    """A mergeable set. Past its budget it keeps one hash in `2 ** level`, the smallest.

    What it holds in the end depends on the hashes alone, not on their order or grouping.
    """

    def __init__(self, runs: list[Hashes] | None = None, level: int = 0) -> None:
        self.runs = runs or []  # each sorted; none is ever changed, so sets may share them
        self.level = level
        self._settled = 0
        self._waiting = sum(map(len, self.runs))

    @classmethod
    def of(cls, hashes: Hashes) -> "DistinctSet":
        """Sorts `hashes` in place."""
        return cls([_unique(hashes)])

    def merge(self, other: "DistinctSet") -> None:
        if other.level > self.level:
            self._thin(other.level)
        runs = other.runs if other.level == self.level else _thinned(other.runs, self.level)
        self.runs += runs
        self._waiting += sum(map(len, runs))
        if self._waiting > min(max(self._settled, _FEWEST_WAITING), _MOST_WAITING):
            self.settle()

    def count(self) -> int:
        self.settle()
        return self._settled << self.level

    def settle(self) -> None:
        """Remove repeats, a range of hashes at a time, so that no second copy is ever held."""
        if not self._waiting:
            return
        bits = ((self._settled + self._waiting) // _SORTED_AT_ONCE).bit_length()
        limits = np.arange(1, 2**bits, dtype=np.uint64) << np.uint64(64 - self.level - bits)
        ranges: list[list[Hashes]] = [[] for _ in range(2**bits)]
        while self.runs:
            run = self.runs.pop()
            cuts = np.concatenate([[0], np.searchsorted(run, limits), [len(run)]])
            for place in np.flatnonzero(np.diff(cuts)).tolist():
                ranges[place].append(run[cuts[place] : cuts[place + 1]])
        while ranges:
            if pieces := ranges.pop():
                self.runs.append(_unique(np.concatenate(pieces)))
        self._settled, self._waiting = sum(map(len, self.runs)), 0
        if self.level or self._settled > EXACT_UP_TO:
            while self._settled > SKETCH_SIZE:
                self._thin(self.level + 1)
                self._settled, self._waiting = self._waiting, 0

    def _thin(self, level: int) -> None:
        self.level, self.runs = level, _thinned(self.runs, level)
        self._settled, self._waiting = 0, sum(map(len, self.runs))


def _thinned(runs: list[Hashes], level: int) -> list[Hashes]:
    cuts = [int(np.searchsorted(run, np.uint64(2 ** (64 - level)))) for run in runs]
    return [
        run if cut == len(run) else run[:cut].copy()
        for run, cut in zip(runs, cuts, strict=True)
        if cut
    ]


def _unique(hashes: Hashes) -> Hashes:
    hashes.sort()
    first = np.ones(len(hashes), np.bool_)
    np.not_equal(hashes[1:], hashes[:-1], out=first[1:])
    return hashes.compress(first)
