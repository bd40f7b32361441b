"""Makes a run's output a dataset that the `datasets` library loads."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from recap.data.files import as_text, read_if_there, remove_tree, write_whole
from recap.data.inputs import is_folder
from recap.data.source import Source
from recap.data.spans import Span
from recap.loop.state.output import Output
from recap.loop.state.shard_plan import Shard
from recap.loop.state.tables import read_column
from recap.settings.run import RunSettings

_MARK = "<!-- Written by recap, which replaces this file while this line is in it. -->"
_KINDS = {"txt": "string", "text": "string", "json": "json", "cls": "int64"} | dict.fromkeys(
    ("jpg", "jpeg", "png", "webp", "avif", "gif", "bmp", "tif", "tiff", "ppm"), "image"
)
_CARD = """\
---
configs:
- config_name: default
  data_files: "{pattern}"
{features}---
{mark}

Captions written by recap. `report.html` shows them, and `audit.json` has their figures.
"""


def write_dataset(
    output: Output,
    tables: Mapping[Source, Sequence[Shard]],
    fields: Collection[str],
    settings: RunSettings,
) -> str | None:
    """Copy each finished table with its new captions, and write the card. Gives what to load."""
    if not settings.out:
        return None
    pattern, dataset = "*.tar", output.root
    if settings.captions_only:
        pattern = "*.parquet"
    elif tables:
        pattern = "data/**/*.parquet"
        for source, shards in tables.items():
            if all(output.is_done(shard.name) for shard in shards):
                _write_copy(output, source, shards)
        path = next(iter(tables)).path
        if len(tables) == 1 and isinstance(path, Path) and path.is_dir():
            dataset = output.root / "data" / path.resolve().name  # it keeps its own splits
            pattern = "data/**/*.arrow" if any(path.rglob("*.arrow")) else pattern
    card = output.root / "README.md"
    if _MARK.encode() in (read_if_there(card) or _MARK.encode()):
        features = _features(fields) if pattern == "*.tar" else ""
        write_whole(card, _CARD.format(pattern=pattern, features=features, mark=_MARK).encode())
    return as_text(dataset)


def _features(fields: Collection[str]) -> str:
    """Declare the shards' fields, which `datasets` would guess from the first five samples."""
    names = sorted({*fields, "txt", "original.txt", "recap.json"})
    kinds = {name: _KINDS.get(name.rpartition(".")[2]) for name in names}
    if None in kinds.values():
        return ""
    kinds |= {"__key__": "string", "__url__": "string"}
    features = [{"name": name, "dtype": kind} for name, kind in kinds.items()]
    return f"dataset_info:\n  features: {json.dumps(features)}\n"


def _write_copy(output: Output, source: Source, shards: Sequence[Shard]) -> None:
    """Write the table with the captions of its shards, and without the rows that got none."""
    assert source.path
    names = {shard.span: shard.name for shard in shards}
    name = shards[0].name.removesuffix("-00000") if len(shards) > 1 else shards[0].name
    target = output.root / "data" / (name if is_folder(source.path) else f"{name}.parquet")
    if is_folder(target):
        remove_tree(target)

    def captions(span: Span) -> dict[str, str | None]:
        return read_column(output.table(names[span]).read_bytes(), "caption")

    source.write_copy(target, list(names), captions)
