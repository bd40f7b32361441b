"""A table as a source: its rows as samples, and edits by key as edits by row."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from recap.data.batches import Batch, encodable, row_key
from recap.data.fields import caption_from, is_absent
from recap.data.files import Location, fetched, whole_file
from recap.data.source import Edits, Source
from recap.data.spans import WHOLE, Span
from recap.data.tables import open_table, table_format
from recap.data.tables.base import CaptionTable
from recap.errors import SampleError
from recap.sample import Sample
from recap.settings.shared import InputSettings


class RowSource(Source):
    """A source whose samples are the rows of a table, in a file or in memory."""

    def batches(self, span: Span | None = None) -> Iterator[Batch]:
        with self._table() as table:
            self._note_columns(table)
            for batch in table.batches(span or WHOLE):
                if self.key_prefix and not table.keyed:
                    batch.keys = [f"{self.key_prefix}:{key}" for key in batch.keys]
                yield batch

    @contextmanager
    def open(self, span: Span | None = None, *, to_caption: bool = False) -> Iterator[list[Sample]]:
        with self._table() as table:
            self._note_columns(table)
            (table.require_images if to_caption else table.require_captions)()
            read_image = table.image_reader(span or WHOLE)
            samples = []
            for key, (number, value) in self._rows(table, span or WHOLE).items():
                sample = Sample(key, image=partial(read_image, number) if read_image else None)
                try:
                    if not is_absent(value):
                        sample.caption = sample.original = caption_from(value)
                except SampleError as error:  # even to caption: a new one would replace it unread
                    sample.error = f"{table.unit} {number}: {error}"
                samples.append(sample)
            yield samples

    @abstractmethod
    def _table(self) -> AbstractContextManager[CaptionTable]: ...

    def _note_columns(self, table: CaptionTable) -> None:
        self.keyed, self.field = table.keyed, encodable(".".join(table.caption_path)) or None

    def _rows(self, table: CaptionTable, span: Span) -> dict[str, tuple[int, Any]]:
        """Give each row's number and stored caption a key of its own."""
        rows: dict[str, tuple[int, Any]] = {}
        prefix = f"{self.key_prefix}:" if self.key_prefix and not table.keyed else ""
        for keys, values, numbers, _ in table.cells(span):
            for stored, value, number in zip(keys or numbers, values, numbers, strict=True):
                key = prefix + row_key(stored, number)
                while key in rows:  # an image may have several captions
                    key = f"{key}#{number}"
                rows[key] = number, value
        return rows

    def _by_number(
        self, table: CaptionTable, span: Span, edits: Mapping[str, str | None]
    ) -> dict[int, str | None]:
        rows = self._rows(table, span) if edits else {}
        return {rows[key][0]: caption for key, caption in edits.items()}


class TableSource(RowSource):
    """A file of many captions. One at a URL is fetched whole, so it is one span."""

    path: Location

    def __init__(self, path: Location, settings: InputSettings) -> None:
        super().__init__(path, settings)
        self.format = table_format(path.name)

    @cached_property
    def has_images(self) -> bool:
        is_columnar = self.format in ("parquet", "arrow")
        if not (is_columnar and isinstance(self.path, Path)):
            return is_columnar
        with self._table() as table:
            return bool(table.image_column)

    def spans(self, size: int) -> list[Span]:
        if not isinstance(self.path, Path) or self.format in ("json", "unknown"):
            return [WHOLE]
        with self._table() as table:
            self._note_columns(table)
            return table.spans(size)

    def write_copy(self, target: Location, spans: Sequence[Span], edits: Edits) -> None:
        with self._table() as table, whole_file(target) as out:
            table.write(out, ((span, self._by_number(table, span, edits(span))) for span in spans))

    @contextmanager
    def _table(self) -> Iterator[CaptionTable]:
        settings = self.settings
        with fetched(self.path) as path:
            yield open_table(path, settings.caption_field, settings.key_field, settings.image_field)
