"""What Parquet and Arrow files share: columns of pyarrow arrays, in groups of rows."""

import json
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from recap.data.batches import BATCH_ROWS
from recap.data.fields import find_field, with_caption
from recap.data.files import stored_image
from recap.data.spans import WHOLE, Span
from recap.data.tables.base import (
    NEW_CAPTION_FIELD,
    CaptionTable,
    Cells,
    RowEdits,
    Wanted,
    column_at,
)
from recap.errors import ImageError, UsageError

_TEXT_FEATURE = {"dtype": "string", "_type": "Value"}  # as the `datasets` library declares one
_FEATURES = b"huggingface"
_MOST_CUTS = 8  # of one group, which each piece must unpack from its start
_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())


class Group(NamedTuple):
    """Rows that are stored together."""

    start: int
    stop: int
    size: int  # in bytes


class ColumnarTable(CaptionTable):
    schema: pa.Schema
    groups: list[Group]

    def __init__(self, path: Path, wanted: Wanted) -> None:
        self.path = path
        super().__init__(path, wanted)

    def spans(self, size: int) -> list[Span]:
        starts, held = [0], 0
        for group in self.groups:
            rows = group.stop - group.start
            cuts = max(1, min(_MOST_CUTS, rows, round(group.size / size)))
            for start in (group.start + rows * cut // cuts for cut in range(cuts)):
                if held and held + group.size // cuts > size and start > starts[-1]:
                    starts.append(start)
                    held = 0
                held += group.size // cuts
        stops = [*starts[1:], None]
        return [Span(start, stop, start + 1) for start, stop in zip(starts, stops, strict=True)]

    def _batches_of(self, span: Span, columns: Sequence[str] | None) -> Iterator[tuple[int, Any]]:
        """Read a span's record batches, each after the number of its first row."""
        for place, group in enumerate(self.groups):
            low = max(span.start, group.start)
            high = min(group.stop if span.stop is None else span.stop, group.stop)
            if low >= high:
                continue
            at = group.start
            with self._reading():
                for rows in self._read(place, columns):
                    start, stop = max(low, at), min(high, at + len(rows))
                    if start < stop:
                        yield start + 1, rows.slice(start - at, stop - start)
                    if (at := at + len(rows)) >= high:
                        break

    def cells(self, span: Span = WHOLE) -> Iterator[Cells]:
        # The tables of a run say which rows have failed.
        has_status = {"status", "error"} <= set(self.schema.names) and not self.image_column
        columns = {*self.caption_path[:1], *self.key_path[:1], *["status"] * has_status}
        for first, rows in self._batches_of(span, sorted(columns)):
            numbers: Sequence[int] = range(first, first + len(rows))
            keys = _column(rows, self.key_path) if self.key_path else None
            values = _column(rows, self.caption_path) if self.caption_path else [None] * len(rows)
            if has_status and None in values:
                states = zip(values, _values(rows["status"]), strict=True)
                kept = [value is not None or status == "ok" for value, status in states]
                keys = keys and list(compress(keys, kept))
                values, numbers = list(compress(values, kept)), list(compress(numbers, kept))
            yield Cells(keys, values, numbers, len(rows) - len(values))

    def image_reader(self, span: Span) -> Callable[[int], bytes] | None:
        if not (name := self.image_column):
            return None
        lock, loaded = threading.Lock(), list[tuple[int, Any]]()

        def read(number: int) -> bytes:
            with lock:
                if not loaded:  # only now, so that work on text alone never reads them
                    loaded.extend(list(self._batches_of(span, [name])))
            for first, rows in loaded:
                if number < first + len(rows):
                    return stored_image(rows[name][number - first].as_py(), self.path.parent)
            raise ImageError("no image")

        return read

    @abstractmethod
    def _load(self) -> None:
        """Set `schema` and `groups`."""

    @abstractmethod
    def _read(self, group: int, columns: Sequence[str] | None) -> Iterator[Any]:
        """Read a group's record batches."""

    def _find_columns(self) -> None:
        with self._reading():
            self._load()
        shapes = {field.name: _stand_in(field.type) for field in self.schema}
        declared = {name: str(feature) for name, feature in _features(self.schema).items()}
        pictures = [
            name
            for name, shape in shapes.items()
            if isinstance(shape, dict)
            and "bytes" in shape
            and "Image" in declared.get(name, "Image")
        ]
        self._choose_images(pictures, [field.name for field in self.schema if field.type in _BYTES])
        self._choose([shapes])
        if self.caption_path and self.schema.names.count(self.caption_path[0]) > 1:
            raise UsageError(f"{self.path} has two columns named {self.caption_path[0]!r}.")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise UsageError(
                f"Cannot read {self.path} as {self.format.title()}: {reason}."
            ) from None

    def _rows_a_batch(self, group: int, columns: Sequence[str] | None) -> int:
        """Choose how many rows to read at once: fewer where images are among the columns."""
        start, stop, size = self.groups[group]
        is_light = columns is not None and self.image_column not in columns
        return BATCH_ROWS if is_light else max(1, min(BATCH_ROWS, 2**25 * (stop - start) // size))

    def _copy_schema(self) -> pa.Schema:
        """Make the copy's schema, with a column that can hold any caption."""
        schema = self.schema
        name = (self.caption_path or (NEW_CAPTION_FIELD,))[0]
        if not self.caption_path:
            schema = schema.append(pa.field(name, pa.string()))
        else:
            place, old = schema.names.index(name), schema.field(name)
            if pa.types.is_dictionary(old.type) and (old.type.ordered or old.type.bit_width < 32):
                return schema.set(
                    place, pa.field(name, pa.dictionary("int32", old.type.value_type))
                )
            if not pa.types.is_null(old.type):
                return schema
            schema = schema.set(place, old.with_type(pa.string()))
        if features := _features(schema):
            about = json.loads(schema.metadata[_FEATURES])
            about["info"]["features"] = features | {name: _TEXT_FEATURE}
            schema = schema.with_metadata(schema.metadata | {_FEATURES: json.dumps(about)})
        return schema

    def _edited(self, edits: RowEdits, schema: pa.Schema) -> Iterator[pa.Table]:
        """Yield the rows of the copy, cut where the spans and groups are."""
        name, *path = self.caption_path or (NEW_CAPTION_FIELD,)
        place, ends = schema.names.index(name), {group.stop for group in self.groups}
        for span, changes in edits:
            kept = []
            for first, rows in self._batches_of(span, None):
                mine = {
                    n - first: changes[n] for n in range(first, first + len(rows)) if n in changes
                }
                columns = (
                    rows.columns if self.caption_path else [*rows.columns, pa.nulls(len(rows))]
                )
                captions = {row: text for row, text in mine.items() if text is not None}
                columns[place] = _put(columns[place].cast(schema.types[place]), path, captions)
                edited, done = pa.RecordBatch.from_arrays(columns, schema=schema), 0
                for row in [*(row for row in mine if row not in captions), len(rows)]:
                    kept += [edited.slice(done, row - done)] if row > done else []
                    done = row + 1
                if kept and (first + len(rows) - 1 in ends or first + len(rows) - 1 == span.stop):
                    yield pa.Table.from_batches(kept, schema)
                    kept = []


def _put(array: Any, path: Sequence[str], captions: Mapping[int, str]) -> Any:
    """Store captions by row, in order. No other value passes through Python, so none can change."""
    if not captions:
        return array
    if path and pa.types.is_struct(array.type):
        fields = list(array.type)
        children = [array.field(place) for place in range(len(fields))]
        names = [field.name for field in fields]
        place = names.index(find_field(names, path[:1]))
        children[place] = _put(array.flatten()[place], path[1:], captions)
        nulls = array.is_null().to_pylist()
        mask = pa.array([is_null and row not in captions for row, is_null in enumerate(nulls)])
        return pa.StructArray.from_arrays(children, fields=fields, mask=mask)
    is_flat = not pa.types.is_nested(array.type)
    values = [
        text if is_flat else with_caption(array[row].as_py() or [], path, text)
        for row, text in captions.items()
    ]
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    old, new = array.cast(kind), pa.array(values, kind)
    pieces, done = [], 0
    for place, row in enumerate(captions):
        pieces += [old.slice(done, row - done), new.slice(place, 1)]
        done = row + 1
    whole = pa.concat_arrays([*pieces, old.slice(done)])
    return whole if kind == array.type else whole.dictionary_encode().cast(array.type)


def _features(schema: pa.Schema) -> dict[str, Any]:
    """Read what the `datasets` library has declared each column to be."""
    try:
        return dict(json.loads((schema.metadata or {})[_FEATURES])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}


def _stand_in(kind: Any) -> Any:
    """Make a value of a column's shape, so that columns are chosen as a JSON record's keys are."""
    if pa.types.is_struct(kind):
        return {field.name: _stand_in(field.type) for field in kind}
    if pa.types.is_dictionary(kind):
        return _stand_in(kind.value_type)
    if hasattr(kind, "value_field"):
        return [_stand_in(kind.value_type)] * 100
    return "" if pa.types.is_integer(kind) or kind in _TEXT else b""


def _column(rows: Any, path: Sequence[str]) -> list[Any]:
    array = rows.column(rows.schema.names.index(path[0]))
    while path[1:] and pa.types.is_struct(array.type):
        names, path = [field.name for field in array.type], path[1:]
        array = array.flatten()[names.index(find_field(names, path[:1]))]
    return column_at(_values(array), path)


def _values(array: Any) -> list[Any]:
    try:
        return list(array.to_pylist())
    except UnicodeDecodeError:
        return list(map(_value, array))


def _value(scalar: Any) -> Any:
    try:
        return scalar.as_py()
    except UnicodeDecodeError as error:
        return error.object  # bytes, which are reported when they are read as a caption
