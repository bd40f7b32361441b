"""Indexes in CSV and TSV."""

import csv
import io
from collections.abc import Mapping
from itertools import accumulate

from recap.data.folders.index import LINE, Index, Row, Span, names_an_image


class CsvIndex(Index):
    def _parse(self) -> None:
        lines = LINE.findall(self.text)
        starts = [0, *accumulate(map(len, lines))]
        for skipped, line in enumerate(lines[:10]):  # a title may stand above the header
            for self._delimiter in ",;\t":
                self._header = next(csv.reader([line], delimiter=self._delimiter))
                if self._choose_fields(self._header):
                    return self._parse_rows(lines, starts, skipped + 1)
        return None

    def _parse_rows(self, lines: list[str], starts: list[int], first: int) -> None:
        reader = csv.reader(lines[first:], delimiter=self._delimiter, strict=True)
        line = first
        for cells in reader:
            start, where = starts[line], f"line {line + 1}"
            line = first + reader.line_num
            if any(cells[len(self._header) :]):
                self._reject(where, "more cells than columns", "/".join(cells))
            elif len(cells) == 1 and cells[0].strip() and not names_an_image(cells[0].strip()):
                self._reject(where, "not a row of the table")
            elif any(cell.strip() for cell in cells):
                record = dict(zip(self._header, cells, strict=False))
                end = start + len(self.text[start : starts[line]].rstrip("\r\n"))
                name, caption = (
                    record.get(self.name_field or ""),
                    record.get(self.caption_field or ""),
                )
                self._add_row(name, caption, (start, end, cells), where)

    def _span(self, row: Row) -> Span:
        return row.place[0], row.place[1]

    def _spelled(self, row: Row, caption: str) -> str:
        return self._line(row.place[2], {self.caption_field: caption})

    def _addition(self, added: Mapping[str, str]) -> tuple[int, str]:
        return self._after_last_line(
            self._line([], {self.name_field: name, self.caption_field: caption})
            for name, caption in added.items()
        )

    def _line(self, cells: list[str], values: Mapping[str | None, str]) -> str:
        padded = zip(self._header, cells + [""] * len(self._header), strict=False)
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(values.get(*cell) for cell in padded)
        return line.getvalue().removesuffix("\r\n")
