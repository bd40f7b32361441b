"""The rounds of the loop as a report shows them."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from recap.audit.gallery import CHANGE_LABELS
from recap.audit.reports.blocks import Block, Heading, Paragraph, Grid

Figures = Mapping[str, Any]

_STOPS = {
    "targets met": "the targets were met",
    "no gain": "another round would gain nothing",
    "round limit": "it reached the round limit, which --rounds raises",
}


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
                *(f"{one['changed'].get(kind, 0):,}" for kind in CHANGE_LABELS),
                f"{one['seconds']:,.1f}",
            ]
            for one in loop["rounds"]
        ]
        blocks.append(
            Grid(["round", "flagged", *CHANGE_LABELS.values(), "seconds"], rows, range(1, 7))
        )
    if surface and "before" in loop:
        before = _axes(loop["before"]["surface"], loop["before"]["claims"])
        after = _axes(surface, loop["after"]["claims"])
        known = [name for name in before if None not in (before[name], after.get(name))]
        rows = [[name, f"{before[name]:.3f}", f"{after[name]:.3f}"] for name in known]
        blocks.append(Grid(["", "before", "after"], rows, (1, 2)))
    several = sum(loop["stopped"].values()) > 1
    reasons = [
        _STOPS[reason] + (f" ({count:,} of the shards)" if several else "")
        for reason, count in loop["stopped"].items()
    ]
    return [*blocks, Paragraph(f"The loop stopped because {'; '.join(reasons)}.")]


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
