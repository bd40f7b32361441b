"""What the loop did: each round, the figures before and after, and why it stopped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

import msgspec

from recap.audit.reports.blocks import Block, Heading, Paragraph, Table

Figures = Mapping[str, Any]

_STOPS = {
    "targets met": "the targets were met",
    "no gain": "another round would gain nothing",
    "round limit": "it reached the round limit, which --rounds raises",
}
KINDS = {
    "text": "text edited",
    "claims": "claims removed",
    "additions": "things added",
    "recaption": "recaptioned",
}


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
            if verdict["value"] is not None and verdict["status"] != "meaningless":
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


def loop_blocks(loop: Figures, surface: Figures | None = None) -> list[Block]:
    """For a report's `loop` object. `surface` holds the figures after the last round."""
    if not loop["stopped"]:
        return []
    blocks: list[Block] = [Heading("Repairs")]
    if loop["rounds"]:
        rows = [
            [
                str(one["round"]),
                f"{one['flagged']:,}",
                *(f"{one['changed'].get(kind, 0):,}" for kind in KINDS),
                f"{one['seconds']:,.1f}",
            ]
            for one in loop["rounds"]
        ]
        blocks.append(Table(["round", "flagged", *KINDS.values(), "seconds"], rows, range(1, 7)))
    if surface and "before" in loop:
        before = _axes(loop["before"]["surface"], loop["before"]["claims"])
        after = _axes(surface, loop["after"]["claims"])
        known = [name for name in before if None not in (before[name], after.get(name))]
        rows = [[name, f"{before[name]:.3f}", f"{after[name]:.3f}"] for name in known]
        blocks.append(Table(["", "before", "after"], rows, (1, 2)))
    several = sum(loop["stopped"].values()) > 1
    reasons = [
        _STOPS[reason] + (f" ({count:,} of the shards)" if several else "")
        for reason, count in loop["stopped"].items()
    ]
    return [*blocks, Paragraph(f"The loop stopped because {'; '.join(reasons)}.")]


def _sum(a: Round, b: Round) -> Round:
    changed = dict(Counter(a.changed) + Counter(b.changed))
    return Round(a.round, a.flagged + b.flagged, changed, round(a.seconds + b.seconds, 2))


def _axes(surface: Figures, claims: Figures) -> dict[str, float | None]:
    distances = [p["jsd"] for p in surface.get("pools", {}).values() if p["jsd"] is not None]
    judge = claims["final"] or {}
    return {
        "frames": surface.get("frame_rate"),
        "opening collision": surface.get("opening_collision"),
        "Distinct-3": surface.get("distinct_3"),
        "repeated 4-grams": surface.get("rep_4"),
        "distance to prompts": fmean(distances) if distances else None,
        "claims a caption": claims["per_caption"],
        "supported, by the steering judge": judge.get("supported_per_caption"),
        "risk, by the steering judge": judge.get("risk"),
    }
