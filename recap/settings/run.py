"""The settings of `recap run`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from recap.settings.base import about
from recap.settings.caption import CaptionSettings
from recap.settings.engine import Positive
from recap.settings.judge import JudgeSettings
from recap.settings.shared import InputSettings, MeasureSettings, SubjectSettings


@dataclass(frozen=True, kw_only=True)
class _OutputSettings:
    out: Annotated[
        str | None, about("Where the shards go. Without it, a folder gets sidecars.", "DIR")
    ] = None
    limit: Annotated[
        Positive | None, about("A trial on the first N samples; a full run carries on from it.")
    ] = None
    shard_size: Annotated[Positive, about("Images in each shard packed from a folder.")] = 1000
    budget: Annotated[Positive, about("The audit's window, in words.")] = 64
    format: Annotated[Literal["term", "md", "json"], about("How the result is printed.")] = "term"


@dataclass(frozen=True, kw_only=True)
class RunSettings(  # options are listed from the last base to the first
    JudgeSettings, InputSettings, MeasureSettings, SubjectSettings, CaptionSettings, _OutputSettings
):
    pass
