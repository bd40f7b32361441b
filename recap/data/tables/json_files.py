"""JSON Lines, and JSON documents of captions."""

import io
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from recap.data import json_text
from recap.data.batches import BATCH_BYTES, BATCH_ROWS
from recap.data.fields import (
    CAPTION_NAMES,
    dig,
    find_path,
    names_an_image,
    parse_json,
    with_caption,
)
from recap.data.spans import WHOLE, Span
from recap.data.tables.base import PROBED_RECORDS, Cells, column_at
from recap.data.tables.text import TextTable, encoded
from recap.errors import SampleError, UsageError

_LARGEST_DOCUMENT = 2**30  # bytes; it is parsed whole


class Remark(SampleError):
    """An item among `{file: caption}` whose key is no file name."""


class _Records(TextTable):
    _escapes = False

    def _cells(self, records: Sequence[Any], numbers: Sequence[int]) -> Cells:
        keys = [dig(record, self.key_path) for record in records] if self.key_path else None
        return Cells(keys, list(map(self._caption, records)), numbers)

    def _caption(self, record: Any) -> Any:
        return dig(record, self.caption_path) if isinstance(record, dict) else record

    def _with_caption(self, row: str, caption: str) -> str:
        path = self.caption_path if row.lstrip(" \t\ufeff").startswith("{") else ()
        return json_text.put(row, path, caption, self._escapes)

    def _new_row(self, key: str, caption: str, as_list: bool) -> str:
        record = with_caption(None, self.key_path, key) if self.key_path else None
        if as_list:
            record = with_caption(record, self.caption_path, caption.split("\n"))
        else:
            record = with_caption(record, self.caption_path, caption)
        return json_text.dumps(record, self._escapes)


class JsonLines(_Records):
    format = "jsonl"

    def cells(self, span: Span = WHOLE) -> Iterator[Cells]:
        decoder = self._decoder()
        first = span.first
        for chunk in self._chunks(span):
            lines = chunk.splitlines() if b"\r" in chunk else io.BytesIO(chunk).readlines()
            try:
                rows = list(map(decoder.decode, lines)) if decoder else []
            except (ValueError, RecursionError):  # a blank or a bad line is among them
                rows = []
            if rows:
                keys = _column(rows, "key", self.key_path) if self.key_path else None
                captions = _column(rows, "caption", self.caption_path)
                yield Cells(keys, captions, range(first, first + len(lines)))
            else:
                numbers = [n for n, line in enumerate(lines, first) if line.strip()]
                yield self._cells([_parsed(lines[n - first]) for n in numbers], numbers)
            first += len(lines)

    def _find_columns(self) -> None:
        head = self._head()
        self._escapes = json_text.escapes(head.decode(errors="replace"))
        records = [_parsed(line) for line in head.splitlines()[:PROBED_RECORDS] if line.strip()]
        if any(isinstance(record, dict) for record in records):
            self._choose(records)
        elif records and not any(isinstance(record, str) for record in records):
            hint = " If it is one JSON list, name it .json." * head.lstrip().startswith(b"[")
            raise UsageError(f"{self.path} is not JSON Lines: its lines are not objects.{hint}")

    def _decoder(self) -> "msgspec.json.Decoder[Any] | None":
        """Make a decoder that takes the two columns from each line, and skips all else."""
        names = self.caption_path[:1] + self.key_path[:1]
        if not names or len(set(names)) < len(names):
            return None
        columns = dict(zip(("caption", "key"), names, strict=False))
        return msgspec.json.Decoder(msgspec.defstruct("Row", columns, rename=columns, gc=False))


class Json(_Records):
    """{file: caption}, {file: record}, a list of captions or of records, or an object around one.

    `items_key` names the list inside such an object, as "annotations" does for COCO.
    """

    format = "json"
    unit = "item"
    items_key: str | None = None

    @property
    def keyed(self) -> bool:
        return self._names is not None or super().keyed

    def spans(self, size: int) -> list[Span]:
        return [WHOLE]

    def cells(self, span: Span = WHOLE) -> Iterator[Cells]:
        for start in range(0, len(self._items), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            items = self._items[part]
            cells = self._cells(items, range(start + 1, start + 1 + len(items)))
            yield cells if self._names is None else cells._replace(keys=self._names[part])

    def with_rows(self, content: bytes, captions: Mapping[str, str], as_lists: bool) -> bytes:
        text, rows = content.decode(errors="surrogateescape"), []
        for key, caption in captions.items():
            row = self._new_row(key, caption, as_lists)
            is_named = self._own_keys is not None
            rows.append(f"{json_text.dumps(key, self._escapes)}: {row}" if is_named else row)
        return encoded(json_text.appended(text, rows, self._start_of_items(text)))

    def _find_columns(self) -> None:
        data = self._bytes()
        self._escapes = data.isascii() and b"\\u" in data
        document = _parsed(data)
        if not isinstance(document, dict | list):
            cause = getattr(document, "__cause__", None) or "it is a single value"
            hint = "; if it has one object to a line, name it .jsonl" * ("Extra data" in str(cause))
            raise UsageError(f"{self.path} is not a JSON object or list ({cause}){hint}.")
        if isinstance(document, dict):
            self.items_key = self._list_of_records(document)
            document = document if self.items_key is None else document[self.items_key]
        self._own_keys = self._names = list(document) if isinstance(document, dict) else None
        self._items = list(document.values()) if isinstance(document, dict) else document
        first = (self._names or [])[:PROBED_RECORDS]
        if self._names and 2 * sum(map(names_an_image, first)) > len(first):
            remark = Remark("its key is not a file name, as the others are")
            pairs = zip(self._names, self._items, strict=True)
            self._items = [item if "." in name else remark for name, item in pairs]
        if any(isinstance(item, dict) for item in self._items[:PROBED_RECORDS]):
            self._choose(self._items[:PROBED_RECORDS])
        if self.wanted.key and self.key_path:
            self._names = None
        elif self._names:
            self.key_path = ()

    def _edited(self, span: Span, edits: Mapping[int, str | None]) -> Iterator[str]:
        text = self._bytes().decode(errors="surrogateescape")
        items = json_text.items_of(text, self._start_of_items(text))
        read = list({item.key: item for item in items}.values())  # of a repeated key, the last
        values, gone = {}, set()
        for number, caption in edits.items():
            item = read[number - 1]
            if caption is None:
                gone.add(item.key)
            else:
                values[item] = self._with_caption(text[item.value : item.end], caption)
        yield json_text.rebuilt(text, items, values, gone)

    def _chunks(self, span: Span, size: int = 0) -> Iterator[bytes]:
        """Read the file in pieces of any length, since it may be one long line."""
        with self._open() as file:
            while more := file.read(BATCH_BYTES):
                if max(file.tell(), self.path.stat().st_size) > _LARGEST_DOCUMENT:
                    raise UsageError(f"{self.path} is over 1 GiB: save it as JSON Lines.")
                yield more

    def _bytes(self) -> bytes:
        return b"".join(self._chunks(WHOLE))

    def _start_of_items(self, text: str) -> int:
        if self.items_key is None:
            return 0
        return {item.key: item.value for item in json_text.items_of(text)}[self.items_key]

    def _list_of_records(self, document: dict[str, Any]) -> str | None:
        wanted = [self.wanted.caption] if self.wanted.caption else CAPTION_NAMES
        if len(document) > 20:
            return None
        lists = (name for name, value in document.items() if isinstance(value, list))
        return next((n for n in lists if find_path(document[n][:PROBED_RECORDS], wanted)), None)


def _parsed(data: bytes) -> Any:
    try:
        return parse_json(data)
    except SampleError as error:
        return error


def _column(rows: list[Any], name: str, path: tuple[str, ...]) -> list[Any]:
    return column_at(list(map(attrgetter(name), rows)), path)
