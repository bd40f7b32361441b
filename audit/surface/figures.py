"""From statistics to the `surface` object of a report."""

from collections.abc import Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from recap.audit.surface.bigrams import bigram_buckets
from recap.audit.surface.commonest import (
    commonest_duplicates,
    commonest_openings,
    commonest_phrases,
    excerpt,
)
from recap.audit.surface.flags import FLAGS, without_lead
from recap.audit.surface.intervals import around, wilson
from recap.audit.surface.pools import Pool, occupied
from recap.audit.surface.resampling import Subsets, halves, mean, spread
from recap.audit.surface.stats import BLOCK, SurfaceStats
from recap.audit.surface.threads import in_threads
from recap.audit.surface.windows import Units

MATCHED_N = 500  # the size at which targets and human references are stated
MATCHED = ("prefix_mass_raw", "prefix_mass_content", "distinct_3", "jsd")
RATES = {name if name == "rep_4" else f"{name}_rate": name for name in FLAGS}
_HALVES = 24
_CACHED_WINDOWS = 2500  # whose arrays fit the processor's cache
_ESTIMATED_FROM = {
    "raw": "prefix_mass_raw",
    "content": "prefix_mass_content",
    "opening": "opening_collision",
    "caption": "duplicate_rate",
}


def measure(
    keys: Sequence[str],
    captions: Sequence[str],
    pools: Sequence[Pool],
    budget: int = 64,
    lead: Sequence[str] = (),
    encoder: str | None = None,
) -> dict[str, Any]:
    """The `surface` object of captions that are all in memory."""
    return surface_object(SurfaceStats(budget, lead, encoder).add(keys, captions), pools)


def surface_object(stats: SurfaceStats, pools: Sequence[Pool]) -> dict[str, Any]:
    """Every figure, with intervals, the figures at a matched size, and what lies behind them."""
    surface = plain_figures(stats, pools)
    if not (n := surface["captions"]):
        return surface
    for figure in (*RATES, "duplicate_rate", "overflow"):
        if surface[figure] is not None:
            surface[f"{figure}_ci"] = wilson(round(surface[figure] * n), n)
    surface["empty_rate_ci"] = wilson(surface["empty"], n + surface["empty"])
    surface["opening_collision_ci"] = around(*stats.counts["opening"].collision() or (None, None))
    keys, captions = stats.captions.rows()
    units = Units.of(without_lead(captions, stats.lead))
    examples = {name: sample.rows() for name, sample in stats.examples.items() if len(sample)}
    return surface | {
        "budget": stats.budget,
        "matched": matched_figures(units.windows(stats.budget), stats.budget, pools),
        "openings": commonest_openings(keys, units, stats.budget, stats.counts["opening"]),
        "phrases": commonest_phrases(keys, units, stats.budget),
        "phrases_sample": len(keys),
        "duplicates": commonest_duplicates(keys, captions, stats.counts["caption"]),
        "sample": [
            {"key": k, "caption": excerpt(c)} for k, c in zip(keys[:3], captions, strict=False)
        ],
        "examples": {name: keys for name, (keys, _) in examples.items()},
        "excerpts": {name: excerpt(texts[0]) for name, (_, texts) in examples.items()},
    }


def plain_figures(stats: SurfaceStats, pools: Sequence[Pool]) -> dict[str, Any]:
    """The figures alone, as each shard and each budget of a sweep has them."""
    totals, counts = stats.totals, stats.counts
    if not (n := totals["captions"]):
        return {"captions": 0, "empty": totals["empty"]}
    list(in_threads(methodcaller("settle"), [stats.trigrams, *counts.values()]))
    collision = counts["opening"].collision()
    trigrams = min(stats.trigrams.count(), totals["trigrams"])
    return {
        "captions": n,
        "empty": totals["empty"],
        "mean_units": totals["units"] / n,
        "mean_window_units": totals["window_units"] / n,
        "eligibility": totals["eligible"] / n,
        "prefix_mass_raw": counts["raw"].top_mass(),
        "prefix_mass_content": counts["content"].top_mass(),
        "opening_collision": collision[0] if collision else None,
        "distinct_3": trigrams / totals["trigrams"] if trigrams else None,
        **{figure: totals[flag] / n for figure, flag in RATES.items()},
        "duplicate_rate": max(n - counts["caption"].distinct(), 0) / n,
        "empty_rate": totals["empty"] / (n + totals["empty"]),
        "overflow": totals["overflow"] / n if stats.encoder else None,
        "pools": _pool_figures(stats, pools),
        "estimated": ["distinct_3"] * bool(stats.trigrams.level)
        + [figure for name, figure in _ESTIMATED_FROM.items() if counts[name].level],
    }


def matched_figures(windows: Sequence[bytes], budget: int, pools: Sequence[Pool]) -> dict[str, Any]:
    """The figures that depend on size, as means over blocks of `MATCHED_N` captions or all."""
    n = min(len(windows), MATCHED_N)
    starts = range(0, len(windows) - n + 1, n)
    blocks = [Subsets(Units.of_windows(windows[at : at + n]), budget, pools) for at in starts]
    whole = [block.figures() for block in blocks]
    turns = range(max(_HALVES // len(blocks), 4))
    chosen = halves(n, len(turns))
    parts = [[block.figures(chosen[turn]) for turn in turns] for block in blocks]
    matched: dict[str, Any] = {"n": n, "blocks": len(blocks), "pools": [p.digest for p in pools]}
    for name in MATCHED:
        errors = [spread([figures[name] for figures in part]) for part in parts]
        variance = mean([None if error is None else error**2 for error in errors])
        matched[name] = mean([figures[name] for figures in whole])
        error = None if variance is None else (variance / len(blocks)) ** 0.5
        matched[f"{name}_ci"] = around(matched[name], error)
    return matched


def _pool_figures(stats: SurfaceStats, pools: Sequence[Pool]) -> dict[str, dict[str, float | None]]:
    blocks = list(in_threads(partial(_distances, pools=pools), stats.windows.blocks(BLOCK)))
    return {
        pool.name: {
            "jsd": mean([block[place][0] for block in blocks]),
            "support": mean([block[place][1] for block in blocks]),
        }
        for place, pool in enumerate(pools)
    }


def _distances(windows: list[bytes], pools: Sequence[Pool]) -> list[tuple[float | None, ...]]:
    parts = (windows[at : at + _CACHED_WINDOWS] for at in range(0, len(windows), _CACHED_WINDOWS))
    buckets = occupied(np.concatenate([bigram_buckets(Units.of_windows(part)) for part in parts]))
    return [pool.distance(*buckets) or (None, None) for pool in pools]
