"""Equal numbers of captions from several sets, of the same images where keys are shared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress

import numpy as np

from recap.audit.surface.flags import without_lead
from recap.audit.surface.reservoir import Ranked, Reservoir
from recap.audit.surface.stats import BLOCK, MOST_BLOCKS, text_hashes
from recap.audit.surface.windows import Hashes, Units
from recap.data.fields import names_an_image
from recap.data.source import Source

MOST_MATCHED = BLOCK * MOST_BLOCKS
_ENOUGH_PAIRS = 500  # or half of the smallest set

Rows = tuple[list[str], list[str]]


@dataclass
class Matched:
    rows: list[Rows]  # keys and captions of each set, all of one length
    shared_keys: int
    paired: bool


def match(sets: Sequence[Sequence[Source]], lead: tuple[str, ...]) -> Matched:
    """Draw as many captions from each set, paired if they share enough keys (not row numbers)."""
    keys = [_key_hashes(sources) for sources in sets]
    shared = reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), keys)
    if len(shared) >= max(min(min(map(len, keys)) / 2, _ENOUGH_PAIRS), 1):
        # Where a set has several captions of an image, the first in the sample stands for it.
        samples = [_sample(sources, lead, shared) for sources in sets]
        by_key = [dict(zip(keys[::-1], texts[::-1], strict=True)) for keys, texts in samples]
        common = [key for key in dict.fromkeys(samples[0][0]) if all(key in b for b in by_key)]
        if common:
            rows = [(common, [captions[key] for key in common]) for captions in by_key]
            return Matched(rows, len(shared), paired=True)
    samples = [_sample(sources, lead, None) for sources in sets]
    n = min(len(keys) for keys, _ in samples)
    return Matched([(keys[:n], texts[:n]) for keys, texts in samples], len(shared), paired=False)


def _rows(sources: Sequence[Source]) -> Iterator[Rows]:
    """Read rows, with keys less their image suffix, so that `a.jpg` meets the sidecar `a.txt`."""
    for source in sources:
        for batch in source.batches():
            keys = [
                k.rpartition(".")[0] if "." in k and names_an_image(k) else k for k in batch.keys
            ]
            yield keys, batch.captions


def _key_hashes(sources: Sequence[Source]) -> Hashes:
    keyed = [source for source in sources if source.keyed]
    return np.unique(np.concatenate([text_hashes([]), *(text_hashes(k) for k, _ in _rows(keyed))]))


def _sample(sources: Sequence[Source], lead: tuple[str, ...], among: Hashes | None) -> Rows:
    sample: Reservoir[str] = Reservoir(MOST_MATCHED)
    for keys, captions in _rows(sources):
        if among is not None:
            hashes = text_hashes(keys)
            wanted = among.take(np.searchsorted(among, hashes), mode="clip") == hashes
            keys, captions = list(compress(keys, wanted)), list(compress(captions, wanted))
        worded = Units.of(without_lead(captions, lead)).lengths > 0
        sample.add(Ranked.of(keys, captions).where(worded))
    return sample.rows()
