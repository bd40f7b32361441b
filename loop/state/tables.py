"""The Parquet table beside each shard: one row for every input sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from recap.loop.scores import as_parquet, with_duplicate_groups
from recap.sample import Sample

VERSION = RECORD_VERSION = 1
_COLUMNS: dict[str, Any] = {
    "status": pl.String,
    "file": pl.String,
    "first_caption": pl.String,
    "repairs": pl.UInt16,
    "input_hash": pl.String,
    "record": pl.String,
}


def shard_table(
    samples: Sequence[Sample],
    scores: pl.DataFrame,
    origin: Mapping[str, Any],
    hashes: Mapping[str, str],
) -> pl.DataFrame:
    """Add to the score columns what a run knows of each sample."""
    rows = [_row(s, origin) | {"file": s.file, "input_hash": hashes.get(s.key)} for s in samples]
    table = scores.hstack(pl.DataFrame(rows, _COLUMNS))
    first = ("key", "caption", "status", "error")
    return table.select(*first, pl.exclude(first))


def with_retried(earlier: bytes, retried: pl.DataFrame) -> pl.DataFrame:
    """Put the rows of a retry in the places of the error rows of a shard's table."""
    both = pl.concat([retried.clear(), pl.read_parquet(earlier), retried], how="diagonal")
    return both.group_by("key", maintain_order=True).last()


def table_bytes(table: pl.DataFrame) -> bytes:
    return as_parquet(with_duplicate_groups(table), recap_format_version=str(VERSION))


def overhead(content: bytes) -> int:
    """Give about how many of a table's bytes do not grow with its rows."""
    return len(as_parquet(pl.read_parquet(content, n_rows=1)))


def read_column(content: bytes, name: str) -> dict[str, Any]:
    """Give one column by key. A table from before the column existed gives nothing."""
    if name not in pl.read_parquet_schema(content):
        return {}
    return dict(pl.read_parquet(content, columns=["key", name]).iter_rows())


def read_captions(content: bytes, first: bool = False) -> tuple[list[str], list[str]]:
    """Give the keys and captions of the rows that have one; as before repair if `first`."""
    table = pl.read_parquet(content, columns=["key", "caption", "first_caption"])
    table = table.drop_nulls("caption")
    captions = table["first_caption"].fill_null(table["caption"]) if first else table["caption"]
    return table["key"].to_list(), captions.to_list()


def _row(sample: Sample, origin: Mapping[str, Any]) -> dict[str, Any]:
    if sample.error:
        return {"status": "error"}
    repairs = [
        {"round": c.round, "kind": c.kind, "reasons": list(map(str, c.reasons)), "before": c.before}
        for c in sample.changes
    ]
    record = {"version": RECORD_VERSION, **origin, "notes": sample.notes, "repairs": repairs}
    return {
        "status": "ok",
        "first_caption": sample.first_caption if repairs else None,
        "repairs": len(repairs),
        "record": msgspec.json.encode(record).decode(),
    }
