"""What a repair did, for people: the changes, before and after, and what is left to do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.gallery import Gallery
from recap.audit.lora.findings import counted, some
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text, dim
from recap.audit.reports.claims import claims_blocks, claims_summary
from recap.audit.reports.lora import remembered_blocks
from recap.audit.reports.summary import MORE, clipped, headline_block
from recap.audit.reports.verdicts import STATUS, target_of
from recap.audit.targets import falls_short, is_meaningful
from recap.audit.wording import judge_name, label, shown
from recap.loop.reports.advice import next_steps
from recap.loop.reports.rounds import loop_blocks
from recap.loop.reports.run import error_blocks, stage_blocks
from recap.text.diffs import word_diff

Report = Mapping[str, Any]

_MOST_ENTRIES, _MOST_STEPS = 500, 3
_CONTEXT = 6  # unchanged words shown on each side of a change
_DIFF_LENGTH = 160  # characters of a diff in a summary
_ALWAYS_SHOWN = (
    *("frame_rate", "opening_collision", "distinct_3", "jsd", "rep_4"),
    *("claims_per_caption", "supported_per_caption", "risk"),
)


def summary_blocks(report: Report, verbose: bool = False) -> list[Block]:
    """Lay out a repair: the headline and the changes, on one screen or in full."""
    changes, suggestions = report["changes"], report["suggestions"]
    most = _MOST_ENTRIES if verbose else 2 if changes and suggestions else 3
    blocks = [
        headline_block(report),
        *remembered_blocks(report.get("remembered") or {}),
        *_entries("Changes", changes, report["changed"], most, verbose),
        *_entries("Suggestions, not made", suggestions, len(suggestions), most, verbose),
    ]
    steps = list(next_steps(report))
    if verbose:
        return [*blocks, *_steps(steps), *_details(report)]
    blocks += _steps(steps[:_MOST_STEPS], len(steps))
    blocks += [*error_blocks(report, verbose), *claims_summary(report["after"]["claims"])]
    return [*blocks, Heading("Result"), *map(Paragraph, _result(report)), dim(MORE)]


def repair_page(report: Report, gallery: Gallery) -> str:
    from recap.audit.reports.html.page import Page

    before, after = report["before"], report["after"]
    first = {result["figure"]: result["value"] for result in before["verdicts"]}
    moved = {
        result["figure"]: [first[result["figure"]], result["value"]]
        for result in after["verdicts"]
        if is_meaningful(result) and first.get(result["figure"]) is not None
    }
    trace = report["loop"]["trace"] if len(report["loop"]["rounds"]) > 1 else None
    terms = {**(after["lora"] or {}).get("fused", {}), **report["fused"]}
    fused = {term: report["fused"].get(term) for term in terms}
    subject = f"{counted(report['changed'], 'caption')} changed in {some(report['inputs'], 3)}"
    loop = {"before": before, "trace": trace or moved}
    page = Page("Caption repair", subject, after, gallery, loop, fused)
    return page.render(_details({**report, "page": None}))


def _details(report: Report) -> list[Block]:
    blocks = [*loop_blocks(report["loop"]), *_before_and_after(report)]
    if claims := report["after"]["claims"]:
        blocks += claims_blocks(claims)
    blocks += [Heading("Result"), *error_blocks(report, verbose=True)]
    blocks += stage_blocks(report.get("stages") or {}, verbose=True)
    return [*blocks, *map(Paragraph, _result(report))]


def _steps(steps: Sequence[str], total: int = 0) -> list[Block]:
    title = "Left to you" + f" ({len(steps)} of {total:,})" * (total > len(steps))
    return [Heading(title), Items(steps, numbered=True)] if steps else []


def _entries(
    title: str, entries: Sequence[Report], total: int, most: int, verbose: bool
) -> list[Block]:
    if not entries:
        return []
    if not verbose:  # the largest edits need a look most
        entries = sorted(entries, key=lambda e: -abs(len(e["before"] or "") - len(e["after"])))
    items = [
        [
            Span(entry["key"], "code"),
            Span(f": {some(entry['reasons'], _MOST_ENTRIES if verbose else 3)}\n", "dim"),
            *(_diff(entry) if verbose else _start_of(_diff(entry))),
        ]
        for entry in entries[:most]
    ]
    return [Heading(title + f" ({len(items):,} of {total:,})" * (total > len(items))), Items(items)]


def _start_of(spans: Iterator[Span]) -> Iterator[Span]:
    room = _DIFF_LENGTH
    for span in spans:
        if room <= 0:
            yield Span(" ...")
            return
        text = span.text if len(span.text) <= room else clipped(span.text, max(room, 20))
        room -= len(span.marked)
        yield Span(text, span.style)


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
        else:
            replaces = kind == "added" and place > 0 and pieces[place - 1][0] == "removed"
            yield from (Span("" if replaces else gap), Span(text, kind))


def _before_and_after(report: Report) -> list[Block]:
    before, after = report["before"], report["after"]
    earlier = {result["figure"]: result["value"] for result in before["verdicts"]}
    rows: list[list[Text]] = []
    for result in filter(is_meaningful, after["verdicts"]):
        figure, value = result["figure"], result["value"]
        moved = figure.endswith("_rate") and earlier.get(figure) != value
        if figure in _ALWAYS_SHOWN or falls_short(result) or moved:
            values = shown(figure, earlier.get(figure)), shown(figure, value)
            rows.append([label(figure), *values, target_of(result), STATUS[result["status"]]])
    for level in ("critical", "warning") if after["lora"] else ():
        counts = [str(side["lora"][level]) if side["lora"] else "-" for side in (before, after)]
        rows.append([f"{level.upper()} findings", *counts, "", ""])
    if not rows:
        return []
    blocks: list[Block] = [
        Heading(f"Before and after ({report['profile']} profile)"),
        Grid(["figure", "before", "after", "target", "verdict"], rows, (1, 2, 3)),
    ]
    if judge := after["claims"] and after["claims"]["final"]:
        steered = ", which steered the repairs and so flatters them" * judge["steered"]
        blocks.append(dim(f"Claims are judged by {judge_name(judge)}{steered}."))
    return blocks


def _result(report: Report) -> Iterator[Text]:
    total = report["after"]["surface"]["captions"]
    verb = "Changed" if report["written"] else "Would change"
    reasons = [f"{reason} ({count:,})" for reason, count in report["reasons"].items()]
    why = f": {some(reasons, 4)}" if reasons else ""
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
