"""The settings of `recap repair`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from recap.errors import UsageError
from recap.settings.base import about
from recap.settings.caption import CaptionSettings
from recap.settings.engine import Positive
from recap.settings.judge import JudgeSettings
from recap.settings.lora import LoraSettings
from recap.settings.shared import InputSettings, MeasureSettings, RankSettings, ScoreSettings


@dataclass(frozen=True, kw_only=True)
class _Choices:
    out: Annotated[
        str | None, about("Write a repaired copy here, and leave the input as it is.", "PATH")
    ] = None
    dry_run: Annotated[bool, about("Show each change with its reason, and write nothing.")] = False
    plan: Annotated[
        str | None, about("A dry run that saves its changes and suggestions for editing.", "FILE")
    ] = None
    apply: Annotated[str | None, about("Carry out what is left in a plan.", "FILE")] = None
    text_only: Annotated[bool, about("Only the repairs that need no model.")] = False
    drop: Annotated[tuple[str, ...], about("A term to take out of every caption.", "TERM")] = ()
    replace: Annotated[
        tuple[str, ...], about("Whole words to replace in every caption, in any case.", "OLD=NEW")
    ] = ()
    accept: Annotated[bool, about("Make the suggested changes too.")] = False
    recaption: Annotated[bool, about("Let the model replace a caption that edits cannot mend.")] = (
        False
    )
    redo: Annotated[bool, about("Also make changes that you took back before.")] = False
    recursive: Annotated[bool, about("Read every subfolder.")] = False
    budget: Annotated[Positive, about("The audit's window, in words.")] = 64
    format: Annotated[Literal["term", "md", "json"], about("How the result is printed.")] = "term"


@dataclass(frozen=True, kw_only=True)
class RepairSettings(  # options are listed from the last base to the first
    RankSettings,
    ScoreSettings,
    JudgeSettings,
    InputSettings,
    MeasureSettings,
    CaptionSettings,
    LoraSettings,
    _Choices,
):
    @property
    def writes(self) -> bool:
        return not (self.dry_run or self.plan)

    @property
    def uses_models(self) -> bool:
        return not (self.text_only or self.apply)

    @property
    def replacements(self) -> list[tuple[str, str]]:
        pairs = (pair.partition("=") for pair in self.replace)
        return [(old.strip(), new.strip()) for old, _, new in pairs]

    def check(self) -> None:
        self.check_thresholds()
        self.check_cluster()
        if self.apply and (self.plan or self.drop or self.replace or self.recaption):
            raise UsageError(
                "--apply carries out a plan as it is: no --plan, --drop, --replace or --recaption."
            )
        if self.text_only and self.recaption:
            raise UsageError("--recaption needs a model, and --text-only uses none.")
        if self.world_size and not (self.out and self.writes):
            raise UsageError("--world-size needs --out, and does no dry run.")
        if not all(old and new for old, new in self.replacements):
            raise UsageError("--replace takes OLD=NEW. To take a term out, use --drop.")
        kept = {_folded(term) for term in (*self.trigger, *self.class_word, *self.fuse)}
        for term in self.drop:
            if not term.strip(" ,"):
                raise UsageError("--drop needs a term.")
            if _folded(term) in kept:
                raise UsageError(f"{term!r} cannot be both dropped and kept: choose one.")


def _folded(term: str) -> str:
    return " ".join(term.lower().replace("_", " ").split())
