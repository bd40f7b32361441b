"""The record of the controller's rounds, and of each figure after each of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from recap.audit.targets import is_meaningful

Figures = Mapping[str, Any]


class Round(msgspec.Struct):
    round: int
    flagged: int
    changed: dict[str, int]  # captions, by kind of repair
    seconds: float


class Trace(msgspec.Struct):
    """Each figure before repair and after each round, as the steering judge sees it."""

    sums: dict[str, list[float]] = {}  # over sets; one that has stopped keeps its last value
    sets: dict[str, int] = {}

    def add(self, verdicts: Sequence[Figures]) -> None:
        for verdict in verdicts:
            if is_meaningful(verdict):
                self.sums.setdefault(verdict["figure"], []).append(verdict["value"])
                self.sets[verdict["figure"]] = 1

    def merge(self, other: "Trace") -> None:
        for figure, theirs in other.sums.items():
            mine = self.sums.get(figure, [0.0])
            steps = range(max(len(mine), len(theirs)))
            self.sums[figure] = [mine[: s + 1][-1] + theirs[: s + 1][-1] for s in steps]
            self.sets[figure] = self.sets.get(figure, 0) + other.sets[figure]

    def means(self) -> dict[str, list[float]]:
        return {f: [round(s / self.sets[f], 6) for s in sums] for f, sums in self.sums.items()}


def merge_rounds(mine: Sequence[Round], theirs: Sequence[Round]) -> list[Round]:
    """The rounds of two sets of captions as one."""
    return [_sum(a, b) if a and b else a or b for a, b in zip_longest(mine, theirs)]


def _sum(a: Round, b: Round) -> Round:
    changed = dict(Counter(a.changed) + Counter(b.changed))
    return Round(a.round, a.flagged + b.flagged, changed, round(a.seconds + b.seconds, 2))
