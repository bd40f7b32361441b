"""Tables that are text files, and the simplest of them: one caption to a line."""

import gzip
import io
import re
import zlib
from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from recap.data.batches import BATCH_BYTES
from recap.data.files import packed
from recap.data.spans import WHOLE, Span
from recap.data.tables.base import CaptionTable, Cells, RowEdits, Wanted
from recap.errors import UsageError

LONGEST_LINE = 2**26  # bytes
_HEAD_BYTES = 2**18
_LEAST_GZIP_SPAN = 2**27  # bytes, since reaching a span means unpacking all before it


class TextTable(CaptionTable):
    """UTF-8 text, gzipped or not. Offsets count unpacked bytes after any byte-order mark."""

    unit = "line"

    def __init__(self, path: Path, wanted: Wanted) -> None:
        self.path = path
        self._is_gzip = path.suffix.lower() == ".gz"
        super().__init__(path, wanted)

    def spans(self, size: int) -> list[Span]:
        size = max(size, _LEAST_GZIP_SPAN) if self._is_gzip else size
        if self.path.stat().st_size * (8 if self._is_gzip else 1) <= size:
            return [WHOLE]
        spans, start, first = [], 0, 1
        rest, at, line = b"", 0, 1
        for chunk in self._chunks(WHOLE, min(size, _HEAD_BYTES * 2)):  # which stay in the cache
            data = rest + chunk
            end = self._end_of_rows(data, line)
            rest, at, line = data[end:], at + end, line + _line_breaks(data[:end])
            if at - start >= size:
                spans.append(Span(start, at, first))
                start, first = at, line
        last = spans.pop() if spans and at == start and not rest else Span(start, None, first)
        return [*spans, Span(last.start, None, last.first)]

    def write(self, out: IO[bytes], edits: RowEdits) -> None:
        with packed(out, self._is_gzip) as stream:
            stream.write(BOM_UTF8 * self.has_bom)
            for span, rows in edits:
                stream.writelines(
                    map(encoded, self._edited(span, rows)) if rows else self._chunks(span)
                )

    def with_rows(self, content: bytes, captions: Mapping[str, str], as_lists: bool) -> bytes:
        end, newline = len(content.rstrip(b"\r\n")), "\r\n" if b"\r\n" in content else "\n"
        rows = (newline + self._new_row(key, text, as_lists) for key, text in captions.items())
        return content[:end] + encoded("".join(rows)) + content[end:]

    @abstractmethod
    def _with_caption(self, row: str, caption: str) -> str:
        """Replace the caption in a row's text, which comes without its line break."""

    @abstractmethod
    def _new_row(self, key: str, caption: str, as_list: bool) -> str: ...

    def _edited(self, span: Span, edits: Mapping[int, str | None]) -> Iterator[str]:
        for number, row in self._row_texts(span):
            if number not in edits:
                yield row
            elif (caption := edits[number]) is not None:
                body = row.rstrip("\r\n")
                yield self._with_caption(body, caption) + row[len(body) :]

    def _row_texts(self, span: Span) -> Iterator[tuple[int, str]]:
        """Cut all of a span's text into rows, each with its number."""
        return enumerate((line for lines in self._lines(span) for line in lines), span.first)

    def _end_of_rows(self, lines: bytes, first: int) -> int:
        """Find where the last whole row ends, in lines that start with a row on line `first`."""
        return len(lines)

    @contextmanager
    def _open(self, offset: int = 0) -> Iterator[IO[bytes]]:
        try:
            with cast(IO[bytes], (gzip.open if self._is_gzip else open)(self.path, "rb")) as file:
                start = file.read(4096)
                is_binary = start.count(0) > max(1, len(start) // 50)
                if is_binary or start[:2] in (b"\xff\xfe", b"\xfe\xff"):
                    raise UsageError(f"{self.path} is not UTF-8 text (UTF-16?): save it as UTF-8.")
                self.has_bom = start.startswith(BOM_UTF8)
                file.seek(3 * self.has_bom + offset)
                yield file
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise UsageError(f"Cannot read {self.path}: {reason}.") from None

    def _head(self) -> bytes:
        """Read enough whole lines to choose the columns from."""
        return next(self._chunks(WHOLE, _HEAD_BYTES), b"")

    def _chunks(self, span: Span, size: int = 0) -> Iterator[bytes]:
        """Read a span in pieces that end where a line does."""
        left = 2**62 if span.stop is None else span.stop - span.start
        with self._open(span.start) as file:
            rest = b""
            while more := file.read(min(left, max(size or BATCH_BYTES, len(rest)))):
                left -= len(more)
                # A carriage return at the very end may be the first half of a line break.
                end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
                if end:
                    is_all = end == len(more) and not rest
                    yield more if is_all else b"".join((rest, memoryview(more)[:end]))
                    rest = more[end:]
                elif len(rest := rest + more) > LONGEST_LINE:
                    raise UsageError(f"{self.path} has a line of over {LONGEST_LINE:,} bytes.")
            if rest:
                yield rest

    def _lines(self, span: Span) -> Iterator[list[str]]:
        return map(lines_of, self._chunks(span))


class TextLines(TextTable):
    """One caption to a line. A line's number is its key."""

    format = "text"

    def cells(self, span: Span = WHOLE) -> Iterator[Cells]:
        first = span.first
        for lines in self._lines(span):
            numbers = [number for number, line in enumerate(lines, first) if not line.isspace()]
            yield Cells(None, [lines[number - first] for number in numbers], numbers)
            first += len(lines)

    def _find_columns(self) -> None:
        self._head()

    def _with_caption(self, row: str, caption: str) -> str:
        return re.sub(r"[\r\n]+", " ", caption)

    def _new_row(self, key: str, caption: str, as_list: bool) -> str:
        return self._with_caption("", caption)


def lines_of(data: bytes) -> list[str]:
    """Split text into lines with their ends. Bytes that are not UTF-8 become surrogates."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", "surrogateescape", newline="").readlines()


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _line_breaks(data: bytes) -> int:
    import numpy as np  # counts eight times as fast as `bytes.count`

    codes = np.frombuffer(data, np.uint8)
    is_break = codes == ord("\n")
    if b"\r" in data:
        is_return = codes == ord("\r")
        is_return[:-1] &= ~is_break[1:]
        is_break |= is_return
    return int(np.count_nonzero(is_break))
