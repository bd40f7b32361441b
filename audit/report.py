"""A report as a JSON object: figures, verdicts and the signature of how they were taken."""

from collections.abc import Mapping, Sequence
from typing import Any

from recap import __version__
from recap.audit.outliers import standing_out
from recap.audit.surface.pools import Pool
from recap.audit.targets import verdicts

FORMAT = "recap-audit/1"
_DIGITS = 10  # past these, processors differ

Report = dict[str, Any]


def make_report(
    surface: Mapping[str, Any],
    *,
    claims: Mapping[str, Any] | None = None,
    profile: str = "corpus",
    budget: int = 64,
    pools: Sequence[Pool] = (),
    shards: Sequence[Mapping[str, Any]] = (),
) -> Report:
    """Build the report of one set. Each of `shards` is a `name` with that shard's plain figures."""
    extractor = claims["extractor"] if claims else None
    outliers = zip(shards, standing_out(shards), strict=True)
    return {
        "format": FORMAT,
        "signature": signature(budget, surface["captions"], pools, extractor),
        "profile": profile,
        "verdicts": rounded(verdicts(surface, claims, profile)),
        "surface": rounded(surface),
        "claims": claims,
        "shards": rounded([{**shard, "stands_out": far} for shard, far in outliers]),
    }


def signature(budget: int, n: int, pools: Sequence[Pool], extractor: str | None) -> str:
    """Describe how figures were taken: those with equal signatures are comparable."""
    names = ",".join(f"{pool.name}.{pool.digest}" for pool in pools)
    return (
        f"recap:{__version__}|budget:{budget}|n:{n}|pools:{names}|extractor:{extractor or 'none'}"
    )


def figure_of(figures: Mapping[str, Any], name: str) -> Any:
    """Look a figure up by its name, which for a pool's is `pools.NAME.jsd`."""
    if not name.startswith("pools."):
        return figures.get(name)
    pool, _, kind = name.removeprefix("pools.").rpartition(".")
    return figures["pools"][pool][kind]


def rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: rounded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return round(float(value), _DIGITS) if isinstance(value, float) else value
