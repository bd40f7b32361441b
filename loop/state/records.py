"""A finished shard's result as it is stored: `NAME.audit.json`."""

from typing import Any

import msgspec

from recap.audit.judges.tally import ClaimTally
from recap.data.files import Location
from recap.errors import UsageError
from recap.loop.control.rounds import Round, Trace
from recap.loop.result import Result

VERSION = 1


class ShardRecord(msgspec.Struct, kw_only=True):
    version: int = VERSION
    shard: str
    source: str
    partial: bool
    samples: int
    input_samples: int  # more than `samples` in a trial
    retries: int = 0  # how often --retry-failed has gone over it
    unreadable: int = 0  # failed samples that never reached a model
    errors: dict[str, int]  # by cause
    error_examples: dict[str, str]  # by file name or key
    stopped: str
    rounds: list[Round]
    trace: Trace
    seconds: dict[str, float]  # by stage, with any wait for a model
    stages: dict[str, dict[str, Any]] = {}
    fields: tuple[str, ...] = ("unknown",)  # that its samples came with
    unmended: list[str] = []
    surface: dict[str, Any] = {}
    claims: dict[str, Any] = {}
    tally: ClaimTally
    tally_before: ClaimTally | None  # both by the steering judge
    tally_after: ClaimTally | None

    def result(self) -> Result:
        """Give the result that this was stored from, less the statistics of the captions."""
        examples = self.error_examples.items()
        return Result(
            samples=self.samples,
            input_samples={self.shard: self.input_samples},
            errors=dict(self.errors),
            unreadable=self.unreadable,
            error_examples=[{"shard": self.shard, "key": k, "error": why} for k, why in examples],
            shards=[{"name": self.shard, **self.surface}],
            tally=self.tally,
            first_tally=self.tally_before,
            steered_tally=self.tally_after,
            stopped={self.stopped: 1} if self.tally_before else {},
            rounds=self.rounds,
            trace=self.trace,
            stages=self.stages,
            fields=set(self.fields),
            unmended=self.unmended,
        )


def read_record(path: Location) -> ShardRecord:
    try:
        stored = msgspec.json.decode(path.read_bytes())
        if stored["version"] > VERSION:
            raise UsageError(f"{path} was written by a later recap: upgrade to read it.")
        return msgspec.convert(stored, ShardRecord)
    except (FileNotFoundError, msgspec.DecodeError, KeyError, TypeError):
        raise UsageError(
            f"{path} is missing or damaged: put it back, or delete its shard to have it redone."
        ) from None
