"""Traces missed targets to the captions that cause them, and ranks a caption against a rival."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import quantiles
from typing import Any

from recap.audit.claims.lexicon import VISIBLE, WORDS, look_up
from recap.audit.lora.checks import audit_lora
from recap.audit.surface.flags import flag_captions
from recap.captioning.captioner import Feedback
from recap.loop.control.doubts import unseen
from recap.loop.control.mending import Mending
from recap.loop.control.revision import Revision
from recap.sample import Reason, Sample
from recap.settings.lora import LoraSettings
from recap.text.faults import FAULTS
from recap.text.units import split_lead, units

_MARGIN = 0.7  # aim this far under a target, since new captions bring some of the fault back
_LEAST_KEPT = 0.8  # of its supported claims
_LEAST_KEPT_FOR_FUSED = 0.5
_FEWEST_FOR_FUSED = 5  # captions; in fewer, every word looks common
_MOST_STOCK = 0.25  # the share of captions that one round rewrites for their stock phrases

Gram = tuple[str, ...]


@dataclass(frozen=True)
class Faults:
    text: list[Reason]
    rejected: list[Reason]  # claims, and --omit terms
    shortfall: int  # of supported claims
    openings: list[str]
    phrases: list[str]
    fused: list[str]  # wording that so many captions share that a LoRA's trigger would absorb it
    supported: int

    @property
    def is_flawed(self) -> bool:
        """Whether the caption is wrong by itself, whatever the figures of its set."""
        return bool(self.text or self.rejected)

    @property
    def score(self) -> tuple[int, ...]:
        """Higher is better. No gain further right makes up for a loss further left."""
        style = len(self.openings) + bool(self.phrases) + len(self.fused)
        return -len(self.text), -len(self.rejected), -self.shortfall, -style, self.supported

    def gives_way_to(self, rival: "Faults") -> bool:
        """Fresher wording alone is not worth much of what a sound caption says."""
        share = _LEAST_KEPT_FOR_FUSED if len(rival.fused) < len(self.fused) else _LEAST_KEPT
        says_enough = rival.supported >= share * self.supported
        return rival.score > self.score and (self.is_flawed or says_enough)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        return (
            *self.text,
            *self.rejected,
            *([Reason("thin", text="too few supported claims")] if self.shortfall else []),
            *(Reason("opening", o, text=f'overused opening "{o}"') for o in self.openings),
            *([Reason("stock", text="repeated or stock phrases")] if self.phrases else []),
            *(Reason("fused", t, text=f'"{t}" is in most captions') for t in self.fused),
        )

    def feedback(self, round: int, earlier: Feedback) -> Feedback:
        """Add these faults to what was wrong with the sample's earlier captions."""

        def joined(*groups: Iterable[str]) -> tuple[str, ...]:
            return tuple({words: None for group in groups for words in group})

        return Feedback(
            round,
            joined(earlier.rejected, (r.subject for r in self.rejected if r.kind == "unseen")),
            joined(earlier.openings, self.openings),
            joined(self.fused, earlier.phrases, self.phrases[:8]),
            bool(self.shortfall),
        )


class Flagger:
    """What is overused or too thin in a set, given the verdicts on it."""

    def __init__(
        self,
        captions: Iterable[str],
        verdicts: Sequence[Mapping[str, Any]],
        budget: int,
        lead: tuple[str, ...],
        profile: str,
        fused: Mapping[str, float],
    ) -> None:
        self._budget, self._lead, self._fused = budget, lead, fused
        self._text_faults = [
            fault
            for fault in FAULTS.values()
            if fault.at_most is not None and profile in fault.counts_for
        ]
        missed = {v["figure"]: v["target"] for v in verdicts if v["status"] == "missed"}
        windows = [self._window(caption) for caption in captions]
        self._fewest_claims = round(missed.get("claims_per_caption", 0))
        self._fewest_supported = round(missed.get("supported_per_caption", 0))
        self._repeats_count = "rep_4" in missed
        self._kept_share: dict[Gram, float] = {}  # of the captions with an overused opening
        if "opening_collision" in missed:
            self._kept_share |= _to_thin_out(windows, missed["opening_collision"])
        if missed.keys() & {"prefix_mass_raw", "prefix_mass_content", "duplicate_rate"}:
            commonest = Counter(window[:5] for window in windows).most_common(100)
            self._kept_share |= {prefix: 0.5 for prefix, count in commonest if count > 1}
        self._stock: set[Gram] = set()
        self._most_stock = 1.0
        if missed.keys() & {"distinct_3", "jsd"} and len(windows) > 1:
            counts = Counter(gram for window in windows for gram in set(_grams(window, 3)))
            self._stock = {gram for gram, n in counts.items() if n > max(2, len(windows) / 100)}
            shares = [self._stock_share(window) for window in windows]
            self._most_stock = quantiles(shares, n=100)[round(100 * (1 - _MOST_STOCK))]

    def faults(self, revisions: Mapping[Sample, Revision]) -> dict[Sample, Faults]:
        texts = [revision.last.text for revision in revisions.values()]
        flags = flag_captions(texts, self._budget, self._lead)
        return {
            sample: self._faults(sample, revision, {name for name in flags if flags[name][row]})
            for row, (sample, revision) in enumerate(revisions.items())
        }

    def _faults(self, sample: Sample, revision: Revision, flags: set[str]) -> Faults:
        reading = revision.last
        spelt = f" {' '.join(units(reading.text))} "
        window = self._window(reading.text)
        luck = zlib.crc32(sample.key.encode(errors="replace")) / 2**32  # the same in every shard
        openings = [g for g in (window[:3], window[:5]) if luck >= self._kept_share.get(g, 1)]
        phrases: list[Gram] = []
        if self._repeats_count and "rep_4" in flags:
            phrases += [gram for gram, n in Counter(_grams(window, 4)).items() if n > 1]
        if self._stock_share(window) > self._most_stock:
            phrases += [gram for gram in _grams(window, 3) if gram in self._stock]
        read = reading.within(self._budget)
        is_users = isinstance(revision, Mending)
        omissions = [reason for reason in revision.unmended if reason.kind == "omit"]
        fused = {} if is_users else self._fused
        return Faults(
            text=[fault.reason for fault in self._text_faults if fault.name in flags],
            rejected=[*map(unseen, reading.rejected(only_firmly=is_users)), *omissions],
            shortfall=max(
                0, self._fewest_claims - len(read.claims), self._fewest_supported - read.supported
            ),
            openings=[" ".join(gram) for gram in openings[:1]],
            phrases=[" ".join(gram) for gram in dict.fromkeys(phrases)],
            fused=[term for term, share in fused.items() if luck >= share and f" {term} " in spelt],
            supported=read.supported,
        )

    def _window(self, caption: str) -> Gram:
        return tuple(units(split_lead(caption, self._lead)[1])[: self._budget])

    def _stock_share(self, window: Gram) -> float:
        grams = _grams(window, 3) if self._stock else []
        return sum(gram in self._stock for gram in grams) / max(1, len(grams))


def fused_wording(captions: Sequence[str], keep: tuple[str, ...]) -> dict[str, float]:
    """Find the wording that the LoRA audit would flag, with the share of its uses that may stay.

    Things, colours and actions are left alone: if most images show one, the user has to know.
    """
    if len(captions) < _FEWEST_FOR_FUSED:
        return {}
    settings = LoraSettings(fuse=keep)
    terms = audit_lora(((str(n), caption) for n, caption in enumerate(captions)), settings).terms
    return {
        " ".join(units(term.term)): _MARGIN * settings.warn_threshold / term.df_ratio
        for term in terms
        if term.needs_fixing and all(map(_is_wording, units(term.term)))
    }


def _is_wording(word: str) -> bool:
    entry = look_up(word)
    if word in WORDS["framing_verbs"] or entry.stem in WORDS["empty_verbs"]:
        return True
    is_thing = entry.tag == "NOUN" and entry.kind in (*VISIBLE, "") and word not in WORDS["lights"]
    return not (
        is_thing or entry.tag in ("VERB", "ING", "PART", "NAME") or word in WORDS["colours"]
    )


def _grams(window: Gram, size: int) -> list[Gram]:
    return list(zip(*(window[start:] for start in range(size)), strict=False))


def _to_thin_out(windows: list[Gram], target: float) -> dict[Gram, float]:
    """Cap every opening at the largest count that meets the target: the fewest rewrites."""
    counts = Counter(window[:3] for window in windows)
    repeated = [count for count in counts.values() if count > 1]
    allowed_pairs = _MARGIN * target * len(windows) * (len(windows) - 1)
    cap = max(repeated, default=1)
    while cap > 1 and sum(min(n, cap) * (min(n, cap) - 1) for n in repeated) > allowed_pairs:
        cap = min(cap - 1, round(cap * 0.95))
    return {opening: cap / count for opening, count in counts.items() if count > cap}
