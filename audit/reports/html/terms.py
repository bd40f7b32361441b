"""A fused term on the page: its counts, its advice, and the images with and without it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from recap.audit.gallery import MOST_TERMS, Card
from recap.audit.lora.findings import counted
from recap.audit.reports.claims import CAUSES
from recap.sample import Reason

_STRIP = 20  # images on each side


class Side(NamedTuple):
    title: str
    total: int  # in the whole set
    places: list[int]  # of the cards that are shown


@dataclass
class FusedTerm:
    name: str
    severity: str | None
    naming: int | None  # captions
    captions: int
    judged: Mapping[str, Any] | None  # a `TermDiagnosis`

    @property
    def counts(self) -> str:
        parts = []
        if self.naming is not None:
            parts.append(f"in {self.naming:,} of {counted(self.captions, 'caption')}")
        if (found := self.judged) and found["images"]:
            parts.append(f"seen in {found['showing']:,} of {counted(found['images'], 'image')}")
        if found:
            parts.append(CAUSES[found["cause"]].text)
        return "; ".join(parts)

    @property
    def advice(self) -> str:
        if self.judged:
            return str(self.judged["advice"])
        return "No judge has looked. Does every image whose caption names it really show it?"

    def sides(self, cards: Sequence[Card]) -> list[Side]:
        """Split the cards by what the judges saw, or else by what the captions say."""
        if (found := self.judged) and found["images"]:
            unsure = len(found["unsure_of"])
            lacking = max(found["images"] - found["showing"] - unsure, len(found["lacking"]))
            sides = [
                ("A judge sees it", found["showing"], set(found["shown_in"])),
                ("A judge does not see it", lacking, set(found["lacking"])),
                ("A judge is unsure", unsure, set(found["unsure_of"])),
            ]
        elif self.naming is not None:
            names = {card.key for card in cards if Reason("fused", self.name) in card.findings}
            others = {card.key for card in cards if card.caption.strip()} - names
            sides = [
                ("Captions that name it", self.naming, names),
                ("Captions that do not", self.captions - self.naming, others),
            ]
        else:
            return []
        return [
            Side(title, total, [p for p, card in enumerate(cards) if card.key in keys][:_STRIP])
            for title, total, keys in sides
            if total
        ]


def terms_of(
    lora: Mapping[str, Any] | None, judged: Mapping[str, Any], captions: int
) -> list[FusedTerm]:
    """List the terms that are still fused after a run or a repair, then those that were."""
    fused = lora["fused"] if lora else {}
    return [
        FusedTerm(term, row["severity"], round(row["share"] * captions), captions, found)
        if (row := fused.get(term))
        else FusedTerm(term, None, None, captions, found)
        for term, found in {**dict.fromkeys(fused), **judged}.items()
    ][:MOST_TERMS]
