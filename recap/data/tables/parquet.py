"""Parquet and Arrow files, read only in the columns that are needed."""

import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from recap.data.fields import with_caption
from recap.data.tables.base import RowEdits
from recap.data.tables.columnar import ColumnarTable, Group
from recap.errors import UsageError


class Parquet(ColumnarTable):
    format = "parquet"
    _int96_unit = "ns"

    def write(self, out: IO[bytes], edits: RowEdits) -> None:
        if not self._fits_nanoseconds():
            self._int96_unit = "us"
            self._load()
        schema = self._copy_schema()
        is_same = schema.equals(self.schema, check_metadata=True)
        with pq.ParquetWriter(out, schema, store_schema=not is_same, **self._style()) as writer:
            for rows in self._edited(edits, schema):
                writer.write_table(rows, row_group_size=len(rows))
            # With the Arrow schema as it was stored, so that readers see no change.
            if is_same and self._metadata.metadata:
                writer.add_key_value_metadata(self._metadata.metadata)

    def with_rows(self, content: bytes, captions: Mapping[str, str], as_lists: bool) -> bytes:
        old = pq.read_table(pa.BufferReader(content))
        rows = [
            with_caption(
                with_caption(None, self.key_path, key),
                self.caption_path,
                caption.split("\n") if as_lists else caption,
            )
            for key, caption in captions.items()
        ]
        try:
            both = pa.concat_tables([old, pa.Table.from_pylist(rows, old.schema)])
            pq.write_table(both, out := io.BytesIO(), **self._style())
        except pa.ArrowException as error:  # such as a column that may not be null
            raise UsageError(f"Rows cannot be added to {self.path}: {error}.") from None
        return out.getvalue()

    def _load(self) -> None:
        with self._open(self._int96_unit) as file:
            self.schema, self._metadata = file.schema_arrow, file.metadata
        groups = list(map(self._metadata.row_group, range(self._metadata.num_row_groups)))
        bounds = pairwise(accumulate((group.num_rows for group in groups), initial=0))
        self.groups = [
            # Text that repeats is stored small, so every row counts for something.
            Group(start, stop, max(group.total_byte_size, 64 * (stop - start), 1))
            for group, (start, stop) in zip(groups, bounds, strict=True)
        ]

    def _read(self, group: int, columns: Sequence[str] | None) -> Iterator[Any]:
        with self._open(self._int96_unit, self._metadata) as file:
            size = self._rows_a_batch(group, columns)
            yield from file.iter_batches(size, [group], columns, use_threads=False)

    def _open(self, int96_unit: str, metadata: Any = None) -> Any:
        return pq.ParquetFile(
            self.path,
            metadata=metadata,
            buffer_size=2**20,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
        )

    def _fits_nanoseconds(self) -> bool:
        """Tell whether every INT96 time is within the years 1677 to 2262."""
        names = [leaf.path for leaf in self._metadata.schema if leaf.physical_type == "INT96"]
        if not names:
            return True
        with self._open("ns") as fine, self._open("us") as coarse:
            pairs = zip(*(f.iter_batches(columns=names) for f in (fine, coarse)), strict=True)
            return all(ns.cast(us.schema, safe=False).equals(us) for ns, us in pairs)

    def _style(self) -> dict[str, Any]:
        """Choose the writer's options that store each column as this file does."""
        leaves = list(self._metadata.schema)
        kinds = {(leaf.logical_type.type, leaf.physical_type) for leaf in leaves}
        chunks = map(self._metadata.row_group(0).column, range(len(leaves))) if self.groups else ()
        codecs = {chunk.path_in_schema: chunk.compression for chunk in chunks}
        known = ("SNAPPY", "GZIP", "BROTLI", "LZ4", "ZSTD")
        return {
            "compression": {path: c if c in known else "NONE" for path, c in codecs.items()},
            "use_deprecated_int96_timestamps": ("NONE", "INT96") in kinds
            and ("TIMESTAMP", "INT64") not in kinds,
            "store_decimal_as_integer": bool(kinds & {("DECIMAL", "INT32"), ("DECIMAL", "INT64")}),
            "use_compliant_nested_type": not any(".list.item" in leaf.path for leaf in leaves),
        }


class ArrowFile(ColumnarTable):
    """An Arrow stream, as `save_to_disk` writes them, or an Arrow (Feather) file."""

    format = "arrow"

    def write(self, out: IO[bytes], edits: RowEdits) -> None:
        schema = self._copy_schema()
        with (pa.ipc.new_stream if self._is_stream else pa.ipc.new_file)(out, schema) as writer:
            for rows in self._edited(edits, schema):
                writer.write_table(rows.combine_chunks())

    def _load(self) -> None:
        with pa.memory_map(str(self.path)) as file:  # the batches keep the mapping alive
            self._is_stream = file.read_at(6, 0) != b"ARROW1"
            table = (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(file).read_all()
        self.schema, self._batches = table.schema, table.to_batches()
        bounds = pairwise(accumulate(map(len, self._batches), initial=0))
        self.groups = [
            Group(start, stop, max(rows.nbytes, 1))
            for rows, (start, stop) in zip(self._batches, bounds, strict=True)
        ]

    def _read(self, group: int, columns: Sequence[str] | None) -> Iterator[Any]:
        rows = self._batches[group] if columns is None else self._batches[group].select(columns)
        size = self._rows_a_batch(group, columns)
        return (rows.slice(start, size) for start in range(0, len(rows), size))


def column_types(path: Path) -> dict[str, str]:
    """Name the type of each column in a Parquet file or an Arrow stream."""
    with pa.memory_map(str(path)) as file:
        is_parquet = path.suffix.lower() == ".parquet"
        schema = pq.read_schema(file) if is_parquet else pa.ipc.open_stream(file).schema
    return {field.name: str(field.type) for field in schema}
