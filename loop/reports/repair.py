"""What a repair did, for people: the changes, before and after, and what is left to do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.gallery import Gallery
from recap.audit.lora.findings import counted, some
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text, dim
from recap.audit.reports.claims import claims_blocks, claims_summary
from recap.audit.reports.diffs import diff_spans
from recap.audit.reports.lora import remembered_blocks
from recap.audit.reports.summary import MORE, headline_block
from recap.audit.reports.verdicts import STATUS, target_of
from recap.audit.targets import falls_short, is_meaningful
from recap.audit.wording import judge_name, label, shown
from recap.loop.reports.advice import loose_ends, next_steps, on_suggestions
from recap.loop.reports.rounds import loop_blocks, steering_judges
from recap.loop.reports.run import error_blocks, rank_blocks, stage_blocks

Report = Mapping[str, Any]

_MOST_ENTRIES, _MOST_STEPS = 500, 3
_ALWAYS_SHOWN = (
    *("frame_rate", "opening_collision", "distinct_3", "jsd", "rep_4"),
    *("claims_per_caption", "supported_per_caption", "risk"),
)


def summary_blocks(report: Report, verbose: bool = False) -> list[Block]:
    """Lay out a repair: the headline and the changes, on one screen or in full."""
    if "rank" in report:
        return rank_blocks(report, verbose)
    changes, suggestions = report["changes"], report["suggestions"]
    steps = list(next_steps(report))
    most = _MOST_ENTRIES if verbose else 3 - bool(steps) - bool(changes and suggestions)
    blocks = [
        headline_block(report),
        *remembered_blocks(report.get("remembered") or {}),
        *_entries("Changes", changes, report["changed"], most, verbose),
        *_entries("Suggestions, not made", suggestions, len(suggestions), most, verbose),
    ]
    if verbose:
        return [*blocks, *_steps(steps), *_details(report)]
    blocks += [*_steps(steps[:_MOST_STEPS], len(steps)), Heading("Result")]
    blocks += [*error_blocks(report, verbose), *claims_summary(report["after"]["claims"])]
    return [*blocks, *map(Paragraph, _result(report, verbose)), dim(MORE)]


def repair_page(report: Report, gallery: Gallery) -> str:
    from recap.audit.reports.html import plots
    from recap.audit.reports.html.page import Task, plot_grid, set_page
    from recap.audit.reports.html.terms import terms_of

    after = report["after"]
    subject = f"{counted(report['changed'], 'caption')} changed in {some(report['inputs'], 3)}"
    details = _details({**report, "page": None})
    page = set_page("Caption repair", subject, report, gallery, details)
    page.edits_first = True
    page.tasks = [*page.tasks, *map(Task, loose_ends(report))]
    if report["suggestions"]:
        page.tasks.append(Task(on_suggestions(report), show="has a suggestion"))
    page.terms = terms_of(after["lora"], report["fused"], after["surface"]["captions"])
    trace, judge = _trace(report)
    page.rounds = plot_grid(plots.rounds(trace, after["verdicts"], judge))
    return page.render()


def _trace(report: Report) -> tuple[Mapping[str, Sequence[float]], str]:
    """Give each figure round by round, or else before and after, and name the judge."""
    claims = report["after"]["claims"]
    if len(report["loop"]["rounds"]) > 1 and report["loop"]["trace"]:
        return report["loop"]["trace"], steering_judges(claims)
    first = {result["figure"]: result["value"] for result in report["before"]["verdicts"]}
    moved = {
        result["figure"]: [first[result["figure"]], result["value"]]
        for result in report["after"]["verdicts"]
        if is_meaningful(result) and first.get(result["figure"]) is not None
    }
    return moved, judge_name(claims["final"]) if claims and claims["final"] else ""


def _details(report: Report) -> list[Block]:
    blocks = [*loop_blocks(report["loop"]), *_before_and_after(report)]
    if claims := report["after"]["claims"]:
        blocks += claims_blocks(claims)
    blocks += [Heading("Result"), *error_blocks(report, verbose=True)]
    blocks += stage_blocks(report.get("stages") or {}, verbose=True)
    return [*blocks, *map(Paragraph, _result(report, verbose=True))]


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
            *diff_spans(entry["before"], entry["after"]),
        ]
        for entry in entries[:most]
    ]
    title += f" ({len(items):,} of {total:,})" * (total > len(items))
    return [Heading(title), Items(items, most_lines=0 if verbose else 3)]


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


def _result(report: Report, verbose: bool) -> Iterator[Text]:
    total = report["after"]["surface"]["captions"]
    verb = "Changed" if report["written"] else "Would change"
    reasons = [f"{reason} ({count:,})" for reason, count in report["reasons"].items()]
    why = f": {some(reasons, 12 if verbose else 2)}" if reasons else ""
    yield f"{verb} {report['changed']:,} of {counted(total, 'caption')}{why}."
    if report["plan"]:
        yield ["Edit the plan ", Span(report["plan"], "code"), ", then carry it out with --apply."]
    elif not report["written"]:
        yield "This was a dry run: nothing was written."
    elif report["out"]:
        yield ["The repaired copy: ", Span(report["out"], "code")]
    for record in report["records"][: int(verbose)]:
        more = " (and likewise for each input)" * (len(report["records"]) > 1)
        yield ["Every change, with its reason: ", Span(record["path"], "code"), more]
    if report["page"]:
        yield ["To look at: ", Span(report["page"], "code")]
    if report["records"] and not report["out"]:
        yield "`recap undo` on the folder takes it back."
