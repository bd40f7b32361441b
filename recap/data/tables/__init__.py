"""Files of many captions: JSON Lines, JSON, CSV, TSV, Parquet, and text with one to a line."""

from pathlib import Path

from recap.data.tables.base import Table
from recap.data.tables.delimited import Delimited
from recap.data.tables.json_files import Json, JsonLines
from recap.data.tables.parquet import Parquet
from recap.data.tables.text import TextLines
from recap.errors import UsageError

_FORMATS: dict[str, type[Table]] = {
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".json": Json,
    ".csv": Delimited,
    ".tsv": Delimited,
    ".parquet": Parquet,
    ".txt": TextLines,
    ".caption": TextLines,
}


def table_suffix(path: Path) -> str | None:
    """The suffix that gives a table's format, whether or not `.gz` follows it."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in _FORMATS else None


def open_table(path: Path, caption_field: str | None = None, key_field: str | None = None) -> Table:
    """Find the file's format and columns. Raises `UsageError` if it holds no captions."""
    if (suffix := table_suffix(path)) is None:
        raise UsageError(
            f"{path} is not a folder, a .tar shard or a table of captions ({', '.join(_FORMATS)})."
        )
    return _FORMATS[suffix](path, caption_field, key_field)
