"""Files of many captions: JSON Lines, JSON, CSV, TSV, Parquet, Arrow, and lines of text."""

from pathlib import Path, PurePath

from recap.data.tables.base import CaptionTable, Wanted
from recap.data.tables.delimited import Delimited
from recap.data.tables.json_files import Json, JsonLines
from recap.data.tables.text import TextLines, TextTable
from recap.errors import UsageError

_TEXT_FORMATS: dict[str, type[TextTable]] = {
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".json": Json,
    ".csv": Delimited,
    ".tsv": Delimited,
    ".txt": TextLines,
    ".caption": TextLines,
}
_FORMATS = {suffix: kind.format for suffix, kind in _TEXT_FORMATS.items()}
_FORMATS |= {".parquet": "parquet", ".arrow": "arrow"}


def table_suffix(name: str | PurePath) -> str | None:
    """Find the suffix that gives a table's format, whether or not `.gz` follows it."""
    suffix = PurePath(str(name).lower().removesuffix(".gz")).suffix
    return suffix if suffix in _FORMATS else None


def table_format(name: str) -> str:
    return _FORMATS.get(table_suffix(name) or "", "unknown")


def open_table(
    path: Path,
    caption_field: str | None = None,
    key_field: str | None = None,
    image_field: str | None = None,
) -> CaptionTable:
    """Find the file's format and columns. Raises `UsageError` if it holds no captions."""
    return table_at(path, Wanted(caption_field, key_field, image_field))


def table_at(path: Path, wanted: Wanted) -> CaptionTable:
    if (suffix := table_suffix(path)) is None:
        raise UsageError(
            f"{path} is not a folder, a .tar shard or a table of captions ({', '.join(_FORMATS)})."
        )
    if suffix in _TEXT_FORMATS:
        return _TEXT_FORMATS[suffix](path, wanted)
    from recap.data.tables.parquet import ArrowFile, Parquet  # pyarrow is slow to import

    return (Parquet if suffix == ".parquet" else ArrowFile)(path, wanted)
