"""A repair's account for people: the changes, before and after, and what is left to do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.lora.findings import counted, some
from recap.audit.reports.blocks import Block, Heading, Items, Paragraph, Span, Style, Grid, Text
from recap.audit.wording import label, shown
from recap.loop.reports.advice import next_steps
from recap.loop.reports.rounds import loop_blocks
from recap.text.diffs import word_diff

Report = Mapping[str, Any]

_MOST_IN_A_DRY_RUN, _MOST_ONCE_WRITTEN = 500, 5
_CONTEXT = 6  # unchanged words shown on each side of a change
_ALWAYS_SHOWN = (
    *("frame_rate", "opening_collision", "distinct_3", "jsd", "rep_4"),
    *("claims_per_caption", "supported_per_caption", "risk"),
)
_STYLES: dict[str, Style] = {"missed": "bad", "met": "good"}


def summary_blocks(report: Report) -> list[Block]:
    most = _MOST_ONCE_WRITTEN if report["written"] else _MOST_IN_A_DRY_RUN
    blocks = [
        *_entries("Changes", report["changes"], report["changed"], most),
        *_entries("Suggestions, not made", report["suggestions"], len(report["suggestions"]), most),
        *loop_blocks(report["loop"]),
        *_before_and_after(report),
    ]
    if steps := list(next_steps(report)):
        blocks += [Heading("Left to you"), Items(steps, numbered=True)]
    return [*blocks, Heading("Result"), *map(Paragraph, _result(report))]


def _entries(title: str, entries: Sequence[Report], total: int, most: int) -> list[Block]:
    if not entries:
        return []
    items = [
        [Span(e["key"], "code"), Span(f": {'; '.join(e['reasons'])}\n", "dim"), *_diff(e)]
        for e in entries[:most]
    ]
    blocks: list[Block] = [Heading(title), Items(items)]
    if total > most:
        blocks.append(Paragraph(Span(f"... and {total - most:,} more.", "dim")))
    return blocks


def _diff(entry: Report) -> Iterator[Span]:
    pieces = word_diff(*(" ".join((entry[side] or "").split()) for side in ("before", "after")))
    for place, (kind, text) in enumerate(pieces):
        gap, text = " " * text[:1].isspace(), " ".join(text.split())
        if kind == "same":
            words = text.split(" ")
            head = words[:_CONTEXT] if place else []
            tail = words[-_CONTEXT:] if place < len(pieces) - 1 else []
            is_long = len(words) > len(head) + len(tail) + _CONTEXT
            yield Span(gap + (" ".join([*head, "...", *tail]) if is_long else text))
        elif kind == "removed":
            yield Span(f"{gap}[-{text}-]", "bad")
        else:
            follows_a_removal = place > 0 and pieces[place - 1][0] == "removed"
            yield Span(f"{'' if follows_a_removal else gap}{{+{text}+}}", "good")


def _before_and_after(report: Report) -> list[Block]:
    before, after = report["before"], report["after"]
    earlier = {verdict["figure"]: verdict["value"] for verdict in before["verdicts"]}
    rows: list[list[Text]] = []
    for verdict in after["verdicts"]:
        figure, value, status = verdict["figure"], verdict["value"], verdict["status"]
        moved = figure.endswith("_rate") and earlier.get(figure) != value
        if value is not None and (figure in _ALWAYS_SHOWN or status == "missed" or moved):
            sign = "at most" if verdict["bound"] == "at_most" else "at least"
            target = f"{sign} {shown(figure, verdict['target'])}" if status in _STYLES else ""
            word = Span(status, _STYLES[status]) if status in _STYLES else Span("informs", "dim")
            values = shown(figure, earlier.get(figure)), shown(figure, value)
            rows.append([label(figure), *values, target, word])
    for level in ("critical", "warning") if after["lora"] else ():
        counts = [str(side["lora"][level]) if side["lora"] else "-" for side in (before, after)]
        rows.append([f"{level.upper()} findings", *counts, "", ""])
    if not rows:
        return []
    blocks: list[Block] = [
        Heading(f"Before and after ({report['profile']} profile)"),
        Grid(["", "before", "after", "target", ""], rows, (1, 2)),
    ]
    if judge := after["claims"] and after["claims"]["final"]:
        steered = ", which steered the repairs and so flatters them" * judge["steered"]
        blocks.append(Paragraph(Span(f"Claims are judged by {judge['model']}{steered}.", "dim")))
    return blocks


def _result(report: Report) -> Iterator[Text]:
    total = report["after"]["surface"]["captions"]
    verb = "Changed" if report["written"] else "Would change"
    reasons = [f"{reason} ({count:,})" for reason, count in report["reasons"].items()]
    why = f": {some(reasons, 6)}" if reasons else ""
    yield f"{verb} {report['changed']:,} of {counted(total, 'caption')}{why}."
    if report["plan"]:
        yield ["Edit the plan ", Span(report["plan"], "code"), ", then carry it out with --apply."]
    elif not report["written"]:
        yield "This was a dry run: nothing was written."
    elif report["out"]:
        yield ["The repaired copy: ", Span(report["out"], "code")]
    for record in report["records"][:1]:
        more = " (and likewise for each input)" * (len(report["records"]) > 1)
        yield ["Every change, with its reason: ", Span(record["path"], "code"), more]
    if report["page"]:
        yield ["To look at: ", Span(report["page"], "code")]
    if report["records"] and not report["out"]:
        yield "`recap undo` on the folder takes it back."
