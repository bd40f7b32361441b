"""A report as blocks: the verdict first, then the figures and what lies behind them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.report import figure_of
from recap.audit.reports.blocks import Block, Heading, Items, Paragraph, Span, Grid, Text
from recap.audit.reports.shards import shard_blocks
from recap.audit.surface.figures import MATCHED, RATES
from recap.audit.targets import has_words, missed
from recap.audit.wording import label, shown
from recap.settings.lora import LoraSettings

Figures = Mapping[str, Any]

_STATUS = {
    "met": Span("met", "good"),
    "missed": Span("MISSED", "warn"),
    "informs": Span("informs", "dim"),
    "meaningless": Span("meaningless", "dim"),
}
# These get a row only when some caption has the fault.
_FAULTS = (
    *("loop_rate", "list_rate", "markdown_rate", "preamble_rate", "refusal_rate", "cut_off_rate"),
    *("duplicate_rate", "empty_rate"),
)
_SWEPT = ("eligibility", "prefix_mass_content", "distinct_3", "rep_4")
_MOST_BAD, _MOST_COMMON = 5, 5


def report_blocks(report: Figures, settings: LoraSettings | None = None) -> list[Block]:
    """`settings` says how much of the LoRA checks to show."""
    blocks: list[Block] = []
    if "meta" in report:
        from recap.audit.reports.lora import lora_blocks

        blocks += lora_blocks(dict(report), settings or LoraSettings())
    if blocks and report["profile"] == "lora":
        blocks += _brief(report)
    else:
        blocks += [Heading("Surface")] * bool(blocks) + _in_full(report)
    blocks += _sweep(report.get("sweep", []))
    if report["claims"]:
        from recap.audit.reports.claims import claims_blocks

        blocks += claims_blocks(report["claims"])
    return [*blocks, *shard_blocks(report["shards"]), Paragraph(Span(report["signature"], "dim"))]


def verdict_blocks(verdicts: Sequence[Figures], surface: Figures | None = None) -> list[Block]:
    """The figures beside their targets, then what each miss means. `surface` adds example keys."""
    if not verdicts:
        return [Paragraph("No caption has a word to measure.")]
    absent = [v for v in verdicts if v["figure"] in _FAULTS and not v["value"]]
    header = ("figure", "value", "95% interval", "target", "human", "verdict")
    blocks: list[Block] = [
        Grid(header, [_row(v) for v in verdicts if v not in absent], (1, 2, 3, 4))
    ]
    if absent:
        blocks.append(Paragraph(f"None found: {', '.join(label(v['figure']) for v in absent)}."))
    blocks += _meaningless(verdicts)
    if misses := [_reading(v, surface) for v in verdicts if v["status"] == "missed"]:
        blocks += [Heading("Missed targets"), Items(misses, numbered=True)]
    return blocks


def loss_blocks(report: Figures) -> list[Block]:
    """The rows that were not measured. The LoRA checks already name those of a folder."""
    about = report.get("input", {})
    blocks: list[Block] = []
    if failed := about.get("failed_rows"):
        blocks.append(Paragraph(f"Rows that their run could not caption: {failed:,}."))
    if about.get("bad_records") and about["formats"] != ["folder"]:
        count = f"Bad records, left out of every figure: {about['bad_records']:,}."
        located: list[Text] = [
            [Span(bad["file"], "code"), f", {bad['place']}: {bad['problem']}"]
            for bad in about["bad"][:_MOST_BAD]
        ]
        blocks += [Paragraph(Span(count, "warn")), Items(located)]
    return blocks


def _in_full(report: Figures) -> list[Block]:
    surface, verdicts = report["surface"], report["verdicts"]
    blocks: list[Block] = [Paragraph(_headline(report)), *loss_blocks(report)]
    if not surface["captions"]:
        return blocks
    blocks += [Paragraph(_about(report)), Heading("Figures"), *verdict_blocks(verdicts, surface)]
    if others := [_reading(v, surface) for v in verdicts if _is_worth_reading(v)]:
        blocks += [Heading("The other figures"), Items(others)]
    if has_words(surface):
        blocks += [Heading("The whole set"), *_whole_set(surface)]
    sampled = surface["phrases_sample"] < surface["captions"]
    phrases = "Commonest phrases" + f", in a sample of {surface['phrases_sample']:,}" * sampled
    for title, name in (("Commonest openings", "openings"), (phrases, "phrases")):
        blocks += _commonest(title, surface[name])
    if "duplicate_rate" in missed(verdicts):
        blocks += _commonest("Commonest duplicates", surface["duplicates"])
    return blocks


def _brief(report: Figures) -> list[Block]:
    """For a LoRA set, where most figures only inform."""
    surface, verdicts = report["surface"], report["verdicts"]
    if not surface["captions"]:
        return loss_blocks(report)
    blocks: list[Block] = [Heading("Surface (profile lora)"), *loss_blocks(report)]
    parts = [
        f"{label(v['figure'])} {shown(v['figure'], v['value'])}"
        + (f" (human {shown(v['figure'], v['reference'])})" if v["reference"] else "")
        for v in verdicts
        if v["status"] != "meaningless" and (v["value"] or v["figure"] == "frame_rate")
    ]
    if len(parts) > 1 and report["input"]["guessed_lead"] and report["meta"]["trigger_inferred"]:
        parts.append("the trigger counts in these until --trigger declares it")
    blocks += [Paragraph(_capitalized("; ".join(parts)) + "."), *_meaningless(verdicts, brief=True)]
    if misses := [_reading(v, surface) for v in verdicts if v["status"] == "missed"]:
        blocks.append(Items(misses))
    return blocks


def _headline(report: Figures) -> Text:
    verdicts = report["verdicts"]
    if not verdicts:
        return Span("No caption has a word to measure.", "warn")
    counted = sum(verdict["status"] in ("met", "missed") for verdict in verdicts)
    if not (misses := missed(verdicts)):
        return Span(f"All {counted} targets are met (profile {report['profile']}).", "good")
    return [
        Span(f"{len(misses)} of {counted} targets missed (profile {report['profile']}):", "warn"),
        f" {', '.join(map(label, misses))}.",
    ]


def _about(report: Figures) -> Text:
    surface, about = report["surface"], report.get("input")
    text: list[str | Span] = [f"{surface['captions']:,} caption{'s' * (surface['captions'] > 1)}"]
    if about:
        text += [" in ", Span(about["name"], "code")]
        text += [f", {about['files']:,} files"] * (about["files"] > 1)
        if fields := about["caption_fields"]:
            text += [", field ", Span(", ".join(fields), "code")]
    text.append(
        f". They have {surface['mean_units']:.1f} words on average, and "
        f"{shown('eligibility', surface['eligibility'])} fill the {surface['budget']}-word window."
    )
    return text


def _row(verdict: Figures) -> list[Text]:
    figure, interval = verdict["figure"], verdict["interval"]
    meaningful = verdict["status"] != "meaningless"
    bound = "<=" if verdict["bound"] == "at_most" else ">="
    return [
        label(figure) + (f" (n={verdict['n']:,})" if figure in MATCHED else ""),
        shown(figure, verdict["value"]),
        " to ".join(shown(figure, end) for end in interval) if interval and meaningful else "-",
        f"{bound} {shown(figure, verdict['target'])}" if meaningful and verdict["target"] else "-",
        shown(figure, verdict["reference"] if meaningful else None),
        _STATUS[verdict["status"]],
    ]


def _is_worth_reading(verdict: Figures) -> bool:
    return verdict["status"] in ("met", "informs") and bool(verdict["value"])


def _reading(verdict: Figures, surface: Figures | None) -> Text:
    figure, is_miss = verdict["figure"], verdict["status"] == "missed"
    name = Span(f"{_capitalized(label(figure))}:", "warn" if is_miss else "strong")
    text: list[str | Span] = [name, f" {verdict['reading']}"]
    flag = RATES.get(figure, figure.removesuffix("_rate"))
    if surface and (is_miss or figure in _FAULTS) and (keys := surface["examples"].get(flag)):
        text += ["\n" if is_miss else " ", "See ", *_keys(keys), "."]
    return text


def _meaningless(verdicts: Sequence[Figures], brief: bool = False) -> Iterator[Block]:
    reasons: dict[str, list[str]] = {}
    for verdict in verdicts:
        if verdict["status"] == "meaningless":
            reason = verdict["reading"]
            if brief and reason.startswith("Meaningless below"):
                reason = "The set is too small."
            reasons.setdefault(reason, []).append(label(verdict["figure"]))
    for reason, labels in reasons.items():
        yield Paragraph(Span(f"Not judged: {', '.join(labels)}. {reason}", "dim"))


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
            _keys(row["keys"]),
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


def _keys(keys: Sequence[str]) -> list[str | Span]:
    spans = [Span(key if len(key) <= 80 else f"...{key[-77:]}", "code") for key in keys]
    return [part for span in spans for part in (", ", span)][1:]


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
