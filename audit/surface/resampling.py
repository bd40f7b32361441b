"""Figures on random halves of a set, whose spread gives their intervals.

This is the half-sample bootstrap. Drawing with replacement would repeat captions, and every figure
here measures repetition.
"""

from collections.abc import Sequence

import numpy as np

from recap.audit.surface.bigrams import bigram_buckets
from recap.audit.surface.counts import top_mass
from recap.audit.surface.pools import Pool
from recap.audit.surface.prefixes import prefixes_of
from recap.audit.surface.windows import Indices, Mask, Units, mix

Figures = dict[str, float | None]


class Subsets:
    """The figures that depend on size, for any subset of some captions. None may be empty."""

    def __init__(self, units: Units, budget: int, pools: Sequence[Pool]) -> None:
        self._pools = pools
        prefixes = prefixes_of(units, budget)
        one_each = np.ones(len(prefixes.raw), np.int64)
        trigram_counts = units.gram_counts(3, budget)
        self._opening = _Kinds(prefixes.opening, one_each)
        self._raw = _Kinds(prefixes.raw, one_each)
        self._content = _Kinds(prefixes.content[prefixes.has_content], prefixes.has_content * 1)
        self._trigrams = _Kinds(units.grams(3)[units.leading(trigram_counts)], trigram_counts)
        self._buckets = _Kinds(bigram_buckets(units, budget), units.gram_counts(2, budget))

    def figures(self, chosen: Mask | None = None) -> Figures:
        openings, raw, content, trigrams, buckets = (
            kinds.counts(chosen)
            for kinds in (self._opening, self._raw, self._content, self._trigrams, self._buckets)
        )
        n, all_trigrams = int(openings.sum()), int(trigrams.sum())
        figures: Figures = {
            "opening_collision": int(openings @ (openings - 1)) / (n * (n - 1)) if n > 1 else None,
            "prefix_mass_raw": top_mass(raw, n),
            "prefix_mass_content": top_mass(content, int(content.sum())),
            "distinct_3": int(np.count_nonzero(trigrams)) / all_trigrams if all_trigrams else None,
        }
        hit = np.flatnonzero(buckets > 0)
        for pool in self._pools:
            jsd, support = pool.distance(self._buckets.values[hit], buckets[hit]) or (None, None)
            figures |= {f"pools.{pool.name}.jsd": jsd, f"pools.{pool.name}.support": support}
        figures["jsd"] = mean([figures[f"pools.{pool.name}.jsd"] for pool in self._pools])
        return figures


class _Kinds:
    """Values that belong to captions, numbered so that any subset is one `bincount`."""

    def __init__(self, values: np.ndarray, per_caption: Indices) -> None:
        self.values, self._kinds = np.unique(values, return_inverse=True)
        self._per_caption = per_caption

    def counts(self, chosen: Mask | None) -> Indices:
        kinds = self._kinds if chosen is None else self._kinds[np.repeat(chosen, self._per_caption)]
        return np.bincount(kinds, minlength=len(self.values))


def halves(size: int, count: int, seed: int = 0) -> Mask:
    """`count` rows that each choose half of `size` captions, the same on every machine."""
    noise = mix(mix(np.arange(size * count, dtype=np.uint64)) + np.uint64(seed % 2**64))
    return np.argsort(noise.reshape(count, size), axis=1) < size // 2


def mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known and len(known) == len(values) else None


def spread(values: Sequence[float | None]) -> float | None:
    """The standard deviation of the values that exist."""
    known = [value for value in values if value is not None]
    return float(np.std(known, ddof=1)) if len(known) > 1 else None
