"""The end of a run, for people and for scripts: what was done, what failed, where the files are."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recap.audit.reports.blocks import Block, Heading, Items, Paragraph, Span
from recap.audit.reports.claims import claims_blocks
from recap.audit.reports.sections import verdict_blocks
from recap.audit.targets import missed
from recap.loop.account import loop_blocks

_EXAMPLES_SHOWN = 10


def exit_code(report: Mapping[str, Any]) -> int:
    if not report:
        return 0
    run = report["run"]
    if run["unreadable_shards"] or not (run["captioned"] or run["sidecars"]):
        return 2
    return 1 if missed(report["verdicts"]) or not run["captioned"] else 0


def summary_blocks(report: Mapping[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    if report["run"]["captioned"]:
        blocks += verdict_blocks(report["verdicts"], report["surface"])
    if report.get("claims"):
        blocks += claims_blocks(report["claims"] | {"riskiest": []}, brief=True)
    return [*blocks, *loop_blocks(report["loop"], report["surface"]), *_run_blocks(report["run"])]


def _run_blocks(run: Mapping[str, Any]) -> list[Block]:
    done = f"Captioned {run['captioned']:,} of {run['samples']:,} images"
    blocks: list[Block] = [
        Heading("Run"),
        Paragraph(f"{done} with {run['model']} (policy {run['policy']}, seed {run['seed']})."),
    ]
    if run["errors"]:
        causes = ", ".join(f"{cause} ({count:,})" for cause, count in run["errors"].items())
        examples = run["error_examples"][:_EXAMPLES_SHOWN]
        blocks += [
            Paragraph(Span(f"{run['samples'] - run['captioned']:,} failed: {causes}.", "warn")),
            Items([[Span(one["key"], "code"), f": {one['error']}"] for one in examples]),
        ]
    if run["unreadable_shards"]:
        blocks += [
            Paragraph(Span("These inputs could not be read, and have no output:", "bad")),
            Items(list(run["unreadable_shards"].values())),
        ]
    elif run["partial"]:
        advice = "The output is partial: a run on every input without --limit carries on from it."
        blocks.append(Paragraph(Span(advice, "warn")))
    output, audit = (
        Span(run["output"], "code"),
        Span(str(Path(run["output"], "audit.json")), "code"),
    )
    if not run["sidecars"]:
        shards = f"{run['shards']:,} shard{'s' * (run['shards'] != 1)}"
        blocks.append(Paragraph([f"{shards} with a table each: ", output, ". Audit: ", audit]))
    elif run["captioned"]:
        where = "The captions are with their images, and `recap undo` removes them. Audit: "
        blocks.append(Paragraph([where, audit]))
    return blocks
