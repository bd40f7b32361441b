"""The statistics behind every surface figure. They merge across batches, shards and machines."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from xxhash import xxh3_64_intdigest

from recap.audit.surface.counts import Counts
from recap.audit.surface.distinct import DistinctSet
from recap.audit.surface.flags import FLAGS, count_flags, flag_faults, without_lead
from recap.audit.surface.prefixes import prefixes_of
from recap.audit.surface.reservoir import Ranked, Reservoir, objects
from recap.audit.surface.windows import Hashes, Units, offsets
from recap.errors import UsageError
from recap.text.encoders import load_encoder

BLOCK, MOST_BLOCKS = 5000, 50
SHOWN_FROM = 5000  # captions kept whole, for examples and for the figures at a fixed size
EXAMPLES = 3
COUNTED = ("opening", "raw", "content", "caption")
_MATCHED_AT_ONCE = 2**22  # characters; each call of Polars has to warm its patterns up
_TOKENIZED_AT_ONCE = 2**20  # characters; fewer fit the cache better, but threads then queue
_PROBED_ONE_IN = 16


class SurfaceStats:
    """Statistics of captions at one budget.

    `lead` holds the trigger and class words, which are set aside where a caption starts with
    them. `encoder` names a text encoder whose limit the whole captions are checked against.
    `guessed` holds a trigger that was only inferred: it stays in the figures, but hides no frame.
    """

    def __init__(
        self,
        budget: int = 64,
        lead: Sequence[str] = (),
        encoder: str | None = None,
        guessed: Sequence[str] = (),
    ) -> None:
        self.budget, self.lead, self.encoder = budget, tuple(lead), encoder
        self.guessed = tuple(guessed)
        self.totals: Counter[str] = Counter()
        self.counts = {name: Counts() for name in COUNTED}
        self.trigrams = DistinctSet()
        self.windows: Reservoir[bytes] = Reservoir(BLOCK * MOST_BLOCKS)
        self.captions: Reservoir[str] = Reservoir(SHOWN_FROM)
        self.examples: dict[str, Reservoir[str]] = {
            name: Reservoir(EXAMPLES) for name in (*FLAGS, "overflow", "empty")
        }

    def fresh(self) -> "SurfaceStats":
        """Empty statistics with the same settings."""
        return SurfaceStats(self.budget, self.lead, self.encoder, self.guessed)

    def add(self, keys: Sequence[str], captions: Sequence[str], earlier: int = 0) -> "SurfaceStats":
        """`earlier` counts the captions that came before these, and only picks the faster way."""
        if len(keys) != len(captions):
            raise ValueError(f"There are {len(keys)} keys for {len(captions)} captions.")
        among = earlier + self.totals["captions"] + len(keys)
        for part in _slices(captions, _MATCHED_AT_ONCE):
            self._add_part(keys[part], captions[part], among)
        return self

    def merge(self, other: "SurfaceStats") -> "SurfaceStats":
        """Add the captions of `other`, which stays as it is."""
        if self._settings() != other._settings():
            raise UsageError(
                f"Statistics taken with {other._settings()} do not merge with those taken "
                f"with {self._settings()}."
            )
        self.totals.update(other.totals)
        for name, counts in self.counts.items():
            counts.merge(other.counts[name])
        self.trigrams.merge(other.trigrams)
        self.windows.merge(other.windows)
        self.captions.merge(other.captions)
        for name, examples in self.examples.items():
            examples.merge(other.examples[name])
        return self

    def to_bytes(self) -> bytes:
        from recap.audit.surface.stored import encode_stats

        return encode_stats(self)

    @staticmethod
    def from_bytes(data: bytes) -> "SurfaceStats":
        from recap.audit.surface.stored import decode_stats

        return decode_stats(data)

    def _settings(self) -> str:
        return f"budget {self.budget}, trigger words {sorted(self.lead)}, encoder {self.encoder}"

    def _add_part(self, keys: Sequence[str], captions: Sequence[str], among: int) -> None:
        texts = without_lead(captions, self.lead)
        parts = [self._count_units(texts[part]) for part in _slices(texts, _TOKENIZED_AT_ONCE)]
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        lengths, windows = found.pop("lengths"), found.pop("windows")
        worded = lengths > 0
        self.trigrams.merge(DistinctSet.of(trigrams := found.pop("trigrams")))
        found["caption"] = text_hashes(captions)[worded]
        for name, counts in self.counts.items():
            counts.merge(Counts.of(found.pop(name)))
        bodies = without_lead(texts, self.guessed) if self.guessed else texts
        flags = flag_faults(captions, bodies, found, self.lead + self.guessed, among)
        if self.encoder:
            encoder = load_encoder(self.encoder)
            flags["overflow"] = np.array(encoder.count(captions)) > encoder.limit
        rows = Ranked.of(keys, captions)
        for name, flagged in (
            {n: f & worded for n, f in flags.items()} | {"empty": ~worded}
        ).items():
            if count := int(np.count_nonzero(flagged)):
                self.totals[name] += count
                self.examples[name].add(rows.where(flagged))
        self.totals.update(
            captions=len(windows),
            units=int(lengths.sum()),
            window_units=int(np.minimum(lengths, self.budget).sum()),
            eligible=int(np.count_nonzero(lengths >= self.budget)),
            trigrams=len(trigrams),
        )
        self.windows.add(rows.where(worded)._replace(texts=windows))
        self.captions.add(rows.where(worded))

    def _count_units(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """All that needs the units. Lengths and flags cover empty captions too."""
        units, budget = Units.of(texts), self.budget
        trigrams = units.grams(3)
        worded = units.without_empty()
        prefixes = prefixes_of(worded, budget)
        return count_flags(texts, units, trigrams, budget) | {
            "lengths": units.lengths,
            "windows": objects(worded.windows(budget)),
            "trigrams": trigrams[units.leading(units.gram_counts(3, budget))],
            "opening": prefixes.opening,
            "raw": prefixes.raw,
            "content": prefixes.content[prefixes.has_content],
        }


def text_hashes(texts: Sequence[str]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))


def _slices(texts: Sequence[str], characters: int) -> list[slice]:
    """Even slices of about so many characters each."""
    probed = texts[::_PROBED_ONE_IN]  # to look at every text would miss the cache for each
    ends = offsets(np.fromiter(map(len, probed), np.int64, len(probed)) + 20) * _PROBED_ONE_IN
    count = round(int(ends[-1]) / characters) or 1
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], count + 1)) * _PROBED_ONE_IN
    return [slice(a, b) for a, b in pairwise(cuts.tolist()) if a < b]
