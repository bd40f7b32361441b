"""Who extracts claims, who judges them, and on how much of a set."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from recap.settings.base import about
from recap.settings.engine import EngineSettings


@dataclass(frozen=True, kw_only=True)
class JudgeSettings(EngineSettings):
    judge: Annotated[
        tuple[str, ...],
        about("A judge: auto, a model, siglip, detector, ocr or specialists.", "ID[@URL]"),
    ] = ()
    no_judge: Annotated[bool, about("Text measures and text repairs only.")] = False
    protocol: Annotated[
        Literal["logits", "paper"],
        about("How a model is asked: P(yes) for each claim, or the paper's one JSON reply."),
    ] = "logits"
    extractor: Annotated[
        str, about("What finds the claims: parser, or a language model.", "ID[@URL]")
    ] = "parser"
    judge_fraction: Annotated[
        Annotated[float, Meta(gt=0, le=1)], about("The share of the captions that is judged.")
    ] = 1.0
    no_cache: Annotated[bool, about("Neither read nor keep cached verdicts.")] = False


@dataclass(frozen=True, kw_only=True)
class ClaimAuditSettings(JudgeSettings):
    claims: Annotated[bool, about("Count claims without judging them.")] = False
    claims_out: Annotated[
        str | None,
        about("Write every claim and verdict to a .parquet, .jsonl, .csv or .tsv table.", "FILE"),
    ] = None
    captioner: Annotated[
        str | None,
        about("The model that wrote the captions, to mark judges of its family.", "ID"),
    ] = None

    @property
    def judges_claims(self) -> bool:
        return bool(self.judge) and not self.no_judge

    @property
    def counts_claims(self) -> bool:
        return self.claims or self.judges_claims or self.claims_out is not None
