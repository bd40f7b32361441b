"""A text with its claims, and what the steering judges say of them."""

from dataclasses import dataclass

from recap.audit.claims.claim import Claim, window
from recap.audit.judges.verdict import Verdict


@dataclass(frozen=True, slots=True)
class JudgedText:
    """A text with its claims, and the judges' joint verdicts on them if it was judged."""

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
