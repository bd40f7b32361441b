"""Which shards stand out from the rest."""

from collections.abc import Mapping, Sequence
from statistics import median_high, median_low
from typing import Any

from recap.audit.surface.figures import RATES

_SHARES = (*RATES, "opening_collision", "duplicate_rate", "empty_rate", "overflow")
_SIGMAS = 5  # so that chance alone marks none among thousands of shards
_SMALLEST_EXCESS = 0.02
_FEWEST_CAPTIONS = 20
_LENGTH_RATIO = 1.5
_DISTINCT_RATIO, _JSD_EXCESS = 0.8, 0.03

Shard = Mapping[str, Any]


def standing_out(shards: Sequence[Shard]) -> list[dict[str, float]]:
    """Find the figures on which each shard is far from the median shard, with that median."""
    found: list[dict[str, float]] = [{} for _ in shards]
    measured = [(shard, far) for shard, far in zip(shards, found, strict=True) if shard["captions"]]
    for figure in _SHARES:
        known = [(shard, far) for shard, far in measured if shard.get(figure) is not None]
        typical = median_low([shard[figure] for shard, _ in known] or [0])
        for shard, far in known:
            if _far_above(shard[figure], typical, shard["captions"]):
                far[figure] = typical
    large = [(shard, far) for shard, far in measured if shard["captions"] >= _FEWEST_CAPTIONS]
    if len(large) > 1:
        length = median_high(shard["mean_units"] for shard, _ in large)
        for shard, far in large:
            if not 1 / _LENGTH_RATIO < shard["mean_units"] / length < _LENGTH_RATIO:
                far["mean_units"] = length
        _mark_size_dependent([pair for pair in large if "mean_units" not in pair[1]])
    return found


def _far_above(share: float, typical: float, n: int) -> bool:
    noise = (max(typical * (1 - typical), 1 / n) / n) ** 0.5
    return bool(share - typical > max(_SIGMAS * noise, _SMALLEST_EXCESS, min(typical, 0.2)))


def _mark_size_dependent(shards: list[tuple[Shard, dict[str, float]]]) -> None:
    """Compare Distinct-3 and JSD, among the shards of about the usual size."""
    size = median_high(shard["captions"] for shard, _ in shards)
    peers = [(s, far) for s, far in shards if 0.8 <= s["captions"] / size <= 1.25]
    distinct = median_high(shard["distinct_3"] or 0 for shard, _ in peers)
    for shard, far in peers:
        if (shard["distinct_3"] or 0) < _DISTINCT_RATIO * distinct:
            far["distinct_3"] = distinct
    for pool in peers[0][0]["pools"]:
        jsd = median_low(shard["pools"][pool]["jsd"] or 1 for shard, _ in peers)
        for shard, far in peers:
            if (shard["pools"][pool]["jsd"] or 0) > jsd + _JSD_EXCESS:
                far[f"pools.{pool}.jsd"] = jsd
