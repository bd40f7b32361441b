"""The statistics behind every surface figure. They merge across batches, shards and machines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from xxhash import xxh3_64_intdigest

from recap.audit.surface.counts import Counts
from recap.audit.surface.distinct import DistinctSet
from recap.audit.surface.flags import FLAGS, flag_units, without_lead
from recap.audit.surface.prefixes import prefixes_of
from recap.audit.surface.sample import Sample, objects, ranks_of
from recap.audit.surface.windows import Hashes, Units, offsets
from recap.errors import UsageError
from recap.text.encoders import load_encoder

BLOCK, MOST_BLOCKS = 5000, 50
SHOWN_FROM = 5000  # captions kept whole, for examples and for the figures at a fixed size
EXAMPLES = 3
COUNTED = ("opening", "raw", "content", "caption")
_BATCH_CHARACTERS = 2**20  # the arrays of a batch stay in the processor's cache
_BULK_CAPTIONS = 5000


class SurfaceStats:
    """Statistics of captions at one budget.

    `lead` holds the trigger and class words, which are set aside where a caption starts with
    them. `encoder` names a text encoder whose limit the whole captions are checked against.
    """

    def __init__(
        self, budget: int = 64, lead: Sequence[str] = (), encoder: str | None = None
    ) -> None:
        self.budget, self.lead, self.encoder = budget, tuple(lead), encoder
        self.totals: Counter[str] = Counter()
        self.counts = {name: Counts() for name in COUNTED}
        self.trigrams = DistinctSet()
        self.windows: Sample[bytes] = Sample(BLOCK * MOST_BLOCKS)
        self.captions: Sample[str] = Sample(SHOWN_FROM)
        self.examples: dict[str, Sample[str]] = {
            name: Sample(EXAMPLES) for name in (*FLAGS, "overflow", "empty")
        }

    def fresh(self) -> "SurfaceStats":
        """Empty statistics with the same settings."""
        return SurfaceStats(self.budget, self.lead, self.encoder)

    def add(self, keys: Sequence[str], captions: Sequence[str], earlier: int = 0) -> "SurfaceStats":
        """`earlier` counts the captions that came before these, and only picks the faster way."""
        if len(keys) != len(captions):
            raise ValueError(f"There are {len(keys)} keys for {len(captions)} captions.")
        ends = offsets(np.fromiter(map(len, captions), np.int64, len(captions)) + 1)
        bulk = earlier + self.totals["captions"] + len(keys) > _BULK_CAPTIONS
        for batch in _batches(ends):
            self._add_batch(keys[batch], captions[batch], bulk)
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

    def _add_batch(self, keys: Sequence[str], captions: Sequence[str], bulk: bool) -> None:
        texts = without_lead(captions, self.lead)
        units = Units.of(texts)
        rows = ranks_of(keys), objects(keys), objects(captions)
        if not (worded := units.lengths > 0).all():
            self.totals["empty"] += len(worded) - int(worded.sum())
            self.examples["empty"].add(*(column[~worded] for column in rows))
            texts, captions = list(compress(texts, worded)), list(compress(captions, worded))
            rows = rows[0][worded], rows[1][worded], rows[2][worded]
            units = units.without_empty()
        if not texts:
            return
        budget, lengths, trigrams = self.budget, units.lengths, units.grams(3)
        flags = flag_units(texts, units, trigrams, budget, bulk=bulk)
        if self.encoder:
            encoder = load_encoder(self.encoder)
            flags["overflow"] = np.array(encoder.count(captions)) > encoder.limit
        for name, flagged in flags.items():
            if count := int(np.count_nonzero(flagged)):
                self.totals[name] += count
                self.examples[name].add(*(column[flagged] for column in rows))
        trigrams = trigrams[units.leading(units.gram_counts(3, budget))]
        self.totals.update(
            captions=len(texts),
            units=int(lengths.sum()),
            window_units=int(np.minimum(lengths, budget).sum()),
            eligible=int(np.count_nonzero(lengths >= budget)),
            trigrams=len(trigrams),
        )
        self.trigrams.merge(DistinctSet.of(trigrams))
        opening, raw, content, has_content = prefixes_of(units, budget)
        hashes = opening, raw, content[has_content], text_hashes(captions)
        for name, each in zip(COUNTED, hashes, strict=True):
            self.counts[name].merge(Counts.of(each))
        self.windows.add(rows[0], rows[1], objects(units.windows(budget)))
        self.captions.add(*rows)


def text_hashes(texts: Sequence[str]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))


def _batches(ends: np.ndarray) -> Iterator[slice]:
    """Even slices of about a batch of text each, given where each caption ends."""
    count = round(int(ends[-1]) / _BATCH_CHARACTERS) or 1
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], count + 1)).tolist()
    return (slice(a, b) for a, b in zip(cuts, cuts[1:], strict=False) if a < b)
