"""What every summary opens with: the headline and a few captions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.headline import Decision, headline
from recap.audit.lora.findings import counted
from recap.audit.reports.blocks import Block, Heading, Items, Paragraph, Span, Style, Text
from recap.audit.targets import falls_short
from recap.text.faults import FAULTS

Report = Mapping[str, Any]

MORE = "--verbose shows everything."
STYLES: dict[Decision, Style] = {"train": "good", "look": "warn", "wait": "warn", "fix": "bad"}


def headline_block(report: Report) -> Block:
    found = headline(report)
    rest = str(found).removeprefix(found.answer)
    return Paragraph([Span(found.answer, STYLES[found.decision]), rest], whole=True)


def caption_blocks(
    report: Report, most: int = 3, lines: int = 2, examples: Sequence[Report] | None = None
) -> list[Block]:
    """Show the `examples`, or else captions with a fault and then any, on a few lines each."""
    chosen: dict[str, Text] = {}
    for key, caption, remark in _shown(report, examples):
        name = Span(key if len(key) <= 30 else f"...{key[-27:]}", "code")
        chosen.setdefault(key, [name, Span(remark, "warn"), f": {clipped(caption, 2000)}"])
    items = Items(list(chosen.values())[:most], most_lines=lines)
    return [Heading("Captions"), items] if chosen else []


def match_blocks(report: Report, most: int) -> list[Block]:
    """Name the captions that `--match` finds to fit another image better than their own."""
    if not (match := report.get("match")):
        return []
    said = f"{match['mismatched']:,} of {counted(match['captions'], 'caption')}"
    pairs: list[Text] = [
        [Span(one["key"], "code"), " fits ", Span(one["fits"], "code")]
        for one in match["examples"][:most]
    ]
    return [Paragraph(f"Fit another image better than their own: {said}."), Items(pairs)]


def clipped(text: str, most: int) -> str:
    """Put text on one line of at most so many characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 3].rstrip()}..."


def _shown(report: Report, examples: Sequence[Report] | None) -> Iterator[tuple[str, str, str]]:
    surface = report["surface"]
    if not examples:
        unmet = {result["figure"] for result in report["verdicts"] if falls_short(result)}
        for fault in sorted(FAULTS.values(), key=lambda fault: not fault.unusable):
            if fault.figure in unmet and (keys := surface["examples"].get(fault.name)):
                yield keys[0], surface["excerpts"][fault.name], f" ({fault.label})"
        for risky in report["claims"]["riskiest"][:1] if report["claims"] else ():
            claim = clipped(risky["rejected"][0]["claim"], 30)
            yield risky["key"], risky["caption"], f" (rejected: {claim})"
    for one in examples or surface.get("sample", ()):
        yield one["key"], one["caption"], ""
