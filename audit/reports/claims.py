"""The claims part of a report: density, each judge's risk, risky captions and fused terms."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.reports.blocks import Block, Heading, Items, Paragraph, Span, Grid, Text

Figures = Mapping[str, Any]

_CAPTIONS_SHOWN = 5
_NAMES_SHOWN = 8
_CAUSES = {
    "everywhere": Span("in every image", "warn"),
    "varies": Span("varies", "bad"),
    "unsure": Span("unsure", "dim"),
}


def claims_blocks(claims: Figures, *, brief: bool = False) -> list[Block]:
    """Blocks for a `claims` object. `brief` leaves out the table by claim type."""
    blocks: list[Block] = [Heading("Claims"), Paragraph(_density(claims))]
    if claims["judges"]:
        blocks.append(_judge_table(claims["judges"]))
    if claims["cross_family"]:
        blocks.append(Paragraph(_cross_family(claims["cross_family"])))
    if not brief and claims["per_caption"]:
        blocks.append(_type_table(claims))
    blocks += [Paragraph(Span(note, "dim")) for note in (*_cautions(claims), *claims["notes"])]
    if claims["riskiest"]:
        shown = claims["riskiest"][:_CAPTIONS_SHOWN]
        blocks += [Heading("Riskiest captions"), Items([_risky(one) for one in shown])]
    if terms := claims.get("fused_terms"):
        blocks += [Heading("Fused terms in the images"), Items([_term(one) for one in terms])]
    return blocks


def _figure(figures: Figures, name: str, digits: int = 2) -> str:
    """A value with its 95% interval."""
    value, interval = figures[name], figures[f"{name}_ci"]
    if value is None:
        return "-"
    bounds = f" ({interval[0]:.{digits}f}-{interval[1]:.{digits}f})" if interval else ""
    return f"{value:.{digits}f}{bounds}"


def _density(claims: Figures) -> str:
    sample = f"{claims['captions']:,} captions"
    if claims["unsampled"]:
        sample = f"a sample of {sample} ({claims['unsampled']:,} others were not read)"
    return (
        f"{_figure(claims, 'per_caption', 1)} claims a caption and "
        f"{_figure(claims, 'per_100_units', 1)} per 100 units, in {sample}. "
        f"Extractor: {claims['extractor']}. Brackets hold 95% intervals."
    )


def _short_name(judge: Figures, judges: Sequence[Figures]) -> str:
    names = [str(one["model"]).replace("\\", "/").rstrip("/").split("/")[-1] for one in judges]
    name = names[judges.index(judge)]
    return name if names.count(name) == 1 else str(judge["name"])


def _judge_table(judges: Sequence[Figures]) -> Grid:
    rows: list[list[Text]] = []
    for judge in judges:
        marks = {", the captioner's": judge["same_family"], ", steered": judge["steered"]}
        asked = judge["covered"] + judge["abstained"] + judge["failed"]
        rows.append(
            [
                _short_name(judge, judges),
                judge["family"] + "".join(mark for mark, applies in marks.items() if applies),
                _figure(judge, "supported_per_caption", 1),
                _figure(judge, "risk", 3),
                "-" if judge["uncertain"] is None else f"{judge['uncertain']:.2f}",
                f"{judge['covered']:,} of {asked:,}",
            ]
        )
    header = ["judge", "family", "supported", "risk", "uncertain", "claims covered"]
    return Grid(header, rows, right=(2, 3, 4, 5))


def _cross_family(cross: Figures) -> str:
    if not cross["claims"]:
        return "No claim was answered by two families of judge."
    return (
        f"On the {cross['claims']:,} claims that two families answered, both say no to "
        f"{_figure(cross, 'risk_both', 3)}, either to {_figure(cross, 'risk_either', 3)}, "
        f"and they agree on {_figure(cross, 'agreement')}."
    )


def _type_table(claims: Figures) -> Grid:
    judges = [judge for judge in claims["judges"] if judge["covered"]]
    rows = [
        [kind, _figure(figures, "per_caption")]
        + [_figure(j["by_type"][kind], "risk") if kind in j["by_type"] else "-" for j in judges]
        for kind, figures in claims["by_type"].items()
        if figures["per_caption"]
    ]
    header = ["type", "a caption", *(f"risk, {_short_name(j, claims['judges'])}" for j in judges)]
    return Grid(header, rows, right=range(1, len(header)))


def _cautions(claims: Figures) -> Iterator[str]:
    if claims["failed_extractions"]:
        yield f"Left out because extraction failed: {claims['failed_extractions']:,} captions."
    if claims["discarded"]:
        yield f"Discarded because the caption does not hold their span: {claims['discarded']:,}."
    for judge in claims["judges"]:
        name = _short_name(judge, claims["judges"])
        if judge["failed"]:
            yield f"Questions to {name} that failed, and count in no figure: {judge['failed']:,}."
        if judge["kind"] != "vlm":
            continue
        if skipped := [kind for kind, one in judge["by_type"].items() if one["abstained"]]:
            yield f"{name} is not asked about {', '.join(skipped)} claims: it is unreliable there."
        if judge["calibrated"]:
            yield f"{name} gives human captions a risk of {judge['human_risk']:.2f}."
        elif judge["protocol"] == "logits":
            yield f"The thresholds of {name} are defaults that have not been calibrated."
    if claims["final"] and claims["final"]["self_judged"]:
        yield "The risk is self-judged: no judge is independent of both captioner and repairs."


def _risky(caption: Figures) -> Text:
    rejected = [one["claim"] + (" (firmly)" if one["firm"] else "") for one in caption["rejected"]]
    return [
        Span(caption["key"], "code"),
        ": " + " ".join(caption["caption"].split()),
        Span(f"\nrejected, of {caption['claims']}: {'; '.join(rejected)}", "warn"),
    ]


def _term(term: Figures) -> Text:
    parts: list[str | Span] = [Span(term["term"], "code"), ": ", _CAUSES[term["cause"]]]
    if term["images"]:
        parts.append(f' (saw "{term["asked"]}" in {term["showing"]:,} of {term["images"]:,})')
    parts.append(f". {term['advice']}")
    unnamed = [key for key in term["lacking"] if key not in term["wrongly_named"]]
    for label, keys in (("named but not seen", term["wrongly_named"]), ("not seen", unnamed)):
        if keys:
            more = " and more" if len(keys) > _NAMES_SHOWN else ""
            parts += [f"\n{label} in ", Span(", ".join(keys[:_NAMES_SHOWN]), "code"), more]
    return parts
