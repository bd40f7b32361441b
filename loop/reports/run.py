"""The end of a run, for people and for scripts: what was done, what failed, where the files are."""

from collections.abc import Mapping, Sequence
from typing import Any

from recap.audit.gallery import Gallery
from recap.audit.lora.findings import counted, some
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, dim
from recap.audit.reports.claims import claims_blocks, claims_summary
from recap.audit.reports.summary import MORE, caption_blocks, headline_block
from recap.audit.reports.verdicts import verdict_blocks, verdict_summary
from recap.audit.targets import missed
from recap.loop.reports.advice import lora_steps
from recap.loop.reports.rounds import loop_blocks, steering_judges

Report = Mapping[str, Any]

_FEW = 4  # captions
_UNITS = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6))


def summary_blocks(report: Report, verbose: bool = False) -> list[Block]:
    """Lay out a run: the headline and a few captions, then one screen or every figure."""
    if "rank" in report:
        return rank_blocks(report, verbose)
    run = report["run"]
    steps, results = list(lora_steps(report.get("lora"), {})), report["verdicts"]
    is_crowded = bool(steps or run["errors"] or run["unreadable_shards"] or run["estimate"])
    is_tiny = run["captioned"] <= _FEW  # its captions say more than its figures
    most, lines = (_FEW, 0) if verbose else (2, 2) if is_crowded else (_FEW, 3 if is_tiny else 2)
    blocks = [headline_block(report), *caption_blocks(report, most, lines, run.get("examples"))]
    if steps:
        blocks += [Heading("Left to you"), Items(steps if verbose else steps[:2], numbered=True)]
    if verbose:
        return [*blocks, *_details(report)]
    if missed(results) or not (is_tiny or steps):
        blocks += verdict_summary(results, most=3)
    blocks += claims_summary(report["claims"])
    return [*blocks, *_run_blocks(run, verbose=False), dim(MORE)]


def run_page(report: Report, gallery: Gallery) -> str:
    from recap.audit.reports.html import plots
    from recap.audit.reports.html.page import plot_grid, set_page
    from recap.audit.reports.html.terms import terms_of

    run = report["run"]
    subject = f"{counted(run['captioned'], 'caption')} by {run['model']}"
    page = set_page("Captioning run", subject, report, gallery, _details(report))
    page.terms = terms_of(report.get("lora"), {}, report["surface"]["captions"])
    judge = steering_judges(report["claims"])
    page.rounds = plot_grid(plots.rounds(report["loop"]["trace"], report["verdicts"], judge))
    return page.render()


def error_blocks(run: Report, verbose: bool = True) -> list[Block]:
    """Name the samples that failed, and the inputs that could not be read."""
    blocks: list[Block] = []
    most = 10 if verbose else 2
    if run.get("errors"):
        causes = [f"{cause} ({count:,})" for cause, count in run["errors"].items()]
        said = f"{sum(run['errors'].values()):,} failed: {some(causes, 2 * most)}."
        examples = run["error_examples"][:most]
        blocks += [
            Paragraph(Span(said, "warn")),
            Items([[Span(one["key"], "code"), f": {one['error']}"] for one in examples]),
        ]
    if unreadable := list(run.get("unreadable_shards", {}).values()):
        blocks += [
            Paragraph(Span("These inputs could not be read, and have no output:", "bad")),
            Items(unreadable if verbose else unreadable[:most]),
        ]
        if len(unreadable) > most and not verbose:
            blocks.append(dim(f"... and {len(unreadable) - most:,} more."))
    return blocks


def unmended_blocks(unmended: Sequence[str], verbose: bool) -> list[Block]:
    """Name what stays in a caption because no edit takes it out cleanly."""
    said = f"No clean edit was found for {some(unmended, 50 if verbose else 2)}."
    return [Paragraph(Span(said, "warn"))] if unmended else []


def stage_blocks(stages: Mapping[str, Report], verbose: bool) -> list[Block]:
    """Show each stage's speed and tokens: in a table, or in a line."""
    if not stages:
        return []
    if verbose:
        header = ["stage", "seconds", "images a second", "requests"]
        header += ["prompt tokens", "from the cache", "reply tokens"]
        rows = [
            [
                name,
                f"{stage['seconds']:,.1f}",
                _rate(stage),
                *(f"{stage[count]:,}" for count in ("requests", "prompt_tokens")),
                _cached(stage["cached_tokens"], stage["prompt_tokens"]),
                f"{stage['completion_tokens']:,}",
            ]
            for name, stage in stages.items()
        ]
        return [Grid(header, rows, range(1, len(header)))]
    rates = ", ".join(f"{name} {_rate(stage)}" for name, stage in stages.items())
    prompt, cached, reply = (
        sum(stage[f"{kind}_tokens"] for stage in stages.values())
        for kind in ("prompt", "cached", "completion")
    )
    tokens = f" Tokens: {prompt:,} in ({_cached(cached, prompt)} cached), {reply:,} out."
    return [dim(f"Images a second: {rates}." + tokens * bool(prompt))]


def duration(hours: float) -> str:
    if hours < 1:
        return f"{hours * 60:.0f} minutes" if hours >= 1 / 30 else f"{hours * 3600:.0f} seconds"
    return f"{hours:,.{int(hours < 10)}f} hours"


def _rate(stage: Report) -> str:
    rate = stage["images_a_second"]
    return "-" if not rate else f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def _cached(cached: int, prompt: int) -> str:
    return f"{cached / prompt:.0%}" if prompt else "-"


def _details(report: Report) -> list[Block]:
    blocks: list[Block] = []
    if report["run"]["captioned"]:
        blocks += [
            Heading("Figures"),
            *verdict_blocks(report["verdicts"], report["surface"], "run"),
        ]
    if report["claims"]:
        blocks += claims_blocks(report["claims"])
    blocks += loop_blocks(report["loop"], report["surface"])
    return [*blocks, Heading("Run"), *_run_blocks(report["run"], verbose=True)]


def rank_blocks(report: Report, verbose: bool) -> list[Block]:
    """Lay out the report of a rank that leaves shards to others."""
    share = report["rank"]
    said = (
        f"Rank {share['rank']} of {share['world_size']} finished "
        f"{counted(share['shards'], 'shard')}, and "
        f"{counted(share['unfinished_shards'], 'is', 'are')} left."
    )
    return [headline_block(report), Paragraph(said), *error_blocks(share, verbose)]


def _run_blocks(run: Report, verbose: bool) -> list[Block]:
    done = f"Captioned {run['captioned']:,} of {counted(run['samples'], 'image')}"
    blocks: list[Block] = [
        Paragraph(f"{done} with {run['model']} (policy {run['policy']}, seed {run['seed']})."),
        *error_blocks(run, verbose),
        *unmended_blocks(run.get("unmended", ()), verbose),
        *stage_blocks(run.get("stages") or {}, verbose),
    ]
    if estimate := run["estimate"]:
        blocks.append(Paragraph(_estimate(estimate)))
    page = Span(run["page"], "code")
    if not run["sidecars"]:
        count = counted(run["shards"], "table" if run["captions_only"] else "shard")
        files = f"{count} and audit.json: "
        blocks.append(Paragraph([files, Span(run["output"], "code"), ". To look at: ", page]))
        if verbose and run.get("dataset"):
            blocks.append(Paragraph(["For `load_dataset`: ", Span(run["dataset"], "code")]))
    elif run["captioned"]:
        where = "The captions are with their images, and `recap undo` removes them. To look at: "
        blocks.append(Paragraph([where, page]))
    return blocks


def _estimate(estimate: Report) -> str:
    size = estimate["bytes"]
    unit, scale = next((u, s) for u, s in _UNITS if size >= s or u == "MB")
    return (
        f"Estimate for the whole input: {counted(estimate['samples'], 'image')}, "
        f"{duration(estimate['hours'])} at this trial's {estimate['samples_a_second']:,.2f} a "
        f"second, and {size / scale:,.1f} {unit} of output. A trial too small to fill the engine "
        "overstates the time."
    )
