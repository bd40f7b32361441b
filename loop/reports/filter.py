"""What a filter tells the user: how many samples stay, and why the others went."""

from collections.abc import Mapping
from typing import Any

from recap.audit.lora.findings import counted
from recap.audit.reports.blocks import Block, Items, Paragraph, Span
from recap.loop.reports import run
from recap.text.faults import FAULTS

_LABELS = {
    "unreadable": "unreadable",
    "empty": "no caption",
    "mismatch": "fits another image better",
    "where": "ruled out by --where",
    "duplicate": "same image and caption as an earlier sample",
} | {name: fault.label for name, fault in FAULTS.items()}
_SHOWN_CHARACTERS = 70


def summary_blocks(report: Mapping[str, Any], verbose: bool = False) -> list[Block]:
    if "rank" in report:
        return run.summary_blocks(report, verbose)
    verb = "Kept" if report["out"] else "Would keep"
    kept = f"{verb} {report['kept']:,} of {counted(report['samples'], 'sample')}."
    blocks: list[Block] = [Paragraph(Span(kept, "good" if report["kept"] else "bad"))]
    for reason, count in report["reasons"].items():
        rows = [row for row in report["dropped"] if row["reason"] == reason][: 50 if verbose else 1]
        blocks += [
            Paragraph(f"Dropped {count:,}: {_LABELS[reason]}."),
            Items([[Span(row["key"], "code"), _excerpt(row["caption"])] for row in rows]),
        ]
    if not report["out"]:
        return [*blocks, Paragraph("Nothing was written: give --out for a copy.")]
    more = " (and likewise for each input)" * (len(report["records"]) > 1)
    return [
        *blocks,
        Paragraph(["The copy: ", Span(report["out"], "code")]),
        Paragraph(["Every dropped sample: ", Span(report["records"][0], "code"), more]),
    ]


def _excerpt(caption: str | None) -> Span:
    text = " ".join((caption or "").split())
    short = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
    return Span(f" {short}", "dim")
