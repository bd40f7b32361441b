"""The captions that a report shows beside their images: the worst, out of any number."""

import base64
import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from recap.audit.surface.flags import flag_captions
from recap.audit.wording import model_name
from recap.errors import SampleError, UsageError
from recap.sample import Reason, Sample
from recap.text.encoders import load_encoder
from recap.text.faults import FAULTS

if TYPE_CHECKING:
    from recap.audit.judges.verdict import Verdict

Standing = Literal["supported", "uncertain", "rejected"]

VERSION = 2
MOST_CARDS = 400
MOST_TERMS = 12
REJECTED = Reason("rejected", text="rejected claim")
EMPTY = Reason("empty_caption", text="empty caption")
TOO_LONG = Reason("overflow", text="too long for the encoder")
CHANGE_LABELS = {
    "text": "text edited",
    "claims": "claims removed",
    "selection": "sentences chosen",
    "rewrite": "rewritten",
    "additions": "things added",
    "recaption": "recaptioned",
}
_GRAVE = {EMPTY.kind, "no_caption", "mismatch", *(f.name for f in FAULTS.values() if f.unusable)}
_MILD = {"fused", *(fault.name for fault in FAULTS.values() if fault.at_most is None)}
_EXAMPLES = 8  # kept of each kind of finding, and of the captions without each fused term
_SMALL_SIDE, _LARGE_SIDE = 256, 640
_LONGEST_SHOWN = 8000  # characters


class Mark(msgspec.Struct, array_like=True):
    """A claim in a caption, with what the judges said of it."""

    start: int
    end: int
    phrase: str
    standing: Standing
    judges: str = ""


class Step(msgspec.Struct):
    """One change. It led from `before` to the next step's `before`, or to the card's caption."""

    kind: str
    before: str
    reasons: list[Reason]


class Card(msgspec.Struct, omit_defaults=True):
    key: str
    caption: str
    findings: list[Reason] = []
    marks: list[Mark] = []
    steps: list[Step] = []
    changed: int = 0  # words removed or added in all
    suggestions: list[tuple[Reason, str]] = []  # each with the caption that it would give
    coverage: float | None = None
    left_out: list[str] = []
    match: float | None = None
    thumbnail: str | None = None  # a JPEG in base64
    group: str = ""  # the letter of its set, in a comparison

    @property
    def rank(self) -> tuple[int, ...]:
        """Worst first: unusable, then false or faulty, then most changed, then the rest."""
        levels = [severity(finding) for finding in self.findings if finding != REJECTED]
        faults = levels.count("fault") + sum(mark.standing == "rejected" for mark in self.marks)
        shuffled = zlib.crc32(self.key.encode(errors="replace"))
        return -levels.count("grave"), -faults, -self.changed, -levels.count("mild"), shuffled


class Gallery(msgspec.Struct):
    cards: list[Card] = []
    seen: int = 0  # the captions that the cards were chosen from
    lengths: dict[int, int] = {}  # how many of those have each length
    encoder: str | None = None  # whose tokens the lengths count; without one, words
    limit: int | None = None
    version: int = VERSION

    @classmethod
    def from_json(cls, data: bytes) -> "Gallery":
        return cls.from_builtins(msgspec.json.decode(data))

    @classmethod
    def from_builtins(cls, stored: Mapping[str, Any]) -> "Gallery":
        """Read a gallery of this version or of version 1."""
        if stored.get("version", VERSION) > VERSION:
            raise UsageError("A newer recap wrote this gallery: upgrade recap to read it.")
        if stored.get("version") == 1:
            cards = list(map(_from_version_1, stored["cards"]))
            stored = {**stored, "cards": cards, "version": VERSION}
        return msgspec.convert(stored, cls, str_keys=True)

    def merge(self, other: "Gallery") -> None:
        self.cards = choose(self.cards + other.cards, MOST_CARDS)
        self.seen += other.seen
        self.lengths = dict(Counter(self.lengths) + Counter(other.lengths))
        if other.seen:
            self.encoder, self.limit = other.encoder, other.limit


class Curator:
    """Keeps the cards worth showing. Images are read at the end, and only for those."""

    def __init__(
        self, budget: int, lead: Sequence[str], encoder: str | None, most: int = MOST_CARDS
    ) -> None:
        self._budget, self._lead, self._encoder, self._most = budget, tuple(lead), encoder, most
        self._cards: list[Card] = []
        self._samples: dict[int, Sample] = {}  # by the id of the card, in the order of the input
        self._lengths: Counter[int] = Counter()

    def add(self, samples: Sequence[Sample]) -> None:
        lengths = _lengths(samples, self._encoder)
        cards = _cards(samples, self._budget, self._lead, self._encoder, lengths)
        known = self._samples | dict(zip(map(id, cards), samples, strict=True))
        self._cards = choose(self._cards + cards, self._most)
        kept = set(map(id, self._cards))
        self._samples = {number: sample for number, sample in known.items() if number in kept}
        self._lengths.update(lengths)

    def gallery(self) -> Gallery:
        # A large picture takes the room of about four small ones.
        large = set(map(id, self._cards[: (17 * self._most - 10 * len(self._cards)) // 34]))
        cards = {id(card): card for card in self._cards}
        for number, sample in self._samples.items():
            card = cards[number]
            offers = ((one.reason, one.edit(sample.caption)) for one in sample.suggestions)
            card.suggestions = [(r, _shortened(new)) for r, new in offers if new != sample.caption]
            if sample.image and not card.thumbnail:
                side = _LARGE_SIDE if number in large else _SMALL_SIDE
                card.thumbnail = _thumbnail(sample.image, side)
        gallery = Gallery(self._cards, self._lengths.total(), dict(sorted(self._lengths.items())))
        if self._encoder:
            encoder = load_encoder(self._encoder)
            gallery.encoder, gallery.limit = encoder.name, encoder.limit
        return gallery


def cards_of(
    samples: Sequence[Sample], budget: int, lead: Sequence[str], encoder: str | None = None
) -> list[Card]:
    """Make a card of each sample, in order, with its text faults and without its picture."""
    return _cards(samples, budget, tuple(lead), encoder, _lengths(samples, encoder))


def choose(cards: Iterable[Card], most: int) -> list[Card]:
    """Keep the worst cards, but leave room for the largest edits and for examples of each kind."""
    ranked = sorted(cards, key=lambda card: card.rank)
    if len(ranked) <= most:
        return ranked
    by_kind: dict[str, list[Card]] = {}
    for card in ranked:
        reasons = (reason for step in card.steps for reason in step.reasons)
        for kind in dict.fromkeys(reason.kind for reason in (*card.findings, *reasons)):
            by_kind.setdefault(kind, []).append(card)
    terms = Counter(found for card in ranked for found in card.findings if found.kind == "fused")
    groups = [group[:_EXAMPLES] for group in by_kind.values()]
    for term, _ in terms.most_common(MOST_TERMS):
        groups.append(list(islice((c for c in ranked if term not in c.findings), _EXAMPLES)))
    examples = [card for turn in range(_EXAMPLES) for g in groups for card in g[turn : turn + 1]]
    edits = sorted((card for card in ranked if card.changed), key=lambda card: -card.changed)
    wanted = (*ranked[: most // 4], *edits[: most // 2], *examples, *ranked)
    kept = set(islice(dict.fromkeys(map(id, wanted)), most))
    return [card for card in ranked if id(card) in kept]


def severity(finding: Reason) -> Literal["grave", "fault", "mild"]:
    """Grade a finding: the caption is unusable, is faulty, or only shares a habit of the set."""
    return "grave" if finding.kind in _GRAVE else "mild" if finding.kind in _MILD else "fault"


def standing(verdicts: Iterable["Verdict"]) -> Standing | None:
    """Sum up one claim: rejected by any judge, or else accepted by any. None if none answered."""
    answers = {verdict.answer for verdict in verdicts}
    if "no" in answers:
        return "rejected"
    return "supported" if "yes" in answers else "uncertain" if "uncertain" in answers else None


def _lengths(samples: Sequence[Sample], encoder: str | None) -> list[int]:
    captions = [sample.caption for sample in samples]
    if encoder and captions:
        return list(load_encoder(encoder).count(captions))
    return [len(caption.split()) for caption in captions]


def _cards(
    samples: Sequence[Sample],
    budget: int,
    lead: tuple[str, ...],
    encoder: str | None,
    lengths: Sequence[int],
) -> list[Card]:
    if not samples:
        return []
    flags = flag_captions([sample.caption for sample in samples], budget, lead)
    profile = "lora" if lead else "corpus"
    faults = [fault for fault in FAULTS.values() if profile in fault.counts_for]
    found = {fault.reason: flags[fault.name].tolist() for fault in faults}
    if encoder:
        limit = load_encoder(encoder).limit
        found[TOO_LONG] = [length > limit for length in lengths]
    found = {reason: rows for reason, rows in found.items() if any(rows)}
    return [
        _card(sample, [reason for reason, rows in found.items() if rows[row]])
        for row, sample in enumerate(samples)
    ]


def _card(sample: Sample, faults: list[Reason]) -> Card:
    marks = _marks(sample)
    findings = [*faults, *sample.findings]
    if any(mark.standing == "rejected" for mark in marks):
        findings.insert(0, REJECTED)
    if not sample.caption.strip() and not any(severity(one) == "grave" for one in findings):
        findings.insert(0, EMPTY)
    card = Card(
        _shortened(sample.key, 300),
        _shortened(sample.caption),
        list(dict.fromkeys(findings)),
        marks,
        coverage=sample.coverage,
        left_out=list(sample.left_out),
        match=sample.match,
    )
    if sample.changes:
        card.steps = [Step(c.kind, _shortened(c.before), list(c.reasons)) for c in sample.changes]
        card.changed = _words_changed(sample.first_caption, sample.caption)
    return card


def _marks(sample: Sample) -> list[Mark]:
    if not (sample.claims and sample.verdicts):
        return []
    names, marks = [model_name(spec.model) for spec in sample.verdicts], []
    for claim, *verdicts in zip(sample.claims, *sample.verdicts.values(), strict=True):
        if stands := standing(verdicts):
            said = (f"{n}: {v.answer}" for n, v in zip(names, verdicts, strict=True) if v.answered)
            marks.append(Mark(claim.span[0], claim.span[1], claim.phrase, stands, ", ".join(said)))
    return marks


def _words_changed(before: str, after: str) -> int:
    words = Counter(before.split())
    words.subtract(after.split())
    return max(sum(map(abs, words.values())), 1)


def _shortened(text: str, most: int = _LONGEST_SHOWN) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _thumbnail(read: Callable[[], bytes], side: int) -> str | None:
    from recap.data.images import open_image  # Pillow is slow to import

    try:
        image = open_image(read(), side)
    except (SampleError, UsageError, OSError):
        return None
    image.save(encoded := io.BytesIO(), "JPEG", quality=55)
    return base64.b64encode(encoded.getvalue()).decode()


def _from_version_1(card: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a card of version 1, which held labels for reasons and one `before` for all steps."""
    known = {str(r): r for r in (REJECTED, EMPTY, TOO_LONG, *(f.reason for f in FAULTS.values()))}

    def reason(text: str) -> Any:
        if text.startswith("fused: "):
            return msgspec.to_builtins(Reason("fused", text.removeprefix("fused: "), text=text))
        return msgspec.to_builtins(known.get(text) or Reason(text.replace(" ", "_"), text=text))

    kinds = {label: kind for kind, label in CHANGE_LABELS.items()}
    steps = [
        {"kind": kinds[label], "before": card["caption"], "reasons": []}
        for label in card.get("repairs", [])
    ]
    if steps:
        steps[0] |= {
            "before": card["before"],
            "reasons": list(map(reason, card.get("reasons", []))),
        }
    return {
        **card,
        "findings": list(map(reason, card.get("findings", []))),
        "steps": steps,
        "changed": _words_changed(card["before"], card["caption"]) if steps else 0,
    }
