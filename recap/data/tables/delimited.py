"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from recap.data.fields import CAPTION_NAMES, find_field
from recap.data.spans import WHOLE, Span
from recap.data.tables.base import Cells
from recap.data.tables.text import TextTable, lines_of
from recap.errors import SampleError, UsageError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # lines
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?")
_OPEN_QUOTE = r'"[^"]*+(?:""[^"]*+)*'

_Row = list[str] | SampleError


class Delimited(TextTable):
    """A table of cells parted by `separator`, with its `header` on line `header_line`.

    A file without a header is read by giving columns as numbers, from 1.
    """

    format = "csv"

    def cells(self, span: Span = WHOLE) -> Iterator[Cells]:
        if not self.header:
            return
        caption = self.header.index(self.caption_path[0])
        key = self.header.index(self.key_path[0]) if self.key_path else None
        for first, _, parsed in self._parsed_chunks(span):
            numbers, rows, done = [], [], 0
            for end, row in parsed:
                if isinstance(row, SampleError) or any(map(str.strip, row)):
                    numbers.append(first + done)
                    rows.append(self._checked(row))
                done = end
            keys = None if key is None else [_cell(row, key) for row in rows]
            yield Cells(keys, [_cell(row, caption) for row in rows], numbers)

    def _find_columns(self) -> None:
        lines = lines_of(self._head())[:_HEADER_WITHIN]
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
        if (self.wanted.caption or "").isdecimal() and not self._as_header(best)[0]:
            self.header_line, self.header = 0, [str(n + 1) for n in range(len(self.header))]
        self._choose([dict.fromkeys(self.header, "")])
        if self.header.count(self.caption_path[0]) > 1:
            raise UsageError(f"{self.path} has two columns named {self.caption_path[0]!r}.")

    def _as_header(self, row: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        """Rate how much a line looks like the header, and not like a title or a row."""
        separator, number, cells = row
        wanted = self.wanted
        caption = find_field(cells, [wanted.caption] if wanted.caption else CAPTION_NAMES)
        key = find_field(cells, [wanted.key] if wanted.key else wanted.usual_keys)
        if not caption:
            return 0, -number, len(cells) * (1000 if separator == "\t" and len(cells) > 1 else 1)
        return 1 + bool(key), min(sum(map(bool, cells)), 2), -number

    def _parsed_chunks(self, span: Span) -> Iterator[tuple[int, list[str], list[tuple[int, _Row]]]]:
        """Yield lines after the number of the first, and the rows that they make."""
        first, lines = span.first, list[str]()
        chunks = self._lines(span)
        following = next(chunks, None)
        while following is not None:
            lines, following = lines + following, next(chunks, None)
            above = min(max(0, self.header_line + 1 - first), len(lines))
            parsed: list[tuple[int, _Row]] = [(above, [])] if above else []
            parsed += self._parse(lines, above, last=following is None)
            yield first, lines, parsed
            done = parsed[-1][0] if parsed else 0
            first, lines = first + done, lines[done:]

    def _parse(self, lines: list[str], done: int, last: bool) -> Iterator[tuple[int, _Row]]:
        """Yield each row after the line where it ends. One that may go on past `lines` is left.

        A stray quote spoils its own line and no other.
        """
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

    def _checked(self, row: _Row) -> _Row:
        if isinstance(row, SampleError):
            return row
        if len(row) > len(self.header) and any(row[len(self.header) :]):
            return SampleError(
                f"{len(row)} cells for {len(self.header)} columns (is the caption in quotes?)"
            )
        return SampleError("the header again") if row == self.header else row

    @property
    def _cell_pattern(self) -> str:
        """A cell as the `csv` module reads one. That module cannot say where a cell is."""
        return rf'(?:{_OPEN_QUOTE}"|(?!")[^{self.separator}\r\n]*+)'

    def _end_of_rows(self, lines: bytes, first: int) -> int:
        if b'"' not in lines:
            return len(lines)
        leading = f"(?:{self._cell_pattern}[{self.separator}])*"
        rows = re.compile(rf"(?>{leading}{self._cell_pattern}(?:\r\n?|\n|\Z))*".encode())
        unfinished = re.compile(f"{leading}{_OPEN_QUOTE}".encode())
        at = 0
        for _ in range(first, self.header_line + 1):
            at = _end_of(_LINE, lines, at)
        while (at := _end_of(rows, lines, at)) < len(lines):
            if len(lines) - at <= 4 * csv.field_size_limit() and unfinished.fullmatch(lines, at):
                break
            at = _end_of(_LINE, lines, at)
        return at

    def _row_texts(self, span: Span) -> Iterator[tuple[int, str]]:
        for first, lines, parsed in self._parsed_chunks(span):
            done = 0
            for end, _ in parsed:
                yield first + done, "".join(lines[done:end])
                done = end

    def _with_caption(self, row: str, caption: str) -> str:
        separator, column = self.separator, self.header.index(self.caption_path[0])
        cells = re.findall(f"({self._cell_pattern})[{separator}]", row + separator)
        if separator.join(cells) != row:  # TSV with a stray quote, where quotes mean nothing
            cells = row.split(separator)
            cells += [""] * (column + 1 - len(cells))
            cells[column] = re.sub(r"[\t\r\n]+", " ", caption)
        else:
            cells += [""] * (column + 1 - len(cells))
            cells[column] = self._spelled(caption, cells[column].startswith('"'))
        return separator.join(cells)

    def _new_row(self, key: str, caption: str, as_list: bool) -> str:
        values = {self.key_path[0]: key, self.caption_path[0]: caption}
        return self.separator.join(self._spelled(values.get(name, "")) for name in self.header)

    def _spelled(self, text: str, quoted: bool = False) -> str:
        special = r'^"|[\t\r\n]' if self.separator == "\t" else rf'["\r\n{self.separator}]'
        return '"' + text.replace('"', '""') + '"' if quoted or re.search(special, text) else text


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    found = pattern.match(data, start)
    return found.end() if found else start


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return []


def _cell(row: _Row, column: int) -> str | SampleError | None:
    if isinstance(row, SampleError):
        return row
    return row[column] if column < len(row) else None
