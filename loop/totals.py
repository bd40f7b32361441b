"""The sum of shards' records. Workers each add some up, and the sums merge."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from recap.audit.judges.tally import ClaimTally
from recap.audit.surface.stats import SurfaceStats
from recap.loop.control.rounds import Round, Trace, merge_rounds
from recap.loop.state.records import ShardRecord, merged

MOST_ERROR_EXAMPLES = 20


@dataclass
class Totals:
    stats: SurfaceStats
    first_stats: SurfaceStats  # of the captions before repair
    samples: int = 0
    input_samples: dict[str, int] = field(default_factory=dict)  # by shard
    shards: list[dict[str, Any]] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)
    examples: list[dict[str, str]] = field(default_factory=list)
    stopped: Counter[str] = field(default_factory=Counter)
    rounds: list[Round] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace)
    final: ClaimTally | None = None
    before: ClaimTally | None = None
    after: ClaimTally | None = None

    def add(self, record: ShardRecord) -> None:
        errors = record.error_examples.items()
        self._add_counts(
            Totals(
                self.stats,
                self.first_stats,
                record.samples,
                {record.shard: record.input_samples},
                [{"name": record.shard, **record.surface}],
                Counter(record.errors),
                [{"shard": record.shard, "key": key, "error": error} for key, error in errors],
                Counter([record.stopped] if record.tally_before else []),
                record.rounds,
                record.trace,
                record.tally,
                record.tally_before,
                record.tally_after,
            )
        )

    def merge(self, other: "Totals") -> None:
        self.stats.merge(other.stats)
        self.first_stats.merge(other.first_stats)
        self._add_counts(other)

    def _add_counts(self, other: "Totals") -> None:
        self.samples += other.samples
        self.input_samples |= other.input_samples
        self.shards += other.shards
        self.errors.update(other.errors)
        self.examples += other.examples[: MOST_ERROR_EXAMPLES - len(self.examples)]
        self.stopped.update(other.stopped)
        self.rounds = merge_rounds(self.rounds, other.rounds)
        self.trace.merge(other.trace)
        self.final = merged(self.final, other.final)
        self.before = merged(self.before, other.before)
        self.after = merged(self.after, other.after)
