"""The audit of one set as blocks: the headline, then one screen or every figure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.lora.findings import counted
from recap.audit.report import figure_of
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text, dim
from recap.audit.reports.claims import claims_blocks, claims_summary
from recap.audit.reports.shards import shard_blocks, shard_summary
from recap.audit.reports.summary import MORE, caption_blocks, headline_block, match_blocks
from recap.audit.reports.verdicts import key_spans, verdict_blocks, verdict_summary
from recap.audit.surface.figures import MATCHED
from recap.audit.targets import has_words, is_meaningful, missed
from recap.audit.wording import label, shown
from recap.settings.lora import LoraSettings

Figures = Mapping[str, Any]

_SWEPT = ("eligibility", "prefix_mass_content", "distinct_3", "rep_4")
_MOST_COMMON = 5


def report_blocks(report: Figures, settings: LoraSettings, verbose: bool) -> list[Block]:
    """Lay out an audit. `settings` says how much of the LoRA checks to show."""
    body = detail_blocks(report, settings) if verbose else _summary(report, settings)
    return [headline_block(report), *body]


def detail_blocks(report: Figures, settings: LoraSettings) -> list[Block]:
    """Lay out every figure of an audit."""
    blocks: list[Block] = []
    if "meta" in report:
        from recap.audit.reports.lora import lora_blocks

        blocks += lora_blocks(dict(report), settings)
    blocks += loss_blocks(report)
    if report["surface"]["captions"]:
        is_lora = "meta" in report and report["profile"] == "lora"
        blocks += _lora_surface(report) if is_lora else _surface(report)
    blocks += [*_sweep(report.get("sweep", [])), *match_blocks(report, 20)]
    if report["claims"]:
        blocks += claims_blocks(report["claims"])
    return [*blocks, *shard_blocks(report["shards"]), dim(report["signature"])]


def _summary(report: Figures, settings: LoraSettings) -> list[Block]:
    blocks = loss_blocks(report, most=2)
    if "meta" in report and report["profile"] == "lora":
        from recap.audit.reports.lora import lora_summary

        about, *findings = lora_summary(report, settings)
        blocks += [about, *caption_blocks(report, most=2, lines=1), *findings]
        if report["verdicts"]:
            blocks.append(Paragraph([Span("Surface: ", "strong"), _in_a_line(report)]))
    elif report["surface"]["captions"]:
        blocks += [Paragraph(_about(report)), *caption_blocks(report)]
        if "meta" in report:
            from recap.audit.reports.lora import lora_summary

            blocks += lora_summary(report, settings)[1:]
        blocks += verdict_summary(report["verdicts"])
    blocks += match_blocks(report, 2)
    blocks += [*claims_summary(report["claims"]), *shard_summary(report["shards"])]
    return [
        *blocks,
        *_sweep(report.get("sweep", [])),
        dim(f"{MORE} --out report.html makes a page."),
    ]


def loss_blocks(report: Figures, most: int = 5) -> list[Block]:
    """Name the rows that were not measured. The LoRA checks already name those of a folder."""
    about = report.get("input", {})
    blocks: list[Block] = []
    if failed := about.get("failed_rows"):
        blocks.append(Paragraph(f"Rows that their run could not caption: {failed:,}."))
    if about.get("bad_records") and about["formats"] != ["folder"]:
        count = f"Bad records, left out of every figure: {about['bad_records']:,}."
        located: list[Text] = [
            [Span(bad["file"], "code"), f", {bad['place']}: {bad['problem']}"]
            for bad in about["bad"][:most]
        ]
        blocks += [Paragraph(Span(count, "warn")), Items(located)]
    return blocks


def _surface(report: Figures) -> list[Block]:
    surface, results = report["surface"], report["verdicts"]
    blocks: list[Block] = [
        Heading(f"Figures (profile {report['profile']})"),
        Paragraph(_about(report)),
        *verdict_blocks(results, surface),
    ]
    if has_words(surface):
        blocks += [Heading("The whole set"), *_whole_set(surface)]
    sampled = surface["phrases_sample"] < surface["captions"]
    phrases = "Commonest phrases" + f", in a sample of {surface['phrases_sample']:,}" * sampled
    for title, name in (("Commonest openings", "openings"), (phrases, "phrases")):
        blocks += _commonest(title, surface[name])
    if "duplicate_rate" in missed(results):
        blocks += _commonest("Commonest duplicates", surface["duplicates"])
    return blocks


def _lora_surface(report: Figures) -> list[Block]:
    blocks: list[Block] = [Heading("Surface (profile lora)")]
    blocks += verdict_blocks(report["verdicts"], report["surface"])
    if report["input"]["guessed_lead"] and report["meta"]["trigger_inferred"]:
        blocks.append(dim("The trigger counts in these figures until --trigger declares it."))
    return blocks


def _in_a_line(report: Figures) -> str:
    """List the figures that count for a LoRA set, but for faults that no caption has."""
    parts = [
        f"{label(r['figure'])} {shown(r['figure'], r['value'])} ({r['status']})"
        for r in report["verdicts"]
        if r["status"] != "informs" and is_meaningful(r) and r["value"]
    ]
    return ("; ".join(parts) or "no fault in the wording") + "."


def _about(report: Figures) -> Text:
    surface, about = report["surface"], report.get("input")
    text: list[str | Span] = [counted(surface["captions"], "caption")]
    if about:
        text += [" in ", Span(about["name"], "code")]
        text += [f", {about['files']:,} files"] * (about["files"] > 1)
        if fields := about["caption_fields"]:
            text += [", field ", Span(", ".join(fields), "code")]
    text.append(
        f": {surface['mean_units']:.1f} words on average; "
        f"{shown('eligibility', surface['eligibility'])} fill the {surface['budget']}-word window."
    )
    return text


def _whole_set(surface: Figures) -> Iterator[Block]:
    if surface["matched"]["n"] < surface["captions"]:
        parts = [
            f"{label(name)} {shown(name, surface[name])}" for name in MATCHED if name in surface
        ]
        yield Paragraph(f"At n={surface['captions']:,}: {', '.join(parts)}.")
    if surface["estimated"]:
        names = ", ".join(map(label, surface["estimated"]))
        yield Paragraph(
            Span(f"Estimates, since the set is past the memory budget: {names}.", "dim")
        )
    rows: list[list[Text]] = [
        [Span(name, "code"), shown("jsd", pool["jsd"]), shown("support", pool["support"])]
        for name, pool in surface["pools"].items()
    ]
    yield Grid(("prompt pool", "JSD", "support"), rows, (1, 2))


def _commonest(title: str, common: Sequence[Figures]) -> list[Block]:
    rows: list[list[Text]] = [
        [
            Span(row["text"], "code"),
            f"{row['count']:,}",
            shown("rep_4", row["share"]),
            key_spans(row["keys"]),
        ]
        for row in common[:_MOST_COMMON]
    ]
    return (
        [Heading(title), Grid(("text", "captions", "share", "for example"), rows, (1, 2))]
        if rows
        else []
    )


def _sweep(sweep: Sequence[Figures]) -> list[Block]:
    if not sweep or not sweep[0]["captions"]:
        return []
    names = [*_SWEPT, *(f"pools.{pool}.jsd" for pool in sweep[0]["pools"])]
    rows = [[label(n), *(shown(n, figure_of(each, n)) for each in sweep)] for n in names]
    header = ["budget", *(str(each["budget"]) for each in sweep)]
    return [Heading("By budget"), Grid(header, rows, range(1, len(header)))]
