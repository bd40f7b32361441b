"""What a finished shard leaves in its audit for the report on the whole run."""

from typing import Any

import msgspec

from recap.audit.judges.tally import ClaimTally
from recap.data.files import Location
from recap.errors import UsageError
from recap.loop.control.controller import Stop
from recap.loop.control.rounds import Round, Trace, merge_rounds

VERSION = 1


class ShardRecord(msgspec.Struct, kw_only=True):
    version: int = VERSION
    shard: str
    source: str
    partial: bool
    samples: int
    input_samples: int  # more than `samples` in a trial
    retries: int = 0  # how often --retry-failed has gone over it
    errors: dict[str, int]  # by cause
    error_examples: dict[str, str]  # by file name or key
    stopped: Stop
    rounds: list[Round]
    trace: Trace
    seconds: dict[str, float]  # by stage, with any wait for a model
    surface: dict[str, Any] = {}
    claims: dict[str, Any] = {}
    tally: ClaimTally
    tally_before: ClaimTally | None  # both by the steering judge
    tally_after: ClaimTally | None

    def follow(self, earlier: "ShardRecord") -> None:
        """Turn the record of a retry, which covers only the error rows, into the shard's."""
        self.samples, self.retries = earlier.samples, earlier.retries + 1
        self.rounds = merge_rounds(earlier.rounds, self.rounds)
        self.seconds = {n: round(s + earlier.seconds[n], 2) for n, s in self.seconds.items()}
        if earlier.tally_before:
            self.stopped, self.trace = earlier.stopped, earlier.trace
        self.tally.merge(earlier.tally)
        self.tally_before = merged(self.tally_before, earlier.tally_before)
        self.tally_after = merged(self.tally_after, earlier.tally_after)


def merged(mine: ClaimTally | None, theirs: ClaimTally | None) -> ClaimTally | None:
    if mine and theirs:
        mine.merge(theirs)
    return mine or theirs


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
