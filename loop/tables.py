"""The Parquet table beside each shard: one row for every input sample."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from recap.data.files import whole_file
from recap.loop.examining import Finding
from recap.loop.items import Item
from recap.text.frames import opens_with_frame

VERSION = 1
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
}


def write_table(
    path: Path, items: Sequence[Item], files: Sequence[str | None], findings: Mapping[Item, Finding]
) -> None:
    rows = [
        _row(item, findings.get(item)) | {"file": file}
        for item, file in zip(items, files, strict=True)
    ]
    table = pl.DataFrame({name: [row.get(name) for row in rows] for name in _SCHEMA}, _SCHEMA)
    with whole_file(path) as file:
        table.write_parquet(file, metadata={"recap_format_version": str(VERSION)})


def read_captions(path: Path, first: bool = False) -> tuple[list[str], list[str]]:
    """The keys and captions of the rows that have one; as they were before repair if `first`."""
    with path.open("rb") as file:
        table = pl.read_parquet(file, columns=["key", "caption", "first_caption"])
    table = table.drop_nulls("caption")
    captions = table["first_caption"].fill_null(table["caption"]) if first else table["caption"]
    return table["key"].to_list(), captions.to_list()


def _row(item: Item, finding: Finding | None) -> dict[str, Any]:
    if item.error:
        return {"key": item.key, "status": "error", "error": item.error, "judged": False}
    row = {
        "key": item.key,
        "caption": item.fitter.caption(item.caption),
        "status": "ok",
        "first_caption": item.fitter.caption(item.first_caption) if item.changes else None,
        "repairs": len(item.changes),
        "words": len(item.caption.split()),
        "frame": opens_with_frame(item.caption),
        "claims": finding and len(finding.claims),
        "judged": bool(finding and finding.verdicts),
    }
    if finding and finding.verdicts:
        by_claim = [
            {v.answer for v in given} for given in zip(*finding.verdicts.values(), strict=True)
        ]
        row["rejected"] = sum("no" in answers for answers in by_claim)
        row["supported"] = sum("yes" in answers and "no" not in answers for answers in by_claim)
    return row
