"""Traces missed targets to the captions that cause them, and ranks a caption against a rival."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import quantiles
from typing import Any

from recap.audit.judges.judged import JudgedText
from recap.audit.surface.flags import flag_captions
from recap.captioning.captioner import Feedback
from recap.sample import Reason, Sample
from recap.text.units import split_lead, units

_TEXT_FAULTS = {
    "frame": "opens with a frame",
    "list": "holds a list",
    "markdown": "holds Markdown",
    "preamble": "has a chat preamble",
    "refusal": "is a refusal",
    "cut_off": "is cut off",
    "loop": "loops",
}
_MARGIN = 0.7  # aim this far under a target, since new captions bring some of the fault back
_LEAST_KEPT = 0.8  # of its supported claims
_MOST_STOCK = 0.25  # the share of captions that one round rewrites for their stock phrases

Gram = tuple[str, ...]


@dataclass(frozen=True)
class Faults:
    text: list[str]
    rejected: list[str]
    shortfall: int  # of supported claims
    openings: list[str]
    phrases: list[str]
    supported: int

    @property
    def is_flawed(self) -> bool:
        """Whether the caption is wrong by itself, whatever the figures of its set."""
        return bool(self.text or self.rejected)

    @property
    def score(self) -> tuple[int, ...]:
        """Higher is better. No gain further right makes up for a loss further left."""
        style = len(self.openings) + bool(self.phrases)
        return -len(self.text), -len(self.rejected), -self.shortfall, -style, self.supported

    def gives_way_to(self, rival: "Faults") -> bool:
        """Fresher wording alone is not worth much of what a sound caption says."""
        says_enough = rival.supported >= _LEAST_KEPT * self.supported
        return rival.score > self.score and (self.is_flawed or says_enough)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        return (
            *(Reason(name, text=_TEXT_FAULTS[name]) for name in self.text),
            *(Reason("unseen", c, text=f"the judge does not see {c}") for c in self.rejected),
            *([Reason("thin", text="too few supported claims")] if self.shortfall else []),
            *(Reason("opening", o, text=f'overused opening "{o}"') for o in self.openings),
            *([Reason("stock", text="repeated or stock phrases")] if self.phrases else []),
        )

    def feedback(self, round: int, rejected_before: Iterable[str]) -> Feedback:
        rejected = tuple(dict.fromkeys([*rejected_before, *self.rejected]))
        return Feedback(
            round, rejected, tuple(self.openings), tuple(self.phrases[:8]), bool(self.shortfall)
        )


class Flagger:
    """What is overused or too thin in a set, given the verdicts on it."""

    def __init__(
        self,
        captions: Iterable[str],
        verdicts: Sequence[Mapping[str, Any]],
        budget: int,
        lead: tuple[str, ...],
    ) -> None:
        self._budget, self._lead = budget, lead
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

    def faults(self, readings: Mapping[Sample, JudgedText]) -> dict[Sample, Faults]:
        flags = flag_captions([r.text for r in readings.values()], self._budget, self._lead)
        return {
            sample: self._faults(sample, reading, {name for name in flags if flags[name][row]})
            for row, (sample, reading) in enumerate(readings.items())
        }

    def _faults(self, sample: Sample, reading: JudgedText, flags: set[str]) -> Faults:
        window = self._window(reading.text)
        luck = zlib.crc32(sample.key.encode(errors="replace")) / 2**32  # the same in every shard
        openings = [g for g in (window[:3], window[:5]) if luck >= self._kept_share.get(g, 1)]
        phrases: list[Gram] = []
        if self._repeats_count and "rep_4" in flags:
            phrases += [gram for gram, n in Counter(_grams(window, 4)).items() if n > 1]
        if self._stock_share(window) > self._most_stock:
            phrases += [gram for gram in _grams(window, 3) if gram in self._stock]
        read = reading.within(self._budget)
        return Faults(
            text=[name for name in _TEXT_FAULTS if name in flags],
            rejected=[claim.phrase for claim in reading.rejected(only_firmly=not sample.generated)],
            shortfall=max(
                0, self._fewest_claims - len(read.claims), self._fewest_supported - read.supported
            ),
            openings=[" ".join(gram) for gram in openings[:1]],
            phrases=[" ".join(gram) for gram in dict.fromkeys(phrases)],
            supported=read.supported,
        )

    def _window(self, caption: str) -> Gram:
        return tuple(units(split_lead(caption, self._lead)[1])[: self._budget])

    def _stock_share(self, window: Gram) -> float:
        grams = _grams(window, 3) if self._stock else []
        return sum(gram in self._stock for gram in grams) / max(1, len(grams))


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
