"""A caption in the loop's care, with the record of what was done to it."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from recap.audit.claims.claim import Claim, window
from recap.audit.judges.verdict import Verdict
from recap.captioning.fitting import Fitter
from recap.data.samples import Read

Repair = Literal["text", "claims", "additions", "recaption"]


class Change(msgspec.Struct, frozen=True):
    round: int
    kind: Repair
    reasons: tuple[str, ...]
    before: str


class Suggestion(msgspec.Struct, frozen=True):
    """A change that the loop was not sure enough of to make in the user's own words."""

    caption: str
    reasons: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class JudgedText:
    """A text with its claims, and the steering judge's verdicts on them if it was judged."""

    text: str
    claims: list[Claim]
    verdicts: list[Verdict] | None = None
    wrong_guesses: tuple[Claim, ...] = ()  # things named under a hedge, which the judge rejects

    @property
    def supported(self) -> int:
        """Claims that the judge accepts; all of them without a judge."""
        if self.verdicts is None:
            return len(self.claims)
        return sum(verdict.answer == "yes" for verdict in self.verdicts)

    def within(self, budget: int) -> "JudgedText":
        """Only the claims that the first `budget` words make."""
        end = len(window(self.text, budget))
        inside = [row for row, claim in enumerate(self.claims) if claim.span[1] <= end]
        verdicts = self.verdicts and [self.verdicts[row] for row in inside]
        return JudgedText(self.text, [self.claims[row] for row in inside], verdicts)

    def rejected(self, only_firmly: bool = False) -> list[Claim]:
        stated = [
            claim
            for claim, verdict in zip(self.claims, self.verdicts or (), strict=False)
            if verdict.answer == "no" and (verdict.firm or not only_firmly)
        ]
        return stated if only_firmly else [*stated, *self.wrong_guesses]

    def doubted_things(self) -> list[Claim]:
        judged = zip(self.claims, self.verdicts or (), strict=False)
        return [c for c, verdict in judged if c.type == "object" and verdict.answer == "uncertain"]


@dataclass(slots=True, eq=False)
class Item:
    key: str
    caption: str = ""  # without the lead that `fitter` adds; empty until it is written
    image: Read | None = None
    users: bool = False  # the user brought it, so it is changed only with care
    keep: tuple[str, ...] = ()  # terms that survive every repair and claim nothing
    hint: str | None = None
    retry: int = 0  # of --retry-failed, which needs other seeds than those that failed
    fitter: Fitter = field(default_factory=Fitter)
    error: str | None = None  # why it has no caption
    notes: tuple[str, ...] = ()  # what had to be done to the model's reply
    changes: list[Change] = field(default_factory=list)
    suggestion: Suggestion | None = None

    @property
    def first_caption(self) -> str:
        return self.changes[0].before if self.changes else self.caption
