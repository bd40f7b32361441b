"""The captions that a report shows beside their images, worst first, out of any number."""

import base64
import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from recap.audit.surface.flags import flag_captions
from recap.errors import SampleError, UsageError
from recap.sample import Sample
from recap.text.encoders import load_encoder

if TYPE_CHECKING:
    from recap.audit.judges.verdict import Verdict

Standing = Literal["supported", "uncertain", "rejected"]

MOST_CARDS = 400
REJECTED = "rejected claim"
CHANGE_LABELS = {
    "text": "text edited",
    "claims": "claims removed",
    "selection": "sentences chosen",
    "rewrite": "rewritten",
    "additions": "things added",
    "recaption": "recaptioned",
}
_THUMBNAIL_SIDE = 256
_LONGEST_SHOWN = 3000  # characters
_FAULTS = {
    "frame": "frame",
    "list": "list",
    "markdown": "Markdown",
    "preamble": "chat preamble",
    "refusal": "refusal",
    "cut_off": "cut off",
    "loop": "loop",
}


class Mark(msgspec.Struct, array_like=True):
    start: int
    end: int
    phrase: str
    standing: Standing


class Card(msgspec.Struct, omit_defaults=True):
    key: str
    caption: str
    findings: list[str] = []
    marks: list[Mark] = []
    before: str | None = None
    reasons: list[str] = []
    repairs: list[str] = []
    thumbnail: str | None = None  # a JPEG in base64

    @property
    def rank(self) -> tuple[int, int, int]:
        standings = [mark.standing for mark in self.marks]
        faults = len(self.findings) - (REJECTED in self.findings) + standings.count("rejected")
        return -faults, -len(self.repairs), zlib.crc32(self.key.encode(errors="replace"))


class Gallery(msgspec.Struct):
    cards: list[Card] = []
    seen: int = 0  # the captions that the cards were chosen from
    lengths: dict[int, int] = {}  # how many of those have each length
    encoder: str | None = None  # whose tokens the lengths count; without one, words
    limit: int | None = None
    version: int = 1

    def merge(self, other: "Gallery") -> None:
        self.cards = sorted(self.cards + other.cards, key=lambda card: card.rank)[:MOST_CARDS]
        self.seen += other.seen
        self.lengths = dict(Counter(self.lengths) + Counter(other.lengths))
        self.encoder, self.limit = other.encoder, other.limit


def fused_label(term: str) -> str:
    return f"fused: {term}"


def standing(verdicts: Iterable["Verdict"]) -> Standing | None:
    """Of one claim: rejected by any judge, or else accepted by any. None if none answered."""
    answers = {verdict.answer for verdict in verdicts}
    if "no" in answers:
        return "rejected"
    return "supported" if "yes" in answers else "uncertain" if "uncertain" in answers else None


class Curator:
    """Images are read only at the end, and only for the cards that are left."""

    def __init__(
        self, budget: int, lead: Sequence[str], encoder: str | None, most: int = MOST_CARDS
    ) -> None:
        self._budget, self._lead, self._most = budget, tuple(lead), most
        self._encoder = load_encoder(encoder) if encoder else None
        self._kept: list[tuple[int, Card, Sample]] = []
        self._lengths: Counter[int] = Counter()

    def add(self, samples: Sequence[Sample]) -> None:
        if not samples:
            return
        captions, encoder = [sample.caption for sample in samples], self._encoder
        lengths = encoder.count(captions) if encoder else [len(text.split()) for text in captions]
        flags = flag_captions(captions, self._budget, self._lead)
        found = {fault: flags[name].tolist() for name, fault in _FAULTS.items()}
        if encoder:
            found["too long for the encoder"] = [length > encoder.limit for length in lengths]
        seen = self._lengths.total()
        for row, sample in enumerate(samples):
            card = _card(sample, [fault for fault, rows in found.items() if rows[row]])
            self._kept.append((seen + row, card, sample))
        self._kept.sort(key=lambda kept: kept[1].rank)
        del self._kept[self._most :]
        self._lengths.update(lengths)

    def gallery(self) -> Gallery:
        for _, card, sample in sorted(self._kept, key=lambda kept: kept[0]):  # shard by shard
            if sample.image and not card.thumbnail:
                card.thumbnail = _thumbnail(sample.image)
        cards, encoder = [card for _, card, _ in self._kept], self._encoder
        gallery = Gallery(cards, self._lengths.total(), dict(sorted(self._lengths.items())))
        if encoder:
            gallery.encoder, gallery.limit = encoder.name, encoder.limit
        return gallery


def _card(sample: Sample, faults: list[str]) -> Card:
    judged = zip(sample.claims or (), *(sample.verdicts or {}).values(), strict=True)
    marks = [
        Mark(claim.span[0], claim.span[1], claim.phrase, stands)
        for claim, *verdicts in judged
        if (stands := standing(verdicts))
    ]
    # What was done to a caption that was then replaced explains nothing.
    start = max((n for n, c in enumerate(sample.changes) if c.kind == "recaption"), default=0)
    rejected = [REJECTED] * any(mark.standing == "rejected" for mark in marks)
    return Card(
        _shortened(sample.key, 300),
        _shortened(sample.caption),
        [*rejected, *faults, *map(str, sample.findings)],
        marks,
        _shortened(sample.first_caption) if sample.changes else None,
        list({str(reason): None for change in sample.changes[start:] for reason in change.reasons}),
        list({CHANGE_LABELS[change.kind]: None for change in sample.changes}),
    )


def _shortened(text: str, most: int = _LONGEST_SHOWN) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _thumbnail(read: Callable[[], bytes]) -> str | None:
    from recap.data.images import open_image  # Pillow is slow to import

    try:
        image = open_image(read(), _THUMBNAIL_SIDE)
    except (SampleError, UsageError, OSError):
        return None
    image.save(encoded := io.BytesIO(), "JPEG", quality=60)
    return base64.b64encode(encoded.getvalue()).decode()
