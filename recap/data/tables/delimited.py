"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
from collections.abc import Iterator
from itertools import islice

from recap.data.batches import Batch, checked_batch
from recap.data.fields import CAPTION_NAMES, KEY_NAMES, find_field
from recap.data.tables.base import Table
from recap.errors import SampleError, UsageError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # lines

Cells = list[str] | SampleError


class Delimited(Table):
    """`separator` parts the cells. `header` is on line `header_line`, or on none if that is 0.

    A file without a header is read by giving columns as numbers, from 1.
    """

    format = "csv"

    def _find_columns(self) -> None:
        lines = next(self._lines(), [])[:_HEADER_WITHIN]
        self.separator, self.header, self.header_line = ",", list[str](), 0
        separators = "\t" * (".tsv" in self.path.name.lower()) + _SEPARATORS
        rows = [
            (separator, number, cells)
            for number, line in enumerate(lines, 1)
            for separator in separators
            if "".join(cells := _cells(line, separator)).strip()
        ]
        if not rows:
            return
        best = max(rows, key=self._as_header)
        self.separator, self.header_line, self.header = best
        if (self._caption_field or "").isdecimal() and not self._as_header(best)[0]:
            self.header_line, self.header = 0, [str(n + 1) for n in range(len(self.header))]
        self._choose([dict.fromkeys(self.header, "")])
        if self.header.count(self.caption_path[0]) > 1:
            raise UsageError(f"{self.path} has two columns named {self.caption_path[0]!r}.")

    def _as_header(self, row: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        """How much a line looks like the header, and not like a title above it or a row below."""
        separator, number, cells = row
        caption = find_field(cells, [self._caption_field] if self._caption_field else CAPTION_NAMES)
        key = find_field(cells, [self._key_field] if self._key_field else KEY_NAMES)
        if not caption:
            return 0, -number, len(cells) * (1000 if separator == "\t" and len(cells) > 1 else 1)
        return 1 + bool(key), min(sum(map(bool, cells)), 2), -number

    def batches(self) -> Iterator[Batch]:
        if not self.header:
            return
        caption = self.header.index(self.caption_path[0])
        key = self.header.index(self.key_path[0]) if self.key_path else None
        for numbers, rows in self._rows():
            keys = None if key is None else [_cell(row, key) for row in rows]
            yield checked_batch(keys, [_cell(row, caption) for row in rows], numbers, "line")

    def _rows(self) -> Iterator[tuple[list[int], list[Cells]]]:
        """Rows with their first lines. A stray quote spoils its own line and no other."""
        chunks = self._lines()
        lines, first = next(chunks)[self.header_line :], self.header_line + 1
        while True:
            following = next(chunks, None)
            numbers: list[int] = []
            rows: list[Cells] = []
            done = 0
            for end, row in self._parse(lines, last=following is None):
                if isinstance(row, SampleError) or any(map(str.strip, row)):
                    numbers.append(first + done)
                    rows.append(self._checked(row))
                done = end
            yield numbers, rows
            if following is None:
                return
            lines, first = lines[done:] + following, first + done

    def _parse(self, lines: list[str], last: bool) -> Iterator[tuple[int, Cells]]:
        """Each row, after how many lines it ends. One that may go on past `lines` is left."""
        done = 0
        while done < len(lines):
            start = done
            reader = csv.reader(islice(lines, start, None), delimiter=self.separator, strict=True)
            try:
                for row in reader:
                    done = start + reader.line_num
                    yield done, row
            except csv.Error as error:
                if start + reader.line_num == len(lines) and not last:
                    return
                done += 1
                if self.separator == "\t":  # most TSV is written with no quoting at all
                    yield done, lines[done - 1].rstrip("\r\n").split("\t")
                else:
                    yield done, SampleError(f"not valid CSV ({error})")

    def _checked(self, row: Cells) -> Cells:
        if isinstance(row, SampleError):
            return row
        if len(row) > len(self.header) and any(row[len(self.header) :]):
            return SampleError(
                f"{len(row)} cells for {len(self.header)} columns (is the caption in quotes?)"
            )
        return SampleError("the header again") if row == self.header else row


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return []


def _cell(row: Cells, column: int) -> str | SampleError | None:
    if isinstance(row, SampleError):
        return row
    return row[column] if column < len(row) else None
