"""JSON Lines, and JSON documents of captions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec

from recap.data.batches import BATCH_BYTES, BATCH_ROWS, Batch, checked_batch
from recap.data.fields import CAPTION_NAMES, dig, find_path, parse_json
from recap.data.folders.index import names_an_image
from recap.data.tables.base import PROBED_RECORDS, Table
from recap.errors import SampleError, UsageError

_LARGEST_DOCUMENT = 2**30  # bytes; it is parsed whole


class _Records(Table):
    def _batch(self, records: Sequence[Any], numbers: Sequence[int], unit: str) -> Batch:
        keys = [dig(record, self.key_path) for record in records] if self.key_path else None
        return checked_batch(keys, list(map(self._caption, records)), numbers, unit)

    def _caption(self, record: Any) -> Any:
        return dig(record, self.caption_path) if isinstance(record, dict) else record


class JsonLines(_Records):
    format = "jsonl"

    def _find_columns(self) -> None:
        lines = next(self._chunks(), b"").splitlines()
        records = [_parsed(line) for line in lines[:PROBED_RECORDS] if line.strip()]
        if any(isinstance(record, dict) for record in records):
            self._choose(records)
        elif records and not any(isinstance(record, str) for record in records):
            raise UsageError(f"{self.path} is not JSON Lines: its lines are not JSON objects.")

    def batches(self) -> Iterator[Batch]:
        import numpy as np

        decoder = self._decoder()
        first = 1
        for chunk in self._chunks():
            breaks = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            count, rows = breaks + (not chunk.endswith(b"\n")), []
            with suppress(ValueError, RecursionError):
                rows = decoder.decode_lines(chunk) if decoder else []
            if len(rows) == count:
                keys = _column(rows, "key", self.key_path) if self.key_path else None
                captions = _column(rows, "caption", self.caption_path)
                yield checked_batch(keys, captions, range(first, first + count), "line")
            else:  # a blank or a bad line is among them
                lines = chunk.splitlines()
                numbers = [n for n, line in enumerate(lines, first) if line.strip()]
                yield self._batch([_parsed(lines[n - first]) for n in numbers], numbers, "line")
                count = len(lines)
            first += count

    def _decoder(self) -> "msgspec.json.Decoder[Any] | None":
        """One that takes the two columns from each line, and skips all else."""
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
    items_key: str | None = None

    def _find_columns(self) -> None:
        with self._open() as file:
            data = bytearray()
            while more := file.read(BATCH_BYTES):
                data += more
                if max(len(data), self.path.stat().st_size) > _LARGEST_DOCUMENT:
                    raise UsageError(f"{self.path} is over 1 GiB: save it as JSON Lines.")
        document = _parsed(bytes(data))
        if not isinstance(document, dict | list):
            cause = getattr(document, "__cause__", None) or "it is a single value"
            hint = "; if it has one object to a line, name it .jsonl" * ("Extra data" in str(cause))
            raise UsageError(f"{self.path} is not a JSON object or list ({cause}){hint}.")
        if isinstance(document, dict):
            self.items_key = self._list_of_records(document)
            document = document if self.items_key is None else document[self.items_key]
        self._names = list(document) if isinstance(document, dict) else None
        self._items = list(document.values()) if isinstance(document, dict) else document
        if any(isinstance(item, dict) for item in self._items[:PROBED_RECORDS]):
            self._choose(self._items[:PROBED_RECORDS])
        first = (self._names or [])[:PROBED_RECORDS]
        if self._names and 2 * sum(map(names_an_image, first)) > len(first):
            stray = SampleError("its key is not a file name, as the others are")
            pairs = zip(self._names, self._items, strict=True)
            self._items = [item if "." in name else stray for name, item in pairs]

    @property
    def keyed(self) -> bool:
        return self._names is not None or super().keyed

    def batches(self) -> Iterator[Batch]:
        for start in range(0, len(self._items), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            items = self._items[part]
            numbers = range(start + 1, start + 1 + len(items))
            if self._names is None or self._key_field:
                yield self._batch(items, numbers, "item")
            else:
                yield checked_batch(
                    self._names[part], list(map(self._caption, items)), numbers, "item"
                )

    def _list_of_records(self, document: dict[str, Any]) -> str | None:
        wanted = [self._caption_field] if self._caption_field else CAPTION_NAMES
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
    values = list(map(attrgetter(name), rows))
    return [dig(value, path[1:]) for value in values] if path[1:] else values
