"""Files that hold the captions of many images: JSON Lines, JSON, CSV and TSV.

A change replaces only the characters of that caption, so the rest of the file stays as it was.
"""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from msgspec import Struct

from recap.data.fields import CAPTION_NAMES, find_field, tidy
from recap.data.folders.entries import Problem
from recap.data.folders.json_spans import Span, members
from recap.data.folders.scan import IMAGE_SUFFIXES
from recap.data.folders.sidecars import BOM, bad_encoding
from recap.errors import UsageError
from recap.settings.shared import InputSettings

NAME_FIELDS = (
    *("file_name", "image_path", "image", "filename", "image_file", "image_name"),
    *("file", "file_path", "path", "img"),
)
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Row(Struct, gc=False):
    name: str
    """The image, as the file names it."""
    value: Any
    place: Any
    """Where the format finds this row again."""

    @property
    def caption(self) -> str | None:
        if self.value is None:
            return None
        text = "\n".join(self.value) if isinstance(self.value, list) else self.value
        return tidy(text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text))


class Index(ABC):
    def __init__(self, path: Path, settings: InputSettings) -> None:
        self.path = path
        self.settings = settings
        raw = path.read_bytes().decode(errors="surrogateescape")
        self.text = raw.removeprefix("\ufeff")
        self.has_bom = len(raw) > len(self.text)
        self.newline = "\r\n" if "\r\n" in self.text else "\n"
        self.name_field: str | None = None
        self.caption_field: str | None = None
        self.rows: list[Row] = []
        self.bad_records: list[str] = []
        self._parse()

    def problems(self) -> dict[int, tuple[Problem, ...]]:
        """By row. A BOM is charged to the first."""
        found: dict[int, tuple[Problem, ...]] = {0: (BOM,)} if self.has_bom else {}
        if not _BAD_BYTE.search(self.text):
            return found
        seen, offset = 0, 3 * self.has_bom
        for number, row in enumerate(self.rows):
            if bad := _BAD_BYTE.search(self.text, *self._span(row)):
                offset += len(self.text[seen : bad.start()].encode(errors="surrogateescape"))
                seen = bad.start()
                found[number] = (bad_encoding(offset),)
        return found

    def rewritten(self, changed: Mapping[int, str], added: Mapping[str, str]) -> bytes:
        """The file with new captions for rows, and new rows for image names."""
        edits = []
        for number, caption in changed.items():
            row = self.rows[number]
            if caption != row.caption:
                edits.append((*self._span(row), self._spelled(row, caption)))
        if added:
            at, text = self._addition(added)
            edits.append((at, at, text))
        pieces, done = [], 0
        for start, end, text in sorted(edits):
            pieces += [self.text[done:start], text]
            done = end
        return "".join([*pieces, self.text[done:]]).encode(errors="surrogateescape")

    def _choose_fields(self, names: Collection[str]) -> bool:
        name, caption = self.settings.key_field, self.settings.caption_field
        self.name_field = find_field(names, [name] if name else NAME_FIELDS)
        self.caption_field = find_field(names, [caption] if caption else CAPTION_NAMES)
        return self.name_field is not None and self.caption_field is not None

    def _add_row(self, name: Any, value: Any, place: Any, where: str) -> None:
        lines = value if isinstance(value, list) else [] if value is None else [value]
        if not isinstance(name, str) or not name.strip():
            self.bad_records.append(f"{self.path.name}, {where}: no image is named")
        elif not all(isinstance(line, str) for line in lines):
            self.bad_records.append(f"{self.path.name}, {where}: the caption is not text")
        else:
            self.rows.append(Row(name.strip(), value, place))

    def _after_last_line(self, lines: Iterable[str]) -> tuple[int, str]:
        return len(self.text.rstrip("\r\n")), "".join(self.newline + line for line in lines)

    @abstractmethod
    def _parse(self) -> None: ...

    @abstractmethod
    def _span(self, row: Row) -> Span:
        """The characters that `_spelled` replaces."""

    @abstractmethod
    def _spelled(self, row: Row, caption: str) -> str: ...

    @abstractmethod
    def _addition(self, added: Mapping[str, str]) -> tuple[int, str]:
        """Where to insert what, to add these rows."""


class _JsonFamily(Index):
    def _add_record(self, record: Any, place: Any, where: str) -> None:
        if not isinstance(record, dict):
            self.bad_records.append(f"{self.path.name}, {where}: not a JSON object")
        elif self.rows or self._choose_fields(record):
            if self.caption_field in record:
                self._add_row(record.get(self.name_field), record[self.caption_field], place, where)
            else:
                self.bad_records.append(f"{self.path.name}, {where}: no {self.caption_field!r}")

    @cached_property
    def _escapes(self) -> bool:
        return self.text.isascii() and "\\u" in self.text

    def _dumps(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=self._escapes)

    def _spelled(self, row: Row, caption: str) -> str:
        return self._dumps(_like(row.value, caption))

    def _record(self, name: str, caption: str) -> dict[str | None, Any]:
        return {self.name_field: name, self.caption_field: _like(self.rows[0].value, caption)}


class _JsonLines(_JsonFamily):
    def _parse(self) -> None:
        for number, line in enumerate(_LINE.finditer(self.text), 1):
            if line[0].isspace():
                continue
            try:
                record = json.loads(line[0])
            except (ValueError, RecursionError):
                record = None
            self._add_record(record, line.start(), f"line {number}")
            if number > 100 and not self.rows:
                return

    def _span(self, row: Row) -> Span:
        return members(self.text, row.place)[self.caption_field]

    def _addition(self, added: Mapping[str, str]) -> tuple[int, str]:
        return self._after_last_line(self._dumps(self._record(*item)) for item in added.items())


class _Json(_JsonFamily):
    """{file: caption}, {file: [captions]}, {file: {"caption": ...}}, or a list of records."""

    def _parse(self) -> None:
        document = json.loads(self.text)
        self._keyed = isinstance(document, dict)
        if isinstance(document, list):
            for number, record in enumerate(document):
                self._add_record(record, (number, True), f"item {number + 1}")
        elif self._keyed:
            for name, value in document.items():
                if nested := isinstance(value, dict):
                    if not self.caption_field:
                        self._choose_fields(value)
                    value = value.get(self.caption_field, False)
                self._add_row(name, value, (name, nested), repr(name))

    @cached_property
    def _members(self) -> dict[Any, Span]:
        return members(self.text, 0)

    def _span(self, row: Row) -> Span:
        member, nested = row.place
        span = self._members[member]
        return members(self.text, span[0])[self.caption_field] if nested else span

    def _addition(self, added: Mapping[str, str]) -> tuple[int, str]:
        opened = self.text.lstrip()[1:]
        gap = opened[: len(opened) - len(opened.lstrip())] or " "
        items = "".join(f",{gap}{self._item(*item)}" for item in added.items())
        return max(end for _, end in self._members.values()), items

    def _item(self, name: str, caption: str) -> str:
        if not self._keyed:
            return self._dumps(self._record(name, caption))
        value: Any = _like(self.rows[0].value, caption)
        nested = self.rows[0].place[1]
        return self._dumps({name: {self.caption_field: value} if nested else value})[1:-1]


class _Delimited(Index):
    def _parse(self) -> None:
        lines = _LINE.findall(self.text)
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
                self.bad_records.append(f"{self.path.name}, {where}: more cells than columns")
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


_FORMATS: dict[str, type[Index]] = {
    ".jsonl": _JsonLines,
    ".json": _Json,
    ".csv": _Delimited,
    ".tsv": _Delimited,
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


def names_an_image(name: str) -> bool:
    return name.rpartition(".")[2].lower() in IMAGE_SUFFIXES


def _like(model: Any, caption: str) -> str | list[str]:
    return caption.split("\n") if isinstance(model, list) else caption
