"""The Parquet table beside each shard: one row for every input sample."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from recap.audit.gallery import standing
from recap.sample import Sample
from recap.text.frames import opens_with_frame
from recap.text.units import split_lead

Row = dict[str, Any]

VERSION = RECORD_VERSION = 1
_SCHEMA = {
    "key": pl.String,
    "caption": pl.String,
    "status": pl.String,
    "error": pl.String,
    "file": pl.String,
    "first_caption": pl.String,
    "repairs": pl.UInt16,
    "words": pl.UInt32,
    "frame": pl.Boolean,
    "claims": pl.UInt32,
    "judged": pl.Boolean,
    "supported": pl.UInt32,
    "rejected": pl.UInt32,
    "record": pl.String,
}


def table_bytes(rows: Sequence[Row]) -> bytes:
    table = pl.DataFrame({name: [row.get(name) for row in rows] for name in _SCHEMA}, _SCHEMA)
    table.write_parquet(file := io.BytesIO(), metadata={"recap_format_version": str(VERSION)})
    return file.getvalue()


def read_rows(content: bytes) -> list[Row]:
    return pl.read_parquet(content).to_dicts()


def read_captions(content: bytes, first: bool = False) -> tuple[list[str], list[str]]:
    """The keys and captions of the rows that have one; as they were before repair if `first`."""
    table = pl.read_parquet(content, columns=["key", "caption", "first_caption"])
    table = table.drop_nulls("caption")
    captions = table["first_caption"].fill_null(table["caption"]) if first else table["caption"]
    return table["key"].to_list(), captions.to_list()


def row_of(item: Sample, origin: Mapping[str, Any]) -> Row:
    if item.error:
        return {"key": item.key, "status": "error", "error": item.error, "judged": False}
    repairs = [
        {"round": c.round, "kind": c.kind, "reasons": list(map(str, c.reasons)), "before": c.before}
        for c in item.changes
    ]
    body = split_lead(item.caption, item.lead)[1]
    record = {"version": RECORD_VERSION, **origin, "notes": item.notes, "repairs": repairs}
    row = {
        "key": item.key,
        "caption": item.caption,
        "status": "ok",
        "first_caption": item.first_caption if item.changes else None,
        "repairs": len(item.changes),
        "words": len(body.split()),
        "frame": opens_with_frame(body),
        "claims": None if item.claims is None else len(item.claims),
        "judged": bool(item.verdicts),
        "record": msgspec.json.encode(record).decode(),
    }
    if item.verdicts:
        standings = list(map(standing, zip(*item.verdicts.values(), strict=True)))
        row |= {name: standings.count(name) for name in ("supported", "rejected")}
    return row
