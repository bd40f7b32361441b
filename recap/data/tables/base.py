"""What every table format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, ClassVar, NamedTuple

from recap.data.batches import Batch, checked_batch
from recap.data.fields import (
    CAPTION_NAMES,
    IMAGE_NAMES,
    KEY_NAMES,
    dig,
    find_field,
    find_path,
    no_such_field,
)
from recap.data.spans import WHOLE, Span
from recap.errors import UsageError

PROBED_RECORDS = 200
NEW_CAPTION_FIELD = "text"  # what trainers look for in a Hugging Face dataset

# Each span in turn with, by line or row number, a new caption or None to leave the row out.
RowEdits = Iterable[tuple[Span, Mapping[int, str | None]]]


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named."""

    caption: str | None = None
    key: str | None = None
    image: str | None = None
    usual_keys: Sequence[str] = KEY_NAMES

    @property
    def image_names(self) -> Sequence[str]:
        return (
            [self.image] if self.image else (*IMAGE_NAMES, "image_bytes", "image_path", "file_name")
        )


class Cells(NamedTuple):
    """Some rows' values as they are stored. A row that cannot be parsed has a `SampleError`."""

    keys: Sequence[Any] | None
    values: Sequence[Any]
    numbers: Sequence[int]  # of each line or row, from 1
    failed: int = 0  # rows of a recap run that say themselves that they have no caption


class CaptionTable(ABC):
    """Rows of captions in one format. `caption_path` and `key_path` lead to them in a record."""

    format: ClassVar[str]
    unit: ClassVar[str] = "row"
    has_bom = False

    def __init__(self, name: object, wanted: Wanted) -> None:
        self.name = name
        self.wanted = wanted
        self.caption_path: tuple[str, ...] = ()
        self.key_path: tuple[str, ...] = ()
        self.image_column: str | None = None
        self._seen: list[str] = []
        self._find_columns()

    @property
    def keyed(self) -> bool:
        """Whether the rows have keys of their own, and not just their numbers."""
        return bool(self.key_path)

    def spans(self, size: int) -> list[Span]:
        return [WHOLE]

    def batches(self, span: Span = WHOLE) -> Iterator[Batch]:
        """Read the captions in order, without holding more than a batch."""
        self.require_captions()
        for cells in self.cells(span):
            batch = checked_batch(cells.keys, cells.values, cells.numbers, self.unit)
            batch.failed = cells.failed
            yield batch

    def require_captions(self) -> None:
        if self.image_column and not self.caption_path:
            raise self._missing("caption", None)

    def require_images(self) -> None:
        if not self.image_column:
            raise self._missing("image", None)

    def image_reader(self, span: Span) -> Callable[[int], bytes] | None:
        """Make a function that reads the image in a row of the span, if rows hold images."""
        return None

    def with_rows(self, content: bytes, captions: Mapping[str, str], as_lists: bool) -> bytes:
        """Add a row for each key and caption to what `write` gave."""
        raise UsageError(f"Rows cannot be added to {self.name}.")

    @abstractmethod
    def cells(self, span: Span = WHOLE) -> Iterator[Cells]: ...

    @abstractmethod
    def write(self, out: IO[bytes], edits: RowEdits) -> None:
        """Write the table again, changed only by the edits."""

    @abstractmethod
    def _find_columns(self) -> None: ...

    def _choose(self, records: Sequence[Any]) -> None:
        """Choose the columns from the first records. Only a table of images may lack captions."""
        self._seen = [name for record in records if isinstance(record, dict) for name in record]
        caption, key = self.wanted.caption, self.wanted.key
        names = [caption] if caption else CAPTION_NAMES
        all_null = find_field(self._seen, names)  # which is still the place for captions
        self.caption_path = find_path(records, names) or ((all_null,) if all_null else ())
        if not self.caption_path and (caption or not self.image_column):
            raise self._missing("caption", caption)
        for name in [key] if key else self.wanted.usual_keys:
            path = find_path(records, [name])
            if path and any(isinstance(dig(record, path), str | int) for record in records):
                self.key_path = path
                return
        if key:
            raise self._missing("key", key)

    def _choose_images(self, pictures: Sequence[str], others: Sequence[str]) -> None:
        """Choose among columns that are declared to hold `pictures`, and `others` that could."""
        self._seen = [*pictures, *others]
        named = find_field(self._seen, self.wanted.image_names)
        if self.wanted.image and not named:
            raise self._missing("image", self.wanted.image)
        self.image_column = named or next(iter(pictures), None)

    def _missing(self, what: str, asked: str | None) -> UsageError:
        return no_such_field(self.name, what, asked, self._seen, f"--{what}-field")


def column_at(values: list[Any], path: Sequence[str]) -> list[Any]:
    """Follow the rest of a path into the values of its first column."""
    return [dig(value, path[1:]) for value in values] if path[1:] else values
