"""A table that holds the captions of a folder's images."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from recap.data.fields import CAPTION_NAMES, is_absent, joined, names_an_image, tidy
from recap.data.folders.entries import Problem
from recap.data.folders.scan import INDEX_SUFFIXES
from recap.data.folders.sidecars import BOM, bad_encoding
from recap.data.spans import WHOLE
from recap.data.tables import table_at
from recap.data.tables.base import Wanted
from recap.data.tables.json_files import Remark
from recap.data.tables.text import encoded
from recap.errors import SampleError, UsageError
from recap.settings.shared import InputSettings

NAME_FIELDS = (
    *("file_name", "image_path", "image", "filename", "image_file", "image_name"),
    *("file", "file_path", "path", "img"),
)
_BAD_BYTE = re.compile("[A-Za-z ]{0,20}([\udc80-\udcff])")  # with what is spelt alike in any format


class IndexRow(Struct, gc=False):
    name: str  # the image, as the file names it
    caption: str | None
    number: int  # of its line or item


class Index:
    """A table's rows as image names and captions. Raises `UsageError` if it has none."""

    def __init__(self, path: Path, settings: InputSettings) -> None:
        if path.suffix[1:].lower() not in INDEX_SUFFIXES:
            kinds = ", ".join(f".{suffix}" for suffix in INDEX_SUFFIXES)
            raise UsageError(f"{path} is not a folder, nor a {kinds} file of captions.")
        self.path = path
        self.settings = settings
        wanted = Wanted(settings.caption_field, settings.key_field, usual_keys=NAME_FIELDS)
        self._table = table_at(path, wanted)
        self.rows: list[IndexRow] = []
        self.bad_records: list[str] = []
        self.bad_names: set[str] = set()  # what may be file names in the bad records
        self.problems: dict[int, tuple[Problem, ...]] = {0: (BOM,)} if self._table.has_bom else {}
        self._has_lists, self._bad_byte = False, -1
        for keys, values, numbers, _ in self._table.cells() if self._table.keyed else ():
            for name, value, number in zip(keys or (), values, numbers, strict=True):
                self._add(name, value, number)
        if not self.rows:
            raise UsageError(
                f"{path} has no UTF-8 rows with an image name ({', '.join(NAME_FIELDS[:3])}) and a "
                f"caption ({', '.join(CAPTION_NAMES[:3])}); choose other columns with --key-field "
                "and --caption-field."
            )

    @property
    def has_relative_names(self) -> bool:
        """Whether the trainers that read this file look for each image from its own folder."""
        if self.settings.images_dir or self.settings.captions:
            return False
        name = self.path.name.lower()
        is_imagefolder = name.startswith("metadata.") and self._table.key_path == ("file_name",)
        return is_imagefolder or (name == "captions.json" and names_an_image(self.rows[0].name))

    def rewritten(self, changed: Mapping[int, str | None], added: Mapping[str, str]) -> bytes:
        """Make the file's new content, with no BOM: rows changed or left out, and rows added."""
        rows = ((self.rows[place], caption) for place, caption in changed.items())
        edits = {row.number: text for row, text in rows if text is None or text != row.caption}
        if not (edits or added or self._table.has_bom):
            return self._content
        self._table.write(out := io.BytesIO(), [(WHOLE, edits)])
        content = out.getvalue().removeprefix(BOM_UTF8)
        return self._table.with_rows(content, added, self._has_lists) if added else content

    def _add(self, name: Any, value: Any, number: int) -> None:
        text = None if is_absent(value) else joined(value)
        if isinstance(value, Remark):
            return
        if isinstance(value, SampleError):
            self._reject(number, str(value), name)
        elif not isinstance(name, str) or not name.strip():
            self._reject(number, "no image is named", name)
        elif not isinstance(text, str | None):
            self._reject(number, "the caption is not text", name)
        elif text is None and self._table.format == "csv" and not names_an_image(name.strip()):
            self._reject(number, "not a row of the table", name)
        else:
            self._has_lists |= not self.rows and isinstance(value, list)
            if text and not text.isascii():
                self._note_bad_byte(text)
                text = re.sub("[\ud800-\udfff]", "\ufffd", text)
            self.rows.append(IndexRow(name.strip(), text and tidy(text), number))

    def _note_bad_byte(self, caption: str) -> None:
        if re.search("[\udc80-\udcff]", caption) and (found := _BAD_BYTE.search(caption)):
            context = encoded(found[0])
            if (at := self._content.find(context, self._bad_byte + 1)) >= 0:
                self._bad_byte = at + len(context) - 1
                self.problems[len(self.rows)] = (bad_encoding(self._bad_byte),)

    def _reject(self, number: int, reason: str, name: Any) -> None:
        self.bad_records.append(f"{self.path.name}, {self._table.unit} {number}: {reason}")
        texts = [name] if isinstance(name, str) else []
        if self._table.unit == "line":
            texts.append(self._lines[number - 1].decode(errors="surrogateescape"))
        for text in texts:
            self.bad_names.update(re.split(r"[\"/\\]", text), re.split(r"[\"'/\\,;|\t]", text))

    @cached_property
    def _content(self) -> bytes:
        return self.path.read_bytes()

    @cached_property
    def _lines(self) -> list[bytes]:
        return self._content.splitlines()
