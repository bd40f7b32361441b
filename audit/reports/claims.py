"""The claims part of a report: density, each judge's risk, risky captions and fused terms."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.lora.findings import counted
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text, dim
from recap.audit.wording import WORDINGS, judge_name, shown

Figures = Mapping[str, Any]

_CAPTIONS_SHOWN = 5
_NAMES_SHOWN = 8
CAUSES = {
    "everywhere": Span("the images share it", "warn"),
    "varies": Span("the images vary", "bad"),
    "unsure": Span("cause unsure", "dim"),
    "unknown": Span("the judge may not know this thing", "warn"),
}


def claims_summary(claims: Figures | None) -> list[Block]:
    """Say in a line or two who judged, and what the captions leave out."""
    if not claims or not (judge := claims["final"]):
        return []
    said = f"Judged by {judge_name(judge)}, on {judge['coverage']:.0%} of the claims"
    if judge.get("decoys"):
        said += f"; it caught {judge['decoys_caught']:.0%} of {judge['decoys']:,} decoys"
    return [Paragraph(f"{said}. {coverage_sentence(claims)}".strip())]


def coverage_sentence(claims: Figures) -> str:
    """Say how much of its image a caption names, if that was measured."""
    if (share := claims.get("image_coverage")) is None:
        return ""
    said = WORDINGS["image_coverage"].says.format(shown("image_coverage", share))
    things = ", ".join(one["thing"] for one in claims["left_out"][:3])
    return said + f" Most often left out: {things}." * bool(things)


def claims_blocks(claims: Figures) -> list[Block]:
    """Lay out a `claims` object in full."""
    blocks: list[Block] = [Heading("Claims"), Paragraph(_density(claims))]
    if claims["judges"]:
        blocks.append(judge_grid(claims["judges"]))
    if said := coverage_sentence(claims):
        blocks.append(Paragraph(said))
    if claims["cross_family"]:
        blocks.append(Paragraph(_cross_family(claims["cross_family"])))
    if claims["per_caption"]:
        blocks.append(_type_table(claims))
    blocks += [dim(note) for note in (*_cautions(claims), *claims["notes"])]
    if claims["riskiest"]:
        shown = claims["riskiest"][:_CAPTIONS_SHOWN]
        blocks += [Heading("Riskiest captions"), Items([_risky(one) for one in shown])]
    if terms := claims.get("fused_terms"):
        blocks += [Heading("Fused terms in the images"), Items([_term(one) for one in terms])]
    return blocks


def _figure(figures: Figures, name: str, digits: int = 2) -> str:
    """Write a value with its 95% interval."""
    value, interval = figures[name], figures[f"{name}_ci"]
    if value is None:
        return "-"
    bounds = f" ({interval[0]:.{digits}f}-{interval[1]:.{digits}f})" if interval else ""
    return f"{value:.{digits}f}{bounds}"


def _share(figures: Figures, name: str) -> str:
    """Write a share with its 95% interval."""
    ends = " to ".join(shown("risk", end) for end in figures[f"{name}_ci"] or ())
    return shown("risk", figures[name]) + (ends and f" ({ends})")


def _density(claims: Figures) -> str:
    sample = counted(claims["captions"], "caption")
    if claims["unsampled"]:
        sample = f"a sample of {sample} ({claims['unsampled']:,} others were not read)"
    return (
        f"{_figure(claims, 'per_caption', 1)} claims a caption and "
        f"{_figure(claims, 'per_100_units', 1)} per 100 units, in {sample}. "
        f"Extractor: {claims['extractor']}. Brackets hold 95% intervals."
    )


def _short_name(judge: Figures, judges: Sequence[Figures]) -> str:
    names = list(map(judge_name, judges))
    name = names[judges.index(judge)]
    return name if names.count(name) == 1 else str(judge["name"])


def judge_grid(judges: Sequence[Figures]) -> Grid:
    """Tabulate each judge's figures, and how far it can be trusted on this set."""
    rows: list[list[Text]] = []
    for judge in judges:
        asked = judge["covered"] + judge["abstained"] + judge["failed"]
        decoys = judge.get("decoys")
        rows.append(
            [
                _short_name(judge, judges),
                f"{judge['covered']:,} of {asked:,}",
                _share(judge, "risk"),
                _figure(judge, "supported_per_caption", 1),
                f"{judge['decoys_caught']:.0%} of {decoys:,}" if decoys else "-",
                _standing(judge),
            ]
        )
    header = ["judge", "claims checked", "rejected", "supported", "decoys caught", "standing"]
    return Grid(header, rows, range(1, 5), [judge.get("limits", "") for judge in judges])


def _standing(judge: Figures) -> Span:
    if judge.get("set_aside"):
        return Span("set aside", "bad")
    if judge["steered"] or judge["same_family"]:
        return Span("steered the repairs" if judge["steered"] else "the captioner's family", "warn")
    return Span("independent", "good")


def _cross_family(cross: Figures) -> str:
    if not cross["claims"]:
        return "No claim was answered by two families of judge."
    return (
        f"On the {cross['claims']:,} claims that two families answered, both say no to "
        f"{_share(cross, 'risk_both')}, either to {_share(cross, 'risk_either')}, "
        f"and they agree on {_share(cross, 'agreement')}."
    )


def _type_table(claims: Figures) -> Grid:
    judges = [judge for judge in claims["judges"] if judge["covered"]]
    rows = [
        [kind, _figure(figures, "per_caption")]
        + [_share(j["by_type"][kind], "risk") if kind in j["by_type"] else "-" for j in judges]
        for kind, figures in claims["by_type"].items()
        if figures["per_caption"]
    ]
    header = ["type", "a caption", *(f"risk, {_short_name(j, claims['judges'])}" for j in judges)]
    return Grid(header, rows, right=range(1, len(header)))


def _cautions(claims: Figures) -> Iterator[str]:
    if claims["failed_extractions"]:
        failed = counted(claims["failed_extractions"], "caption")
        yield f"Left out because extraction failed: {failed}."
    if claims["discarded"]:
        yield f"Discarded because the caption does not hold their span: {claims['discarded']:,}."
    if claims.get("without_image"):
        yield f"Not judged, for want of an image: {counted(claims['without_image'], 'caption')}."
    for judge in claims["judges"]:
        name = _short_name(judge, claims["judges"])
        if judge.get("set_aside"):
            yield f"{name} is set aside, and decides nothing: it {judge['set_aside']}."
        if judge.get("limits"):
            yield f"{name}: {judge['limits']}"
        if judge["failed"]:
            yield f"Questions to {name} that failed, and count in no figure: {judge['failed']:,}."
        if judge["kind"] != "vlm":
            continue
        if skipped := [kind for kind, one in judge["by_type"].items() if one["abstained"]]:
            yield f"{name} is not asked about {', '.join(skipped)} claims: it is unreliable there."
        if judge["calibrated"]:
            yield f"{name} gives human captions a risk of {shown('risk', judge['human_risk'])}."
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
    parts: list[str | Span] = [Span(term["term"], "code"), ": ", CAUSES[term["cause"]]]
    if term["images"]:
        parts.append(f' (saw "{term["asked"]}" in {term["showing"]:,} of {term["images"]:,})')
    parts.append(f". {term['advice']}")
    unnamed = [key for key in term["lacking"] if key not in term["wrongly_named"]]
    for label, keys in (("named but not seen", term["wrongly_named"]), ("not seen", unnamed)):
        if keys:
            more = " and more" if len(keys) > _NAMES_SHOWN else ""
            parts += [f"\n{label} in ", Span(", ".join(keys[:_NAMES_SHOWN]), "code"), more]
    return parts
