"""What every table format has in common."""

import gzip
import io
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, ClassVar, cast

from recap.data.batches import BATCH_BYTES, Batch
from recap.data.fields import CAPTION_NAMES, KEY_NAMES, dig, find_path, no_such_field
from recap.errors import UsageError

LONGEST_LINE = 2**26  # bytes
PROBED_RECORDS = 200


class Table(ABC):
    """A file of captions. `caption_path` and `key_path` lead to them in a record."""

    format: ClassVar[str]

    def __init__(self, path: Path, caption_field: str | None, key_field: str | None) -> None:
        self.path = path
        self.caption_path: tuple[str, ...] = ()
        self.key_path: tuple[str, ...] = ()
        self._caption_field, self._key_field = caption_field, key_field
        self._find_columns()

    @property
    def keyed(self) -> bool:
        """Whether the rows have keys of their own, and not just their numbers."""
        return bool(self.key_path)

    @abstractmethod
    def _find_columns(self) -> None: ...

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """The captions in the file's order, without holding more than a batch."""

    def _choose(self, records: Sequence[Any]) -> None:
        """Choose the columns from the first records."""
        seen = [name for record in records if isinstance(record, dict) for name in record]
        caption, key = self._caption_field, self._key_field
        if not (path := find_path(records, [caption] if caption else CAPTION_NAMES)):
            raise no_such_field(self.path, "caption", caption, seen, "--caption-field")
        self.caption_path = path
        for name in [key] if key else KEY_NAMES:
            path = find_path(records, [name])
            if path and any(isinstance(dig(record, path), str | int) for record in records):
                self.key_path = path
                return
        if key:
            raise no_such_field(self.path, "key", key, seen, "--key-field")

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, unpacked if it is gzipped, from after any byte-order mark."""
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with cast(IO[bytes], opener(self.path, "rb")) as file:
                start = file.read(4096)
                if 50 * start.count(0) > len(start) or start[:2] in (b"\xff\xfe", b"\xfe\xff"):
                    raise UsageError(f"{self.path} is not UTF-8 text (UTF-16?): save it as UTF-8.")
                file.seek(3 * start.startswith(b"\xef\xbb\xbf"))
                yield file
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise UsageError(f"Cannot read {self.path}: {reason}.") from None

    def _chunks(self) -> Iterator[bytes]:
        """The file in pieces that end where a line does."""
        with self._open() as file:
            rest = b""
            while more := file.read(max(BATCH_BYTES, len(rest))):
                # A carriage return at the very end may be the first half of a line break.
                end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
                if end:
                    yield b"".join((rest, memoryview(more)[:end]))
                    rest = more[end:]
                elif len(rest := rest + more) > LONGEST_LINE:
                    raise UsageError(f"{self.path} has a line of over {LONGEST_LINE:,} bytes.")
            if rest:
                yield rest

    def _lines(self) -> Iterator[list[str]]:
        """Lines with their ends, a chunk at a time. Bytes that are not UTF-8 become surrogates."""
        for chunk in self._chunks():
            text = io.TextIOWrapper(io.BytesIO(chunk), "utf-8", "surrogateescape", newline="")
            yield text.readlines()
