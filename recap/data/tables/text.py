"""A text file with one caption to a line. A line's number is its key."""

from collections.abc import Iterator

from recap.data.batches import Batch, checked_batch
from recap.data.tables.base import Table


class TextLines(Table):
    format = "text"

    def _find_columns(self) -> None:
        """There are none."""

    def batches(self) -> Iterator[Batch]:
        first = 1
        for lines in self._lines():
            numbers = [number for number, line in enumerate(lines, first) if not line.isspace()]
            yield checked_batch(None, [lines[n - first] for n in numbers], numbers, "line")
            first += len(lines)
