"""Settings of `recap audit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from recap.errors import UsageError
from recap.settings.base import about
from recap.settings.judge import ClaimAuditSettings
from recap.settings.lora import LoraSettings
from recap.settings.shared import ClusterSettings, InputSettings, MeasureSettings, ScoreSettings

Format = Literal["term", "md", "json", "html"]

DEFAULT_BUDGET = 64
STATS_SUFFIX = ".recap-stats"
_LARGEST_BUDGET, _MOST_BUDGETS = 100_000, 16
_FORMAT_OF: dict[str, Format] = {".json": "json", ".md": "md", ".html": "html"}


@dataclass(frozen=True, kw_only=True)
class _OwnSettings:
    dir: Annotated[str | None, about("The folder to audit, in place of INPUT.", "DIR")] = None
    recursive: Annotated[bool, about("Read a folder's subfolders too.")] = False
    compare: Annotated[bool, about("Put the inputs side by side, each as a set.")] = False
    budget: Annotated[
        str | int | tuple[int, ...],
        about("The window, in words; 16,32,48,64 sweeps several.", "N[,N...]"),
    ] = DEFAULT_BUDGET
    gate: Annotated[bool, about("Exit with 1 on a missed target or a bad record.")] = False
    format: Annotated[
        Format | None, about("The report's form; term, unless --out ends in .md, .json or .html.")
    ] = None
    out: Annotated[str | None, about("Write the report here, not to stdout.", "FILE")] = None
    stats_out: Annotated[
        str | None,
        about(f"Save mergeable statistics as FILE{STATS_SUFFIX}, which is an INPUT too.", "FILE"),
    ] = None
    match: Annotated[bool, about("Flag captions that fit another image better than their own.")] = (
        False
    )
    no_color: Annotated[bool, about("No colours; NO_COLOR does the same.")] = False


@dataclass(frozen=True, kw_only=True)
class AuditSettings(
    ClusterSettings,
    ClaimAuditSettings,
    LoraSettings,
    MeasureSettings,
    InputSettings,
    ScoreSettings,
    _OwnSettings,
):
    @property
    def budgets(self) -> list[int]:
        """The main budget (64 if it is among them, else the largest), then the others."""
        given = self.budget if isinstance(self.budget, tuple) else str(self.budget).split(",")
        try:
            budgets = sorted({int(budget) for budget in given}, reverse=True)
        except ValueError:
            budgets = []
        if not budgets or budgets[-1] < 1 or budgets[0] > _LARGEST_BUDGET:
            raise UsageError(
                f"--budget cannot be {self.budget!r}: give whole numbers from 1 to "
                f"{_LARGEST_BUDGET:,}, such as 64 or 16,32,64."
            )
        if len(budgets) > _MOST_BUDGETS:
            raise UsageError(f"--budget takes at most {_MOST_BUDGETS} numbers.")
        return sorted(budgets, key=lambda budget: budget != DEFAULT_BUDGET)

    @property
    def lead_words(self) -> tuple[str, ...]:
        return tuple(word for word in (*self.trigger, *self.class_word) if word.strip())

    @property
    def report_format(self) -> Format:
        return self.format or _FORMAT_OF.get(Path(self.out or "").suffix.lower(), "term")
