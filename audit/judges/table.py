"""Every claim and verdict as a table: one row for each claim and judge."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from recap.audit.claims.claim import Claim
from recap.audit.judges.tally import Verdicts
from recap.data.files import whole_file
from recap.errors import UsageError

SUFFIXES = (".parquet", ".jsonl", ".csv", ".tsv")
SCHEMA: dict[str, Any] = {
    "key": pl.String,
    "judged": pl.Boolean,
    "type": pl.String,
    "target": pl.String,
    "claim": pl.String,
    "phrase": pl.String,
    "span": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "judge": pl.String,
    "answer": pl.String,
    "p_yes": pl.Float64,
    "firm": pl.Boolean,
}
_ROWS_IN_MEMORY = 200_000


class ClaimTable:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._rows: list[tuple[Any, ...]] = []
        self._parts: list[Path] = []

    def add(self, key: str, caption: str, claims: Sequence[Claim], verdicts: Verdicts) -> None:
        """A caption with no claims, or outside the sample, still has a row."""
        if not claims:
            self._row(key, bool(verdicts))
        for index, claim in enumerate(claims):
            said = (claim.type, claim.target, claim.text, claim.phrase)
            place = (caption[slice(*claim.span)], *claim.span)
            if not verdicts:
                self._row(key, False, *said, *place)
            for spec, given in verdicts.items():
                verdict = given[index]
                judged = (spec.name, verdict.answer, verdict.p_yes, verdict.firm)
                self._row(key, True, *said, *place, *judged)

    def write(self, path: Path) -> None:
        self._spill()
        rows = pl.scan_parquet(self._parts, glob=False)
        suffix = path.suffix.lower()
        with whole_file(path) as file:
            if suffix == ".parquet":
                rows.sink_parquet(file)
            elif suffix == ".jsonl":
                rows.sink_ndjson(file)
            else:  # a spreadsheet would run a cell that starts like a formula
                as_text = pl.col(pl.String).str.replace(r"^[=+\-@\t\r]", "'$0")
                separator = "\t" if suffix == ".tsv" else ","
                rows.with_columns(as_text).sink_csv(file, separator=separator)

    def _row(self, *cells: Any) -> None:
        self._rows.append((*map(_encodable, cells), *[None] * (len(SCHEMA) - len(cells))))
        if len(self._rows) >= _ROWS_IN_MEMORY:
            self._spill()

    def _spill(self) -> None:
        self._parts.append(self._scratch / f"{len(self._parts)}.parquet")
        pl.DataFrame(self._rows, SCHEMA, orient="row").write_parquet(self._parts[-1])
        self._rows = []


@contextmanager
def claim_table(path: Path) -> Iterator[ClaimTable]:
    """Checks the name first, and writes the file once the block has ended without an error."""
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise UsageError(f"--claims-out takes a {', '.join(SUFFIXES)} file, not {path}.")
    if path.exists() and not _is_claim_table(path):
        raise UsageError(f"--claims-out would overwrite {path}, which is not a table of claims.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(prefix=".recap-claims-", dir=path.parent)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    with folder as scratch:
        table = ClaimTable(Path(scratch))
        yield table
        table.write(path)


def _is_claim_table(path: Path) -> bool:
    if not path.stat().st_size:
        return True
    if path.suffix.lower() == ".parquet":
        try:
            return "p_yes" in pl.scan_parquet(path, glob=False).collect_schema()
        except pl.exceptions.PolarsError:
            return False
    with path.open("rb") as file:
        first_line = file.readline(1 << 16)
    return b"judged" in first_line and b"p_yes" in first_line


def _encodable(cell: Any) -> Any:
    """A file name that is not UTF-8 arrives with lone surrogates."""
    if isinstance(cell, str) and not cell.isascii():
        return cell.encode(errors="backslashreplace").decode()
    return cell
