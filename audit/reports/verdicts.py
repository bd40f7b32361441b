"""Figures beside their targets, as blocks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.headline import gravest_first
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text, dim
from recap.audit.surface.figures import MATCHED, RATES
from recap.audit.targets import falls_short, is_meaningful
from recap.audit.wording import DOUBTS, advice, capitalized, label, meaning, says, shown

Figures = Mapping[str, Any]

STATUS = {
    "met": Span("met", "good"),
    "missed": Span("MISSED", "bad"),
    "undecided": Span("undecided", "warn"),
    "informs": Span("informs", "dim"),
}
_MAIN = ("risk", "supported_per_caption", "claims_per_caption")
_MAIN_OF_TEXT = ("frame_rate", "opening_collision", "distinct_3", "jsd")


def verdict_summary(results: Sequence[Figures], most: int = 8, title: str = "") -> list[Block]:
    """Show the targets that are not met, and then the main ones that there is room for."""
    counting = [r for r in results if r["status"] != "informs" and is_meaningful(r)]
    by_figure = {result["figure"]: result for result in counting}
    unmet = [*gravest_first(counting), *(r for r in counting if r["status"] == "undecided")]
    main = [by_figure[name] for name in (*_MAIN, *_MAIN_OF_TEXT) if name in by_figure]
    if not (chosen := [*unmet, *(result for result in main if result not in unmet)][:most]):
        return []
    more = f" ({len(unmet) - most} more are not met)" * (len(unmet) > most)
    rows: list[list[Text]] = [
        [label(r["figure"]), shown(r["figure"], r["value"]), target_of(r), _status(r)]
        for r in chosen
    ]
    header = ["figure", "value", "target", "verdict"]
    return [Heading((title or "Targets") + more), Grid(header, rows, (1, 2))]


def verdict_blocks(
    results: Sequence[Figures], surface: Figures | None = None, command: str = "audit"
) -> list[Block]:
    """Show every figure beside its target, and what it says. `surface` adds example keys."""
    if not results:
        return [Paragraph("No caption has a word to measure.")]
    absent = [r for r in results if r["figure"].endswith("_rate") and not r["value"]]
    listed = [r for r in results if r not in absent and is_meaningful(r)]
    header = ("figure", "value", "95% interval", "target", "human", "verdict")
    remarks = [meaning(result["figure"]) for result in listed]
    table = Grid(header, list(map(_row, listed)), (1, 2, 3, 4), remarks)
    blocks: list[Block] = [table] if listed else []
    if absent:
        blocks.append(Paragraph(f"None found: {', '.join(label(r['figure']) for r in absent)}."))
    blocks += _without_meaning(results)
    groups = {
        "Missed targets": gravest_first(listed),
        "Undecided targets": [r for r in listed if r["status"] == "undecided"],
        "The other figures": [
            r for r in listed if r["status"] in ("met", "informs") and r["value"]
        ],
    }
    for title, group in groups.items():
        if group:
            blocks += [Heading(title), Items([_reading(r, surface, command) for r in group])]
    return blocks


def target_of(result: Figures) -> str:
    if result["status"] == "informs":
        return "-"
    bound = "<=" if result["bound"] == "at_most" else ">="
    return f"{bound} {shown(result['figure'], result['target'])}"


def key_spans(keys: Sequence[str]) -> list[str | Span]:
    spans = [Span(key if len(key) <= 80 else f"...{key[-77:]}", "code") for key in keys]
    return [part for span in spans for part in (", ", span)][1:]


def _status(result: Figures) -> Text:
    why = f" ({DOUBTS[result['doubt']].short})" if result["doubt"] else ""
    return [STATUS[result["status"]], Span(why, "dim")]


def _row(result: Figures) -> list[Text]:
    figure = result["figure"]
    return [
        label(figure) + (f" (n={result['n']:,})" if figure in MATCHED else ""),
        shown(figure, result["value"]),
        " to ".join(shown(figure, end) for end in result["interval"]),
        target_of(result),
        shown(figure, result["reference"]),
        STATUS[result["status"]],
    ]


def _reading(result: Figures, surface: Figures | None, command: str) -> Text:
    figure = result["figure"]
    text: list[str | Span] = [Span(f"{capitalized(label(figure))}:", "strong"), f" {says(result)}"]
    if result["status"] == "missed":
        text.append(f" {advice(figure, command)}")
    keys = surface and surface["examples"].get(RATES.get(figure, figure.removesuffix("_rate")))
    if keys and (falls_short(result) or figure.endswith("_rate")):
        text += [" See ", *key_spans(keys), "."]
    return text


def _without_meaning(results: Sequence[Figures]) -> Iterator[Block]:
    groups: dict[tuple[str, str], list[str]] = {}
    for result in results:
        if not is_meaningful(result):
            word = "Undecided" if result["status"] == "undecided" else "Not measured"
            groups.setdefault((word, result["doubt"]), []).append(label(result["figure"]))
    for (word, doubt), labels in groups.items():
        yield dim(f"{word} ({DOUBTS[doubt].short}): {', '.join(labels)}.")
