"""From the shards that are done to the size, time and storage of the whole input."""

from collections.abc import Mapping
from typing import Any

from recap.loop.state.output import Output
from recap.loop.state.records import read_record
from recap.loop.state.shard_plan import ShardPlan
from recap.loop.state.tables import overhead


def sizes_of(plan: ShardPlan) -> dict[str, tuple[int, int]]:
    return {name: (planned.size, len(planned.files)) for name, planned in plan.shards.items()}


def total_samples(sizes: Mapping[str, tuple[int, int]], known: Mapping[str, int]) -> int | None:
    """Estimate all samples, from each part's bytes or count, and the `known` parts' samples."""
    others = [size for name, size in sizes.items() if name not in known]
    counted = sum(known.values()) + sum(count for _, count in others)
    if not (bytes_left := sum(size for size, _ in others)):
        return counted
    sized = [(sizes[name][0], count) for name, count in known.items() if sizes[name][0]]
    if not sized:
        return None
    return counted + bytes_left * sum(count for _, count in sized) // sum(size for size, _ in sized)


def trial_estimate(plan: ShardPlan, output: Output, rate: float) -> dict[str, Any] | None:
    """Estimate the whole input, at the trial's `rate` in samples a second."""
    records = [read_record(output.audit(name)) for name in plan.shards if name in output.written]
    total = total_samples(
        sizes_of(plan), {record.shard: record.input_samples for record in records}
    )
    if not (total and (tried := sum(record.samples for record in records))):
        return None
    fixed = overhead(output.table(records[0].shard).read_bytes())
    stored = sum(output.size_of(record.shard) - fixed for record in records)
    return {
        "samples": total,
        "samples_a_second": round(rate, 3),
        "hours": round(total / rate / 3600, 3),
        "bytes": stored * total // tried + fixed * len(plan.shards),
    }
