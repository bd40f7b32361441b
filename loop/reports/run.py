"""The end of a run, for people and for scripts: what was done, what failed, where the files are."""

from collections.abc import Mapping
from typing import Any

from recap.audit.gallery import Gallery
from recap.audit.reports.blocks import Block, Heading, Items, Paragraph, Span
from recap.audit.reports.claims import claims_blocks
from recap.audit.reports.html.page import Page
from recap.audit.reports.sections import verdict_blocks
from recap.audit.targets import missed
from recap.loop.reports.rounds import loop_blocks

_EXAMPLES_SHOWN = 10
_UNITS = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6))


def exit_code(report: Mapping[str, Any]) -> int:
    if not report:
        return 0
    if "rank" in report:
        return 2 if report["rank"]["unreadable_shards"] else 0
    run = report["run"]
    if run["unreadable_shards"] or not (run["captioned"] or run["sidecars"]):
        return 2
    return 1 if missed(report["verdicts"]) or not run["captioned"] else 0


def summary_blocks(report: Mapping[str, Any]) -> list[Block]:
    if "rank" in report:
        return _rank_blocks(report["rank"])
    blocks: list[Block] = []
    if report["run"]["captioned"]:
        blocks += verdict_blocks(report["verdicts"], report["surface"])
    if report.get("claims"):
        blocks += claims_blocks(report["claims"] | {"riskiest": []}, brief=True)
    return [*blocks, *loop_blocks(report["loop"], report["surface"]), *_run_blocks(report["run"])]


def run_page(report: Mapping[str, Any], gallery: Gallery) -> str:
    run = report["run"]
    subject = f"{run['captioned']:,} captions by {run['model']}"
    page = Page("Captioning run", subject, report, gallery, report["loop"])
    return page.render(summary_blocks(report))


def error_blocks(run: Mapping[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    if run.get("errors"):
        causes = ", ".join(f"{cause} ({count:,})" for cause, count in run["errors"].items())
        examples = run["error_examples"][:_EXAMPLES_SHOWN]
        blocks += [
            Paragraph(Span(f"{sum(run['errors'].values()):,} failed: {causes}.", "warn")),
            Items([[Span(one["key"], "code"), f": {one['error']}"] for one in examples]),
        ]
    if run["unreadable_shards"]:
        blocks += [
            Paragraph(Span("These inputs could not be read, and have no output:", "bad")),
            Items(list(run["unreadable_shards"].values())),
        ]
    return blocks


def duration(hours: float) -> str:
    if hours < 1:
        return f"{hours * 60:.0f} minutes" if hours >= 1 / 30 else f"{hours * 3600:.0f} seconds"
    return f"{hours:,.{int(hours < 10)}f} hours"


def _rank_blocks(share: Mapping[str, Any]) -> list[Block]:
    said = (
        f"Rank {share['rank']} of {share['world_size']} finished {share['shards']:,} shards, and "
        f"{share['unfinished_shards']:,} are left. The run that finds all done writes the audit."
    )
    return [Paragraph(said), *error_blocks(share)]


def _run_blocks(run: Mapping[str, Any]) -> list[Block]:
    done = f"Captioned {run['captioned']:,} of {run['samples']:,} images"
    blocks: list[Block] = [
        Heading("Run"),
        Paragraph(f"{done} with {run['model']} (policy {run['policy']}, seed {run['seed']})."),
        *error_blocks(run),
    ]
    if run["partial"] and not run["unreadable_shards"]:
        advice = "The output is partial: a run on every input without --limit carries on from it."
        blocks.append(Paragraph(Span(advice, "warn")))
    if estimate := run["estimate"]:
        blocks.append(Paragraph(_estimate(estimate)))
    page = Span(run["page"], "code")
    if not run["sidecars"]:
        count = f"{run['shards']:,} {'table' if run['captions_only'] else 'shard'}"
        files = f"{count}{'s' * (run['shards'] != 1)} and audit.json: "
        blocks.append(Paragraph([files, Span(run["output"], "code"), ". To look at: ", page]))
    elif run["captioned"]:
        where = "The captions are with their images, and `recap undo` removes them. To look at: "
        blocks.append(Paragraph([where, page]))
    return blocks


def _estimate(estimate: Mapping[str, Any]) -> str:
    size = estimate["bytes"]
    unit, scale = next((u, s) for u, s in _UNITS if size >= s or u == "MB")
    return (
        f"Estimate for the whole input: {estimate['samples']:,} images, "
        f"{duration(estimate['hours'])} at this trial's {estimate['samples_a_second']:,.2f} a "
        f"second, and {size / scale:,.1f} {unit} of output. A trial too small to fill the engine "
        "overstates the time."
    )
