"""Parquet, read a batch at a time and only in the columns that are needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from recap.data.batches import BATCH_ROWS, Batch, checked_batch
from recap.data.fields import dig
from recap.data.tables.base import Table
from recap.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

_ROWS_A_READ = 250_000


class Parquet(Table):
    format = "parquet"

    def _find_columns(self) -> None:
        with self._scan() as table:
            schema = table.collect_schema()
        self._choose([{name: _stand_in(kind) for name, kind in schema.items()}])
        self._has_status = {"status", "error"} <= set(schema)  # as the tables of a run have

    def batches(self) -> Iterator[Batch]:
        columns = {self.caption_path[0], *self.key_path[:1], *["status"] * self._has_status}
        first = 1
        while True:
            with self._scan() as table:
                part = table.select(sorted(columns)).slice(first - 1, _ROWS_A_READ).collect()
            for rows in part.iter_slices(BATCH_ROWS):
                yield self._batch(rows, range(first, first + len(rows)))
                first += len(rows)
            if len(part) < _ROWS_A_READ:
                return

    def _batch(self, rows: "pl.DataFrame", every: range) -> Batch:
        numbers: range | list[int] = every
        if self._has_status and rows[self.caption_path[0]].has_nulls():
            kept = rows[self.caption_path[0]].is_not_null() | rows["status"].cast(str).eq_missing(
                "ok"
            )
            rows, numbers = rows.filter(kept), [every[row] for row in kept.arg_true()]
        keys = _column(rows, self.key_path) if self.key_path else None
        batch = checked_batch(keys, _column(rows, self.caption_path), numbers, "row")
        batch.failed = len(every) - len(numbers)
        return batch

    @contextmanager
    def _scan(self) -> Iterator["pl.LazyFrame"]:
        import polars as pl

        try:
            yield pl.scan_parquet(self.path.absolute(), glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise UsageError(f"Cannot read {self.path} as Parquet: {reason}.") from None


def _stand_in(kind: Any) -> Any:
    """A value of a column's shape, so that columns are chosen as a JSON record's keys are."""
    import polars as pl

    if isinstance(kind, pl.Struct):
        return {field.name: _stand_in(field.dtype) for field in kind.fields}
    if isinstance(kind, pl.List | pl.Array):
        return [_stand_in(kind.inner)] * 100
    return "" if kind.is_integer() or kind in (pl.String, pl.Categorical) else b""


def _column(rows: "pl.DataFrame", path: tuple[str, ...]) -> list[Any]:
    values = rows[path[0]].to_list()
    return [dig(value, path[1:]) for value in values] if path[1:] else values
