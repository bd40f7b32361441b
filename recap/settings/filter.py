"""The settings of `recap filter`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from recap.errors import UsageError
from recap.settings.base import about
from recap.settings.engine import Positive
from recap.settings.judge import JudgeSettings
from recap.settings.shared import (
    InputSettings,
    MeasureSettings,
    RankSettings,
    ScoreSettings,
    SubjectSettings,
)


@dataclass(frozen=True, kw_only=True)
class _Choices:
    out: Annotated[str | None, about("Where the copy goes. Without it, a dry run.", "PATH")] = None
    match: Annotated[bool, about("Also drop captions that fit another image better.")] = False
    where: Annotated[
        str | None, about("Keep only rows that meet this SQL condition on the scores.", "EXPR")
    ] = None
    claims: Annotated[bool, about("Count claims without judging them, for --where.")] = False
    recursive: Annotated[bool, about("Read every subfolder.")] = False
    budget: Annotated[Positive, about("The audit's window, in words.")] = 64
    format: Annotated[Literal["term", "md", "json"], about("How the result is printed.")] = "term"


@dataclass(frozen=True, kw_only=True)
class FilterSettings(  # options are listed from the last base to the first
    RankSettings,
    JudgeSettings,
    InputSettings,
    MeasureSettings,
    SubjectSettings,
    ScoreSettings,
    _Choices,
):
    def check(self) -> None:
        self.check_cluster()
        if self.world_size and not self.out:
            raise UsageError("--world-size needs --out.")

    @property
    def judges_claims(self) -> bool:
        return bool(self.judge) and not self.no_judge

    @property
    def counts_claims(self) -> bool:
        return self.claims or self.judges_claims
