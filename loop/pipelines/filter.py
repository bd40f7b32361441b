"""What `recap filter` does: score each part, choose over all the scores, and copy each source."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl
from xxhash import xxh3_128_hexdigest

from recap.data.files import Location
from recap.data.spans import Span
from recap.errors import SampleError, UsageError
from recap.loop.part import Part
from recap.loop.pipeline import Pipeline, Work
from recap.loop.pipelines.audit import SampleAudit
from recap.loop.result import Result
from recap.loop.scores import as_parquet, scores_of, with_duplicate_groups
from recap.loop.state.copies import Dropped, write_copy
from recap.loop.state.job import JobState
from recap.sample import Sample
from recap.settings.filter import FilterSettings
from recap.text.faults import FAULTS

if TYPE_CHECKING:
    from recap.loop.models import Models

OWN_COLUMNS = ("part", "image_id", "named_by_folder")  # what choosing needs besides the scores
_NEEDS = {  # the flag without which a column is null
    "claims": "--claims",
    **dict.fromkeys(("supported", "rejected", "risk", "coverage", "left_out"), "--judge auto"),
    **dict.fromkeys(("match", "mismatch"), "--match"),
}


@dataclass
class Scoring(SampleAudit[FilterSettings]):
    """Scores each sample, and stores the part's result."""

    def describe(self, work: Work[Part], measured: Sequence[Sample]) -> None:
        part, samples = work.part, work.samples
        entries = part.source.folder.by_key if part.source.folder else {}
        # kohya trains an image that has no caption on its folder's name.
        named = [
            s.original is None and s.key in entries and bool(entries[s.key].concept)
            for s in samples
        ]
        scores = scores_of(samples, self.budget, self.lead).with_columns(
            part=pl.lit(part.name),
            image_id=pl.Series([_image_id(sample, part) for sample in samples], dtype=pl.String),
            named_by_folder=pl.Series(named, dtype=pl.Boolean),
        )
        work.result.tables["scores"] = [as_parquet(scores)]
        if isinstance(self.state, JobState):
            self.state.store(part.name, work.result)


def condition(settings: FilterSettings) -> pl.Expr:
    """Parse --where, and refuse a condition on a column that will not be measured."""
    if settings.where is None:
        return pl.lit(True)
    blank = with_duplicate_groups(scores_of([], settings.budget, ()))
    try:
        parsed = pl.sql_expr(settings.where)
        blank.filter(parsed)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0].partition(";")[0]
        columns = ", ".join(blank.columns)
        raise UsageError(f"Cannot use --where: {cause}. The columns are {columns}.") from None
    given = {
        "--claims": settings.counts_claims,
        "--judge auto": settings.judges_claims,
        "--match": settings.match or settings.judges_claims,
    }
    for column in parsed.meta.root_names():
        if column in _NEEDS and not given[_NEEDS[column]]:
            raise UsageError(f"--where uses {column}, which is measured with {_NEEDS[column]}.")
    return parsed


def with_drop_reasons(scores: pl.LazyFrame, settings: FilterSettings, profile: str) -> pl.LazyFrame:
    """Add `dropped`: the first reason to leave a sample out, or null for one that stays."""
    unusable = [f.name for f in FAULTS.values() if f.unusable and profile in f.counts_for]
    has_no_word = ~pl.col("caption").str.contains(r"[\p{L}\p{N}]") & ~pl.col("named_by_folder")
    reasons = {
        "unreadable": pl.col("error").is_not_null(),
        "empty": has_no_word,
        **{name: pl.col(name) for name in unusable},
        "mismatch": pl.col("mismatch") & settings.match,
        "where": ~condition(settings).fill_null(False),
    }
    first = pl.coalesce(pl.when(test).then(pl.lit(name)) for name, test in reasons.items())
    twin = pl.struct("image_id", pl.col("caption").hash(), "dropped")
    repeats = pl.col("image_id").is_not_null() & ~twin.is_first_distinct()
    return (
        with_duplicate_groups(scores)
        .with_columns(dropped=first)
        .with_columns(dropped=pl.coalesce("dropped", pl.when(repeats).then(pl.lit("duplicate"))))
    )


@dataclass(frozen=True)
class Copy(Part):
    """A whole source, with the samples that its copy leaves out."""

    target: Location | None = None
    dropped: Mapping[Span, Sequence[Dropped]] = field(default_factory=dict)  # for every span


@dataclass
class Copying(Pipeline[FilterSettings, Copy]):
    @property
    def uses_models(self) -> bool:
        return False

    @property
    def bytes_a_second(self) -> int:
        return 2**27

    def open(self, part: Copy) -> Work[Copy]:
        return Work(part)

    async def process(self, work: Work[Copy], models: "Models | None") -> Result:
        copy = work.part
        assert copy.target
        spans, edits = list(copy.dropped), copy.dropped.__getitem__
        record = await asyncio.to_thread(write_copy, copy.source, copy.target, spans, edits)
        result = Result(records=[{"path": record}])
        if isinstance(self.state, JobState):
            await asyncio.to_thread(self.state.store, copy.name, result)
        return result


def _image_id(sample: Sample, part: Part) -> str | None:
    """Identify an image by its bytes, or else by the name that its table gives it."""
    if sample.image and not sample.error:
        with suppress(SampleError):
            return xxh3_128_hexdigest(sample.image())
    if part.source.keyed and not sample.image:
        name = re.sub(r"#\d+$", "", sample.key)  # a repeated name has its row added
        return xxh3_128_hexdigest(f"{part.source.name}/{name}".encode())
    return None
