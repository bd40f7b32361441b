"""The rounds of the loop as a report shows them."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from recap.audit.gallery import CHANGE_LABELS
from recap.audit.reports.blocks import Block, Grid, Heading, Paragraph
from recap.audit.wording import judge_name, label, shown

Figures = Mapping[str, Any]

_WORDED = ("frame_rate", "opening_collision", "distinct_3", "rep_4")
_JUDGED = ("supported_per_caption", "risk")
_STOPS = {
    "targets met": "no target was missed",
    "none missed": "no target was missed",
    "no judge": "every steering judge was set aside",
    "no gain": "another round would gain nothing",
    "round limit": "it reached the round limit, which --rounds raises",
}


def loop_blocks(loop: Figures, surface: Figures | None = None) -> list[Block]:
    """Lay out a report's `loop` object. `surface` holds the figures after the last round."""
    if not loop["stopped"]:
        return []
    blocks: list[Block] = [Heading("Repairs")]
    if loop["rounds"]:
        kinds = [k for k in CHANGE_LABELS if any(one["changed"].get(k) for one in loop["rounds"])]
        rows = [
            [
                str(one["round"]),
                f"{one['flagged']:,}",
                *(f"{one['changed'].get(kind, 0):,}" for kind in kinds),
                f"{one['seconds']:,.1f}",
            ]
            for one in loop["rounds"]
        ]
        blocks.append(
            Grid(
                ["round", "flagged", *map(CHANGE_LABELS.__getitem__, kinds), "seconds"],
                rows,
                range(1, 3 + len(kinds)),
            )
        )
    if surface and "before" in loop:
        before = _axes(loop["before"]["surface"], loop["before"]["claims"])
        after = _axes(surface, loop["after"]["claims"])
        rows = [
            [label(name) + _by(name, loop), shown(name, before[name]), shown(name, after[name])]
            for name in before
            if None not in (before[name], after[name])
        ]
        blocks.append(Grid(["", "before", "after"], rows, (1, 2)))
    several = sum(loop["stopped"].values()) > 1
    reasons = [
        _STOPS[reason] + (f" ({count:,} of the shards)" if several else "")
        for reason, count in loop["stopped"].items()
    ]
    return [*blocks, Paragraph(f"The loop stopped because {'; '.join(reasons)}.")]


def steering_judges(claims: Figures | None) -> str:
    """Name the judges whose figures a loop's trace holds."""
    names = [judge_name(one) for one in (claims["judges"] if claims else ()) if one["steered"]]
    return f"{' and '.join(names) or 'the judge'}, which steered"


def _by(figure: str, loop: Figures) -> str:
    if figure not in _JUDGED:
        return ""
    return f", by {judge_name(loop['after']['claims']['final'])}, which steered"


def _axes(surface: Figures, claims: Figures | None) -> dict[str, float | None]:
    distances = [p["jsd"] for p in surface.get("pools", {}).values() if p["jsd"] is not None]
    judge = (claims and claims["final"]) or {}
    return {
        **{name: surface.get(name) for name in _WORDED},
        "jsd": fmean(distances) if distances else None,
        "claims_per_caption": claims["per_caption"] if claims else None,
        **{name: judge.get(name) for name in _JUDGED},
    }
