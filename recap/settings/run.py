"""The settings of `recap run`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from recap.errors import UsageError
from recap.settings.base import about
from recap.settings.caption import CaptionSettings
from recap.settings.engine import Positive
from recap.settings.judge import JudgeSettings
from recap.settings.shared import InputSettings, MeasureSettings, RankSettings, SubjectSettings


@dataclass(frozen=True, kw_only=True)
class _OutputSettings:
    out: Annotated[
        str | None,
        about("Where the shards go: a folder, s3:// or gs://. Without it, sidecars.", "DIR"),
    ] = None
    limit: Annotated[
        Positive | None, about("A trial on the first N samples; a full run carries on from it.")
    ] = None
    overwrite: Annotated[
        bool, about("Replace the captions that a folder has; `recap undo` brings them back.")
    ] = False
    captions_only: Annotated[bool, about("Write the tables, and no copy of the images.")] = False
    retry_failed: Annotated[bool, about("Caption the error rows of finished shards again.")] = False
    error_budget: Annotated[
        Annotated[float, Meta(gt=0, le=1)],
        about("Stop when more than this share of the latest images get no caption.", "SHARE"),
    ] = 0.5
    shard_size: Annotated[Positive, about("Images in each shard packed from a folder.")] = 1000
    budget: Annotated[Positive, about("The audit's window, in words.")] = 64
    format: Annotated[Literal["term", "md", "json"], about("How the result is printed.")] = "term"


@dataclass(frozen=True, kw_only=True)
class RunSettings(  # options are listed from the last base to the first
    RankSettings,
    JudgeSettings,
    InputSettings,
    MeasureSettings,
    SubjectSettings,
    CaptionSettings,
    _OutputSettings,
):
    def check(self) -> None:
        self.check_cluster()
        if self.overwrite and self.out:
            raise UsageError("--overwrite is for a folder in place: --out leaves the input alone.")
        if self.limit and (self.retry_failed or (self.world_size or 1) > 1):
            raise UsageError("A --limit trial runs by itself: no --retry-failed or --world-size.")
        if not self.out and (self.ray or self.world_size or self.captions_only):
            raise UsageError("--ray, --world-size and --captions-only need --out DIR.")
