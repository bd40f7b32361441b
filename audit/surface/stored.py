"""Statistics as bytes, to be merged in another process or on another machine."""

import msgspec
import numpy as np

from recap.audit.surface.counts import Counts
from recap.audit.surface.distinct import DistinctSet
from recap.audit.surface.flags import flag_captions
from recap.audit.surface.reservoir import Ranked
from recap.audit.surface.stats import SurfaceStats
from recap.errors import UsageError
from recap.text.faults import FAULTS


class _Stored(msgspec.Struct, tag_field="format", tag="recap-stats/1"):
    budget: int
    lead: tuple[str, ...]
    encoder: str | None
    totals: dict[str, int]
    counts: dict[str, tuple[bytes, bytes, int, int]]
    trigrams: tuple[list[memoryview], int]
    windows: tuple[list[str], list[bytes]]
    captions: tuple[list[str], list[str]]
    examples: dict[str, tuple[list[str], list[str]]]


def encode_stats(stats: SurfaceStats) -> bytes:
    stats.trigrams.settle()
    settled = {name: counts.settle() for name, counts in stats.counts.items()}
    stored = _Stored(
        stats.budget,
        stats.lead,
        stats.encoder,
        dict(sorted(stats.totals.items())),
        {
            name: (
                c.hashes.astype("<u8").tobytes(),
                c.counts.astype("<i8").tobytes(),
                c.total,
                c.level,
            )
            for name, c in settled.items()
        },
        ([run.astype("<u8", copy=False).data for run in stats.trigrams.runs], stats.trigrams.level),
        stats.windows.rows(),
        stats.captions.rows(),
        {name: examples.rows() for name, examples in stats.examples.items()},
    )
    return msgspec.msgpack.encode(stored)


def decode_stats(data: bytes) -> SurfaceStats:
    try:
        stored = msgspec.msgpack.decode(data, type=_Stored)
        stats = SurfaceStats(stored.budget, stored.lead, stored.encoder)
        stats.totals.update(stored.totals)
        for name in stats.counts:
            hashes, counts, total, level = stored.counts[name]
            arrays = np.frombuffer(hashes, "<u8"), np.frombuffer(counts, "<i8")
            stats.counts[name] = Counts(*arrays, total, level)
        runs, level = stored.trigrams
        stats.trigrams = DistinctSet([np.frombuffer(run, "<u8").copy() for run in runs], level)
        stats.windows.add(Ranked.of(*stored.windows))
        stats.captions.add(Ranked.of(*stored.captions))
        for name in stats.examples.keys() & stored.examples.keys():
            stats.examples[name].add(Ranked.of(*stored.examples[name]))
    except (ValueError, KeyError) as error:
        raise UsageError(f"These are not statistics that this recap saved ({error}).") from None
    if newer := [name for name in FAULTS if name not in stored.examples]:
        _estimate(stats, newer)
    return stats


def _estimate(stats: SurfaceStats, faults: list[str]) -> None:
    """Count faults that are newer than the statistics on the captions that those kept whole."""
    keys, captions = stats.captions.rows()
    flags = flag_captions(captions, stats.budget, stats.lead)
    for name in faults:
        if count := int(flags[name].sum()):
            stats.totals[name] = round(count * stats.totals["captions"] / len(keys))
            stats.examples[name].add(Ranked.of(keys, captions).where(flags[name]))
