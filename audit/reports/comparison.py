"""A comparison of several sets as blocks."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from recap.audit.reports.blocks import Block, Heading, Items, Paragraph, Span, Grid, Text
from recap.audit.reports.sections import loss_blocks
from recap.audit.targets import fewest_captions, missed
from recap.audit.wording import label, shown
from recap.settings.lora import LoraSettings

Figures = Mapping[str, Any]

_SWEPT = ("eligibility", "distinct_3", "rep_4", "jsd")


def comparison_blocks(report: Figures, settings: LoraSettings | None = None) -> list[Block]:
    comparison, reports = report["comparison"], report["compare"]
    marks = [chr(ord("A") + p) if len(reports) <= 26 else f"#{p + 1}" for p in range(len(reports))]
    blocks: list[Block] = []
    if all("meta" in each for each in reports):
        from recap.audit.reports.lora import lora_comparison_blocks

        blocks += [*lora_comparison_blocks(reports, settings or LoraSettings()), Heading("Surface")]
    blocks += [
        Paragraph(Span(_headline(comparison, marks), "strong")),
        Items([_set(mark, each) for mark, each in zip(marks, reports, strict=True)]),
        *(block for each in reports for block in loss_blocks(each)),
        Paragraph(_matching(comparison)),
    ]
    if comparison["figures"]:
        blocks += [
            Heading("Side by side"),
            *_figures(comparison, marks),
            *_sweep(comparison, marks),
        ]
    return [*blocks, Paragraph(Span(report["signature"], "dim"))]


def _headline(comparison: Figures, marks: Sequence[str]) -> str:
    winners = [
        row["winner"] for row in comparison["figures"] if not row["figure"].startswith("pools.")
    ]
    won = [f"{mark} on {winners.count(p)}" for p, mark in enumerate(marks) if p in winners]
    return f"Figures won: {', '.join(won)}." if won else "No set is clearly better on any figure."


def _set(mark: str, report: Figures) -> Text:
    misses = ", ".join(map(label, missed(report["verdicts"]))) or "no target"
    name = str(PurePath(report["input"]["name"]))
    return [
        f"{mark} = ",
        Span(name, "code"),
        f": {report['surface']['captions']:,} captions; misses {misses}.",
    ]


def _matching(comparison: Figures) -> str:
    shared, n = comparison["shared_keys"], comparison["n"]
    how = "paired by key" if comparison["paired"] else "not paired"
    return (
        f"Keys in every set: {shared:,}. Compared on {n:,} captions each, {how}, "
        f"at a budget of {comparison['budget']} words."
    )


def _figures(comparison: Figures, marks: Sequence[str]) -> list[Block]:
    rows = [row for row in comparison["figures"] if any(row["values"])]
    too_few = [row for row in rows if comparison["n"] < fewest_captions(row["figure"])]
    rows = [row for row in rows if row not in too_few]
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
    if too_few:
        names = [label(row["figure"]) for row in too_few if not row["figure"].startswith("pools.")]
        blocks.append(
            Paragraph(Span(f"Meaningless for so few captions: {', '.join(names)}.", "dim"))
        )
    if (won := comparison["pools_won"]) is not None:
        counts = ", ".join(f"{mark} {count}" for mark, count in zip(marks, won, strict=True))
        pools = sum(row["figure"].endswith(".jsd") for row in comparison["figures"])
        blocks.append(Paragraph(f"Pools won by JSD, of {pools}: {counts}."))
    if any(row["no_winner"] == "unequal lengths" for row in rows):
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
    return Grid(header, cells, range(1, len(header) - 1))


def _from_first(row: Figures) -> list[str]:
    cells = []
    for each in row["differences"][: len(row["values"]) - 1]:
        ends = " to ".join(shown(row["figure"], end, "+") for end in each["interval"] or ())
        cells.append(shown(row["figure"], each["difference"], "+") + (ends and f" ({ends})"))
    return cells


def _winner(row: Figures, marks: Sequence[str]) -> Span:
    if row["winner"] is not None:
        return Span(marks[row["winner"]], "good")
    return Span("" if row["no_winner"] == "neither is better" else row["no_winner"], "dim")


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
