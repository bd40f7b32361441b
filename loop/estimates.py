"""From the shards that are done to the size, time and storage of the whole input."""

from collections.abc import Mapping
from typing import Any

from recap.loop.state.output import Output
from recap.loop.state.parts import Plan
from recap.loop.state.records import read_record


def total_samples(plan: Plan, known: Mapping[str, int]) -> int | None:
    """Shards that are not `known` hold as many samples a byte as those that are."""
    others = [part for name, part in plan.parts.items() if name not in known]
    counted = sum(known.values()) + sum(len(part.files) for part in others)
    if not (bytes_left := sum(part.size for part in others)):
        return counted
    sized = [
        (plan.parts[name].size, count) for name, count in known.items() if plan.parts[name].size
    ]
    if not sized:
        return None
    return counted + bytes_left * sum(count for _, count in sized) // sum(size for size, _ in sized)


def trial_estimate(plan: Plan, output: Output, rate: float) -> dict[str, Any] | None:
    """For the whole input, at the trial's `rate` in samples a second."""
    records = [read_record(output.audit(name)) for name in plan.parts if name in output.written]
    total = total_samples(plan, {record.shard: record.input_samples for record in records})
    if not (total and (tried := sum(record.samples for record in records))):
        return None
    stored = sum(output.size_of(record.shard) for record in records)
    return {
        "samples": total,
        "samples_a_second": round(rate, 3),
        "hours": round(total / rate / 3600, 3),
        "bytes": stored * total // tried,
    }
