"""Writes a table of any size, piece by piece, as Parquet, JSONL, CSV or TSV."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from recap.data.files import whole_file
from recap.errors import RunError, UsageError

SUFFIXES = (".parquet", ".jsonl", ".csv", ".tsv")
# For each flag: two columns that no other table has together.
_OWN_COLUMNS = {"--claims-out": ("judged", "p_yes"), "--scores-out": ("judged", "duplicate_group")}


class Pieces:
    """The pieces of a table, kept on disk until all have come."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._files: list[Path] = []

    def add(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            self._files.append(self._scratch / f"{len(self._files)}.parquet")
            self._files[-1].write_bytes(piece)

    def rows(self) -> pl.LazyFrame:
        return pl.scan_parquet(self._files, glob=False)


@contextmanager
def pieces_for(flag: str, out: str | None) -> Iterator[Pieces]:
    """Check the file that a flag names, before any work is done, and give room beside it."""
    path = Path(out).expanduser() if out else None
    if path and (path.suffix.lower() not in SUFFIXES or path.is_dir() or "://" in str(out)):
        raise UsageError(f"{flag} takes a {', '.join(SUFFIXES)} file on a disk, not {out}.")
    if path and path.exists() and not _has_columns(path, _OWN_COLUMNS[flag]):
        raise UsageError(f"{flag} would overwrite {path}, which it did not write.")
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(prefix=".recap-table-", dir=path and path.parent)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    with folder as scratch:
        yield Pieces(Path(scratch))


def write_table(rows: pl.LazyFrame, out: str) -> None:
    path = Path(out).expanduser()
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):  # a spreadsheet would run a cell that starts like a formula
        rows = rows.with_columns(pl.col(pl.String).str.replace(r"^[=+\-@\t\r]", "'$0"))
    try:
        with whole_file(path) as file:
            if suffix == ".parquet":
                rows.sink_parquet(file, metadata={"recap_format_version": "1"})
            elif suffix == ".jsonl":
                rows.sink_ndjson(file)
            else:
                rows.sink_csv(file, separator="\t" if suffix == ".tsv" else ",")
    except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
        raise RunError(f"Cannot write {path}: {error}.") from None


def _has_columns(path: Path, names: Iterable[str]) -> bool:
    if not path.stat().st_size:
        return True
    if path.suffix.lower() == ".parquet":
        try:
            schema = pl.scan_parquet(path, glob=False).collect_schema()
        except pl.exceptions.PolarsError:
            return False
        return all(name in schema for name in names) and "record" not in schema  # not a run's
    with path.open("rb") as file:
        first_line = file.readline(1 << 20)
    return all(name.encode() in first_line for name in names)
