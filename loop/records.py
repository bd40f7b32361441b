"""What a finished shard leaves in its audit for the report on the whole run."""

from pathlib import Path
from typing import Any

import msgspec

from recap.audit.judges.tally import ClaimTally
from recap.errors import UsageError
from recap.loop.account import Round
from recap.loop.controller import Stop

VERSION = 1


class ShardRecord(msgspec.Struct, kw_only=True):
    version: int = VERSION
    shard: str
    source: str
    partial: bool
    samples: int
    errors: dict[str, int]  # by cause
    error_examples: dict[str, str]  # by file name or key
    stopped: Stop
    rounds: list[Round]
    seconds: dict[str, float]  # by stage, with any wait for a model
    surface: dict[str, Any] = {}
    claims: dict[str, Any] = {}
    tally: ClaimTally
    tally_before: ClaimTally | None  # both by the steering judge
    tally_after: ClaimTally | None


def read_record(path: Path) -> ShardRecord:
    try:
        stored = msgspec.json.decode(path.read_bytes())
        if stored["version"] > VERSION:
            raise UsageError(f"{path} was written by a later recap: upgrade to read it.")
        return msgspec.convert(stored, ShardRecord)
    except (FileNotFoundError, msgspec.DecodeError, KeyError, TypeError):
        raise UsageError(
            f"{path} is missing or damaged: put it back, or delete its shard to have it redone."
        ) from None
