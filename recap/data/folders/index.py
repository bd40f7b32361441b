"""A file that holds the captions of many images.

A change replaces only the characters of that caption, so the rest of the file stays as it was.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from recap.data.fields import CAPTION_NAMES, find_field, tidy
from recap.data.folders.entries import Problem
from recap.data.folders.scan import IMAGE_SUFFIXES
from recap.data.folders.sidecars import BOM, bad_encoding
from recap.settings.shared import InputSettings

Span = tuple[int, int]

NAME_FIELDS = (
    *("file_name", "image_path", "image", "filename", "image_file", "image_name"),
    *("file", "file_path", "path", "img"),
)
_BAD_BYTE = re.compile("[\udc80-\udcff]")
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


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
        self.bad_names: set[str] = set()
        """What may be file names in the bad records."""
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
            self._reject(where, "no image is named")
        elif not all(isinstance(line, str) for line in lines):
            self._reject(where, "the caption is not text", name)
        else:
            self.rows.append(Row(name.strip(), value, place))

    def _reject(self, where: str, reason: str, content: object = "") -> None:
        self.bad_records.append(f"{self.path.name}, {where}: {reason}")
        self.bad_names.update(re.split(r"[\"'/\\]", str(content)))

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


def names_an_image(name: str) -> bool:
    return name.rpartition(".")[2].lower() in IMAGE_SUFFIXES
