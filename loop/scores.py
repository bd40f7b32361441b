"""Samples as rows: the score columns that every command's table has, and the table of claims."""

import io
from collections.abc import Sequence
from typing import Any, TypeVar

import polars as pl

from recap.audit.gallery import standing
from recap.audit.surface.flags import flag_captions, without_lead
from recap.audit.surface.windows import Units
from recap.sample import Sample
from recap.text.faults import FAULTS

FrameT = TypeVar("FrameT", pl.DataFrame, pl.LazyFrame)

_JUDGED: dict[str, Any] = {
    "claims": pl.UInt32,
    "judged": pl.Boolean,
    "supported": pl.UInt32,
    "rejected": pl.UInt32,
    "risk": pl.Float64,
    "coverage": pl.Float64,
    "left_out": pl.String,
    "match": pl.Float64,
    "mismatch": pl.Boolean,
}
_CLAIMS: dict[str, Any] = {
    "key": pl.String,
    "judged": pl.Boolean,
    **dict.fromkeys(("type", "target", "claim", "phrase", "span"), pl.String),
    **dict.fromkeys(("start", "end"), pl.Int64),
    **dict.fromkeys(("judge", "answer"), pl.String),
    "p_yes": pl.Float64,
    "firm": pl.Boolean,
}


def scores_of(samples: Sequence[Sample], budget: int, lead: Sequence[str]) -> pl.DataFrame:
    """Score each sample. What was not measured is null, and so is all of a sample with an error."""
    captions = [sample.caption for sample in samples]
    words = Units.of(without_lead(captions, tuple(lead))).lengths.tolist() if samples else []
    flags = flag_captions(captions, budget, tuple(lead)) if samples else {}
    named = pl.DataFrame(
        {"key": [s.key for s in samples], "error": [s.error for s in samples], "caption": captions},
        dict.fromkeys(("key", "error", "caption"), pl.String),
    )
    scores = named.with_columns(
        pl.Series("words", words, pl.UInt32),
        *(pl.Series(name, flags.get(name, []), pl.Boolean) for name in FAULTS),
    )
    is_sound = pl.col("error").is_null()
    scores = scores.with_columns(
        pl.when(is_sound).then(name).alias(name) for name in scores.columns[2:]
    )
    if any(sample.claims is not None or sample.match is not None for sample in samples):
        return scores.hstack(pl.DataFrame(list(map(_judged, samples)), _JUDGED))
    unjudged = (pl.lit(None, kind).alias(name) for name, kind in _JUDGED.items())
    return scores.with_columns(unjudged).with_columns(judged=False)


def with_duplicate_groups(scores: FrameT) -> FrameT:
    """Add `duplicate_group`: for a caption that stands more than once, the first key with it."""
    caption = pl.col("caption")
    repeated = (caption != "") & (pl.len().over(caption) > 1)
    return scores.with_columns(
        duplicate_group=pl.when(repeated).then(pl.col("key").first().over(caption))
    )


def claims_of(samples: Sequence[Sample]) -> pl.DataFrame:
    """Give a row for each claim and judge. A caption with no claims still has one."""
    rows: list[tuple[Any, ...]] = []
    for sample in samples:
        start = sample.key, bool(sample.verdicts)
        rows += [] if sample.claims else [start]
        for index, claim in enumerate(sample.claims or ()):
            said = (*start, claim.type, claim.target, claim.text, claim.phrase)
            placed = (*said, sample.caption[slice(*claim.span)], *claim.span)
            given = [(spec.name, each[index]) for spec, each in (sample.verdicts or {}).items()]
            rows += [(*placed, name, v.answer, v.p_yes, v.firm) for name, v in given] or [placed]
    padded = [(*row, *[None] * (len(_CLAIMS) - len(row))) for row in rows]
    return pl.DataFrame(padded, _CLAIMS, orient="row")


def as_parquet(table: pl.DataFrame, **metadata: str) -> bytes:
    table.write_parquet(file := io.BytesIO(), metadata=metadata)
    return file.getvalue()


def _judged(sample: Sample) -> dict[str, Any]:
    row: dict[str, Any] = {
        "claims": None if sample.claims is None else len(sample.claims),
        "judged": bool(sample.verdicts),
        "coverage": sample.coverage,
        "left_out": ", ".join(sample.left_out) or None,
        "match": sample.match,
    }
    if sample.match is not None:
        row["mismatch"] = any(finding.kind == "mismatch" for finding in sample.findings)
    if sample.verdicts:
        answered = [*filter(None, map(standing, zip(*sample.verdicts.values(), strict=True)))]
        row |= {name: answered.count(name) for name in ("supported", "rejected")}
        row["risk"] = row["rejected"] / len(answered) if answered else None
    return row
