"""One pass over the inputs: statistics for the whole set, and figures for each shard."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from recap.audit.surface.figures import plain_figures
from recap.audit.surface.pools import Pool
from recap.audit.surface.stats import SurfaceStats
from recap.audit.surface.threads import in_threads
from recap.data.batches import Batch, encodable
from recap.data.captions import Source
from recap.errors import UsageError
from recap.settings.audit import STATS_SUFFIX

if TYPE_CHECKING:
    from recap.cluster import Cluster

log = logging.getLogger(__name__)

MOST_LOCATED = 100  # bad records
_SECONDS_A_LINE = 10
_SOURCES_A_TASK = 32


@dataclass
class Scan:
    stats: list[SurfaceStats]  # one for each budget
    shards: list[dict[str, Any]] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    bad: list[dict[str, str]] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)
    fields: set[str] = field(default_factory=set)

    def merge(self, other: "Scan") -> None:
        for mine, theirs in zip(self.stats, other.stats, strict=True):
            mine.merge(theirs)
        self.shards += other.shards
        self.totals.update(other.totals)
        self.bad += other.bad[: MOST_LOCATED - len(self.bad)]
        self.formats |= other.formats
        self.fields |= other.fields


class _Job(NamedTuple):
    source: Source
    batch: Batch | None  # None for saved statistics
    earlier: int


def is_saved_stats(source: Source) -> bool:
    return source.path.name.endswith(STATS_SUFFIX) and source.folder is None


def scan_on(
    cluster: "Cluster",
    sources: Sequence[Source],
    blank: Sequence[SurfaceStats],
    pools: Sequence[Pool],
) -> Scan:
    found, shape = Scan([stats.fresh() for stats in blank]), cluster.for_text()
    work = partial(scan, blank=blank, pools=pools, is_part=True)
    for part in cluster.map(work, shape.groups(sources, _SOURCES_A_TASK), shape):
        found.merge(part)
    return found


def scan(
    sources: Sequence[Source],
    blank: Sequence[SurfaceStats],
    pools: Sequence[Pool],
    is_part: bool = False,
) -> Scan:
    """`blank` holds empty statistics for each budget. Shards get figures at the first."""
    by_shard = is_part or len(sources) > 1

    def work(job: _Job) -> tuple[_Job, list[SurfaceStats]]:
        if job.batch is None:
            return job, [_saved(job.source)]
        keys, captions = job.batch.keys, job.batch.captions
        return job, [stats.fresh().add(keys, captions, job.earlier) for stats in blank]

    found = Scan([stats.fresh() for stats in blank])
    done = in_threads(work, _jobs(sources))
    for source, results in groupby(done, lambda result: result[0].source):
        shard = blank[0].fresh() if by_shard else found.stats[0]
        bad_before = found.totals["bad"]
        for job, parts in results:
            for stats, part in zip([shard, *found.stats[1:]], parts, strict=True):
                stats.merge(part)
            if job.batch:
                _note_losses(found, source, job.batch)
        found.formats.add(source.format)
        found.fields.update(filter(None, [source.field]))
        if by_shard:
            about = {"name": encodable(source.path.as_posix())}
            losses = {"bad_records": found.totals["bad"] - bad_before}
            found.shards.append(about | plain_figures(shard, pools) | losses)
            found.stats[0].merge(shard)
    return found


def _jobs(sources: Sequence[Source]) -> Iterator[_Job]:
    read, said = 0, time.monotonic()
    for number, source in enumerate(sources, 1):
        if is_saved_stats(source):
            source.format = "statistics"
            yield _Job(source, None, read)
            continue
        before = read
        for batch in source.batches():
            yield _Job(source, batch, read)
            read += len(batch.keys)
            if time.monotonic() - said > _SECONDS_A_LINE:
                said = time.monotonic()
                log.info("Read %s captions (input %d of %d).", f"{read:,}", number, len(sources))
        if read == before:  # so that a shard with nothing in it is listed too
            yield _Job(source, Batch(), read)


def _saved(source: Source) -> SurfaceStats:
    try:
        return SurfaceStats.from_bytes(source.path.read_bytes())
    except UsageError as error:
        raise UsageError(f"{source.path}: {error}") from None


def _note_losses(found: Scan, source: Source, batch: Batch) -> None:
    found.totals.update(bad=len(batch.bad), failed=batch.failed)
    for record in batch.bad[: MOST_LOCATED - len(found.bad)]:
        found.bad.append({"file": encodable(source.path.as_posix()), **record._asdict()})
