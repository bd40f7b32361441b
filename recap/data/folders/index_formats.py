"""Opening an index in any of its formats."""

import csv
from pathlib import Path

from recap.data.fields import CAPTION_NAMES
from recap.data.folders.index import NAME_FIELDS, Index
from recap.data.folders.index_csv import CsvIndex
from recap.data.folders.index_json import JsonIndex, JsonLinesIndex
from recap.errors import UsageError
from recap.settings.shared import InputSettings

_FORMATS: dict[str, type[Index]] = {
    ".jsonl": JsonLinesIndex,
    ".json": JsonIndex,
    ".csv": CsvIndex,
    ".tsv": CsvIndex,
}


def read_index(path: Path, settings: InputSettings) -> Index:
    """Raises UsageError if the file is not an index of captions."""
    if (kind := _FORMATS.get(path.suffix.lower())) is None:
        raise UsageError(f"{path} is not a folder, nor a {', '.join(_FORMATS)} file of captions.")
    try:
        index = kind(path, settings)
    except (OSError, ValueError, RecursionError, csv.Error) as error:
        raise UsageError(f"Cannot read the captions in {path}: {error}.") from None
    if not index.rows:
        raise UsageError(
            f"{path} has no UTF-8 rows with an image name ({', '.join(NAME_FIELDS[:3])}) and a "
            f"caption ({', '.join(CAPTION_NAMES[:3])}); choose other columns with --key-field "
            "and --caption-field."
        )
    return index
