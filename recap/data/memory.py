"""Captions that are already in memory: a mapping, dict rows, a DataFrame or a Dataset.

None of those libraries is imported here: an object's kind is known by its class.
"""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import msgspec

from recap.data.batches import BATCH_ROWS
from recap.data.fields import CAPTION_NAMES, find_field, with_caption
from recap.data.files import Location, stored_image, whole_file
from recap.data.inputs import HOW_TO_PASS_CAPTIONS, Inputs
from recap.data.remote import Remote
from recap.data.source import Edits
from recap.data.spans import WHOLE, Span
from recap.data.tables.base import (
    NEW_CAPTION_FIELD,
    PROBED_RECORDS,
    CaptionTable,
    Cells,
    RowEdits,
    Wanted,
    column_at,
)
from recap.data.tables.source import RowSource
from recap.errors import UsageError
from recap.settings.shared import InputSettings


class Frame(Protocol):
    """A polars or pandas DataFrame, or a Hugging Face Dataset."""

    @property
    def shape(self) -> tuple[int, int]: ...


Captions: TypeAlias = Inputs | Mapping[Any, Any] | Iterable[Mapping[str, Any]] | Frame


def in_memory(inputs: object) -> bool:
    """Tell captions from paths. An iterator is not looked into: make it a list first."""
    if isinstance(inputs, str | bytes | os.PathLike | Remote):
        return False
    if isinstance(inputs, Mapping) or _kind(inputs) in _FRAMES:
        return True
    return isinstance(inputs, Sequence) and any(isinstance(row, Mapping) for row in inputs[:1])


class MemorySource(RowSource):
    format = "memory"

    def __init__(self, data: Any, settings: InputSettings) -> None:
        super().__init__(None, settings)
        kind = _Keyed if isinstance(data, Mapping) else _FRAMES.get(_kind(data), _Records)
        wanted = Wanted(settings.caption_field, settings.key_field, settings.image_field)
        self._rows_of = kind(data, wanted)

    @property
    def has_images(self) -> bool:
        return bool(self._rows_of.image_column)

    def edited(self, edits: Mapping[str, str | None]) -> Any:
        """Make an object of the input's own kind with new captions. None leaves a row out."""
        return self._rows_of.edited(self._by_number(self._rows_of, WHOLE, edits))

    def write_copy(self, target: Location, spans: Sequence[Span], edits: Edits) -> None:
        table = self._rows_of
        if target.suffix.lower() not in (".parquet", ".jsonl"):
            raise UsageError("Captions in memory are saved as .parquet or .jsonl: rename the copy.")
        changes = self._by_number(table, WHOLE, edits(spans[0] if spans else WHOLE))
        with whole_file(target) as out:
            try:
                if target.suffix.lower() == ".parquet":
                    table.write(out, [(WHOLE, changes)])
                else:
                    rows = table.as_records(table.edited(changes))
                    out.write(msgspec.json.Encoder().encode_lines(rows))
            except (TypeError, ValueError) as error:
                raise UsageError(f"Cannot save these rows in {target}: {error}.") from None

    def _table(self) -> "nullcontext[CaptionTable]":
        return nullcontext(self._rows_of)


class _InMemory(CaptionTable):
    format = "memory"

    def __init__(self, data: Any, wanted: Wanted) -> None:
        self.data = data
        super().__init__("The data", wanted)

    def cells(self, span: Span = WHOLE) -> Iterator[Cells]:
        for start in range(0, len(self.data), BATCH_ROWS):
            part = slice(start, min(start + BATCH_ROWS, len(self.data)))
            numbers = range(start + 1, part.stop + 1)
            keys, values = (
                column_at(self._column(path[0], part), path) if path else None
                for path in (self.key_path, self.caption_path)
            )
            yield Cells(keys, values or [None] * len(numbers), numbers)

    def image_reader(self, span: Span) -> Callable[[int], bytes] | None:
        if not (name := self.image_column):
            return None
        return lambda number: stored_image(self._column(name, slice(number - 1, number))[0], Path())

    def edited(self, edits: Mapping[int, str | None]) -> Any:
        name, *path = self.caption_path or (NEW_CAPTION_FIELD,)
        size = len(self.data)
        values = self._column(name, slice(0, size)) if self.caption_path else [None] * size
        for number, caption in edits.items():
            if caption is not None:
                values[number - 1] = with_caption(values[number - 1], path, caption)
        kept = [row for row in range(size) if edits.get(row + 1, "") is not None]
        return self._with_column(name, values, kept)

    def write(self, out: IO[bytes], edits: RowEdits) -> None:
        import pyarrow.parquet as pq

        changes = {number: caption for _, rows in edits for number, caption in rows.items()}
        pq.write_table(self._as_arrow(self.edited(changes)), out)

    def as_records(self, data: Any) -> list[Any]:
        return list(self._as_arrow(data).to_pylist())

    def _find_columns(self) -> None:
        if not len(self.data):
            return
        part = slice(0, min(len(self.data), PROBED_RECORDS))
        columns = {name: self._column(name, part) for name in self._names(part)}
        pictures = [name for name, values in columns.items() if any(map(_is_picture, values))]
        others = [
            name
            for name, values in columns.items()
            if any(isinstance(v, bytes | os.PathLike) or self._is_file(name, v) for v in values[:8])
        ]
        self._choose_images(pictures, others)
        rows = zip(*columns.values(), strict=True)
        self._choose([dict(zip(columns, row, strict=True)) for row in rows])

    def _is_file(self, name: str, value: Any) -> bool:
        could_be = isinstance(value, str) and find_field([name], self.wanted.image_names)
        return bool(could_be and os.path.isfile(value))  # noqa: PTH113 (never raises)

    @abstractmethod
    def _names(self, part: slice) -> list[str]: ...

    @abstractmethod
    def _column(self, name: str, part: slice) -> list[Any]: ...

    @abstractmethod
    def _with_column(self, name: str, values: list[Any], kept: list[int]) -> Any:
        """Make new data with this column, and only the `kept` rows."""

    @abstractmethod
    def _as_arrow(self, data: Any) -> Any: ...


class _Records(_InMemory):
    def _names(self, part: slice) -> list[str]:
        if not all(isinstance(row, Mapping) for row in self.data):
            raise UsageError(f"Only some of these rows are dicts. {HOW_TO_PASS_CAPTIONS}")
        return list(
            {name: None for row in self.data[part] for name in row if isinstance(name, str)}
        )

    def _column(self, name: str, part: slice) -> list[Any]:
        return [_plain(row.get(name)) for row in self.data[part]]

    def _with_column(self, name: str, values: list[Any], kept: list[int]) -> Any:
        rows = ((self.data[row], values[row]) for row in kept)
        return [dict(row) if value is None else {**row, name: value} for row, value in rows]

    def as_records(self, data: Any) -> list[Any]:
        return list(data)

    def _as_arrow(self, data: Any) -> Any:
        import pyarrow as pa

        rows = self.as_records(data)
        names = dict.fromkeys(name for row in rows for name in row)
        return pa.table({name: [row.get(name) for row in rows] for name in names})


class _Keyed(_Records):
    """{key: caption} or {key: record}."""

    def __init__(self, data: Mapping[Any, Any], wanted: Wanted) -> None:
        first = next(iter(data.values()), None)
        if _kind(first) in _FRAMES:
            raise UsageError(f"Pass one split of the dataset, such as data[{next(iter(data))!r}].")
        column = find_field([key for key in data if isinstance(key, str)][:100], CAPTION_NAMES)
        if column and all(isinstance(values, list) for values in data.values()):
            raise UsageError(f"This is a dict of columns. {HOW_TO_PASS_CAPTIONS}")
        self._original = data
        super().__init__(self.as_records(data), wanted)

    def as_records(self, data: Any) -> list[Any]:
        return [
            {**value, "key": key} if isinstance(value, Mapping) else {"key": key, "caption": value}
            for key, value in data.items()
        ]

    def _find_columns(self) -> None:
        super()._find_columns()
        self.key_path = self.key_path if self.wanted.key else ("key",)

    def _with_column(self, name: str, values: list[Any], kept: list[int]) -> Any:
        items, new = list(self._original.items()), {}
        for row in kept:
            key, old = items[row]
            if values[row] is None:
                new[key] = old
            else:
                new[key] = {**old, name: values[row]} if isinstance(old, Mapping) else values[row]
        return new


class _Polars(_InMemory):
    def _names(self, part: slice) -> list[str]:
        plain = (name for name, kind in self.data.schema.items() if not kind.is_temporal())
        return list(plain)

    def _column(self, name: str, part: slice) -> list[Any]:
        return list(self.data[name][part].to_list())

    def _with_column(self, name: str, values: list[Any], kept: list[int]) -> Any:
        kind = self.data.schema.get(name)
        is_fixed = type(kind).__name__ in ("Enum", "Null")  # which could hold no new caption
        column = type(self.data.to_series())(name, values, None if is_fixed else kind)
        return self.data.with_columns(column)[kept or slice(0)]

    def _as_arrow(self, data: Any) -> Any:
        return data.to_arrow()


class _Pandas(_InMemory):
    """A pandas DataFrame. A named index counts as a column."""

    def _names(self, part: slice) -> list[str]:
        if self.data.columns.has_duplicates:
            raise UsageError("The DataFrame has two columns of one name.")
        return [n for n in (*self.data.columns, self.data.index.name) if isinstance(n, str)]

    def _column(self, name: str, part: slice) -> list[Any]:
        rows = self.data.iloc[part]
        column = rows[name] if name in rows.columns else rows.index
        pairs = zip(column.tolist(), column.isna(), strict=True)
        return [None if is_null else _plain(value) for value, is_null in pairs]

    def _with_column(self, name: str, values: list[Any], kept: list[int]) -> Any:
        frame = self.data.assign(**{name: values})
        kind = self.data.dtypes.get(name)
        if kind is not None and kind.name != "category" and kind.kind != "f":  # "f": all NaN
            frame[name] = frame[name].astype(kind)
        return frame.iloc[kept]

    def _as_arrow(self, data: Any) -> Any:
        import pyarrow as pa

        return pa.Table.from_pandas(data)


class _Dataset(_InMemory):
    """A Hugging Face Dataset, read as it is stored, so that no image is decoded."""

    def __init__(self, data: Any, wanted: Wanted) -> None:
        self._stored = data.with_format("arrow")
        super().__init__(data, wanted)

    def _names(self, part: slice) -> list[str]:
        kinds = {name: type(feature).__name__ for name, feature in self.data.features.items()}
        return [name for name, kind in kinds.items() if kind not in ("Audio", "Video", "Pdf")]

    def _column(self, name: str, part: slice) -> list[Any]:
        return list(self._stored[part][name].to_pylist())

    def _with_column(self, name: str, values: list[Any], kept: list[int]) -> Any:
        data, names = self.data, self.data.column_names
        if len(kept) < len(data):
            data = data.select(kept, keep_in_memory=True).flatten_indices(keep_in_memory=True)
        else:  # or else `add_column` would write a file beside the dataset's own
            data = data.flatten_indices(keep_in_memory=True) if data._indices else data
        feature = data.features.get(name)
        feature = None if getattr(feature, "dtype", None) == "null" else feature
        spare = f"{name} (new)"
        data = data.add_column(spare, [values[row] for row in kept], feature=feature)
        data = data.remove_columns([name] if name in names else []).rename_column(spare, name)
        return data.select_columns(list(dict.fromkeys([*names, name])))

    def _as_arrow(self, data: Any) -> Any:
        return data.with_format("arrow")[:]


_FRAMES: dict[str, type[_InMemory]] = {
    "polars.DataFrame": _Polars,
    "pandas.DataFrame": _Pandas,
    "datasets.Dataset": _Dataset,
}


def _kind(data: object) -> str:
    names = (f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(data).__mro__)
    return next((name for name in names if name in _FRAMES), "")


def _plain(value: Any) -> Any:
    """Turn NumPy's values and tuples into what JSON would give."""
    if isinstance(value, tuple):
        return list(value)
    return value.tolist() if getattr(value, "ndim", 2) < 2 else value


def _is_picture(value: Any) -> bool:
    is_pillow = type(value).__module__.startswith("PIL.")
    return is_pillow or (isinstance(value, dict) and {"bytes", "path"} <= value.keys())
