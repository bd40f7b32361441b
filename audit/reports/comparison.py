"""A comparison of several sets as blocks."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from recap.audit.headline import gravest_first
from recap.audit.lora.findings import counted, some
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text, dim
from recap.audit.reports.sections import loss_blocks
from recap.audit.reports.summary import MORE, clipped, headline_block
from recap.audit.targets import fewest_captions
from recap.audit.wording import WORDINGS, label, meaning, set_letter, shown
from recap.settings.lora import LoraSettings

Figures = Mapping[str, Any]

_SWEPT = ("eligibility", "distinct_3", "rep_4", "jsd")
_MOST_ROWS = 8


def comparison_blocks(report: Figures, settings: LoraSettings, verbose: bool) -> list[Block]:
    """Lay out a comparison: the headline, then one screen or every figure."""
    if verbose:
        return [headline_block(report), *comparison_details(report, settings)]
    comparison, marks = report["comparison"], _marks(report)
    blocks = [headline_block(report), *_sets(report)]
    rows = [row for row in _rows(comparison) if not row["figure"].startswith("pools.")]
    telling = sorted(rows, key=lambda row: (not row["best"], row["figure"] == "eligibility"))[
        :_MOST_ROWS
    ]
    if kept := [row for row in rows if row in telling]:
        blocks += [Heading("Side by side"), _table(kept, marks, with_differences=len(marks) == 2)]
    return [*blocks, *_notes(comparison, marks), *_sweep(comparison, marks), dim(MORE)]


def comparison_details(
    report: Figures, settings: LoraSettings, with_sets: bool = True
) -> list[Block]:
    """Lay out every figure of a comparison."""
    comparison, reports, marks = report["comparison"], report["compare"], _marks(report)
    blocks: list[Block] = _sets(report) if with_sets else [Paragraph(_matching(comparison))]
    blocks += (block for each in reports for block in loss_blocks(each))
    if all("meta" in each for each in reports):
        from recap.audit.reports.lora import lora_comparison_blocks

        blocks += lora_comparison_blocks(reports, settings)
    if comparison["figures"]:
        blocks += [
            Heading("Side by side" if with_sets else "Figures"),
            *_figures(comparison, marks),
        ]
        blocks += [*_notes(comparison, marks), *_sweep(comparison, marks)]
    return [*blocks, dim(report["signature"])]


def _marks(report: Figures) -> list[str]:
    return list(map(set_letter, range(len(report["compare"]))))


def _sets(report: Figures) -> list[Block]:
    comparison = report["comparison"]
    items: list[Text] = []
    for place, each in enumerate(report["compare"]):
        faults = [label(miss["figure"]) for miss in gravest_first(each["verdicts"])]
        said = f"misses {some(faults, 4)}" if faults else "misses no target"
        if critical := each.get("summary", {}).get("critical"):
            said = f"{counted(critical, 'CRITICAL finding')}; {said}"
        won = f"best on {counted(comparison['figures_won'][place], 'figure')}"
        items.append(
            [
                f"{set_letter(place)} = ",
                Span(str(PurePath(each["input"]["name"])), "code"),
                f": {counted(each['surface']['captions'], 'caption')}; ",
                Span("junk", "bad") if place in comparison["junk"] else won,
                f"; {said}.",
                *(
                    Span(f"\n{clipped(one['caption'], 90)}", "dim")
                    for one in each["surface"].get("sample", [])[:1]
                ),
            ]
        )
    return [Items(items), Paragraph(_matching(comparison))]


def _matching(comparison: Figures) -> str:
    shared, n = comparison["shared_keys"], comparison["n"]
    how = "paired by key" if comparison["paired"] else "not paired"
    return (
        f"Keys in every set: {shared:,}. Compared on {counted(n, 'caption')} each, {how}, "
        f"at a budget of {comparison['budget']} words."
    )


def _rows(comparison: Figures) -> list[Figures]:
    """Pick the figures that some set has, and that there are enough captions for."""
    rows = (row for row in comparison["figures"] if any(row["values"]))
    return [row for row in rows if comparison["n"] >= fewest_captions(row["figure"])]


def _figures(comparison: Figures, marks: Sequence[str]) -> list[Block]:
    rows = _rows(comparison)
    if len(marks) == 2:
        blocks: list[Block] = [_table(rows, marks, with_differences=True)]
    else:
        changes = [[label(row["figure"]), *_from_first(row)] for row in rows]
        header = ["", *(f"{mark} - {marks[0]}" for mark in marks[1:])]
        blocks = [
            _table(rows, marks, with_differences=False),
            Heading("Differences, with 95% intervals"),
            Grid(header, changes, range(1, len(header))),
        ]
    figures = (row["figure"] for row in comparison["figures"])
    too_few = [f for f in figures if comparison["n"] < fewest_captions(f) and f in WORDINGS]
    if too_few:
        blocks.append(dim(f"Too few captions to compare: {', '.join(map(label, too_few))}."))
    return blocks


def _notes(comparison: Figures, marks: Sequence[str]) -> list[Block]:
    blocks: list[Block] = []
    if comparison["junk"]:
        blocks.append(dim("Junk wins nothing: nonsense scores well on variety."))
    if any(won := comparison.get("pools_won") or ()):
        counts = ", ".join(f"{mark} {count}" for mark, count in zip(marks, won, strict=True))
        pools = sum(row["figure"].endswith(".jsd") for row in comparison["figures"])
        blocks.append(Paragraph(f"Pools won by JSD, of {pools}: {counts}."))
    if any(row["no_winner"] == "unequal lengths" for row in _rows(comparison)):
        lengths = " and ".join(f"{length:.1f}" for length in comparison["mean_window_units"])
        blocks.append(
            Paragraph(
                f"The windows hold {lengths} words on average, so no winner is named where length "
                f"matters. They are equally long at --budget {comparison['fair_budget']}."
            )
        )
    return blocks


def _table(rows: Sequence[Figures], marks: Sequence[str], *, with_differences: bool) -> Grid:
    header = ["", *marks, *[f"{marks[1]} - {marks[0]} (95% interval)"] * with_differences, "better"]
    cells: list[list[Text]] = [
        [
            label(row["figure"]),
            *(shown(row["figure"], value) for value in row["values"]),
            *(_from_first(row) if with_differences else ()),
            _winner(row, marks),
        ]
        for row in rows
    ]
    remarks = [meaning(row["figure"]) for row in rows]
    return Grid(header, cells, range(1, len(header) - 1), remarks)


def _from_first(row: Figures) -> list[str]:
    cells = []
    for each in row["differences"][: len(row["values"]) - 1]:
        ends = " to ".join(shown(row["figure"], end, "+") for end in each["interval"] or ())
        cells.append(shown(row["figure"], each["difference"], "+") + (ends and f" ({ends})"))
    return cells


def _winner(row: Figures, marks: Sequence[str]) -> Span:
    if row["best"]:
        return Span(" and ".join(marks[place] for place in row["best"]), "good")
    said = {"neither is better": "", "junk": "none (junk)"}
    why: str = row["no_winner"]
    return Span(said.get(why, why), "dim")


def _sweep(comparison: Figures, marks: Sequence[str]) -> list[Block]:
    cells: list[list[Text]] = [
        [
            label(figure),
            str(window["budget"]),
            *(shown(figure, value) for value in row["values"]),
            _winner(row, marks),
        ]
        for figure in _SWEPT
        for window in comparison["sweep"]
        for row in window["figures"]
        if row["figure"] == figure
    ]
    header = ["", "budget", *marks, "better"]
    return [Heading("By budget"), Grid(header, cells, range(1, len(header) - 1))] if cells else []
