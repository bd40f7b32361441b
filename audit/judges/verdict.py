"""What a judge says of one claim, and the thresholds that turn P(yes) into it."""

import math
from typing import Literal, get_args

import msgspec

Answer = Literal["yes", "no", "uncertain", "failed", "abstained"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)

_MOST_EVIDENCE = 4.0


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    answer: Answer
    p_yes: float | None = None
    firm: bool = False  # a strong "no"; in a joint verdict, strong enough to act on unasked
    unreadable: bool = False  # it failed because of the image, and not of the judge

    @property
    def answered(self) -> bool:
        return self.answer not in ("failed", "abstained")


FAILED = Verdict("failed")
UNREADABLE = Verdict("failed", unreadable=True)
ABSTAINED = Verdict("abstained")


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Between `no_below` and `yes_from` the judge is uncertain."""

    firm_below: float
    no_below: float
    yes_from: float
    even_at: float | None = None  # as likely for a thing that is there as not; else `no_below`
    slope: float = 1.0  # how fast the evidence grows away from there

    def verdict(self, p_yes: float | None) -> Verdict:
        if p_yes is None:
            return FAILED
        if p_yes < self.no_below:
            # Exactly 0 is a bare "no", from a server without logprobs: its strength is unknown.
            return Verdict("no", p_yes, firm=0 < p_yes < self.firm_below)
        return Verdict("yes" if p_yes >= self.yes_from else "uncertain", p_yes)

    def evidence(self, p_yes: float) -> float:
        """Give the log-likelihood ratio for the claim, capped so that no one answer is proof."""
        ratio = self.slope * (_log_odds(p_yes) - _log_odds(self.even_at or self.no_below))
        return max(-_MOST_EVIDENCE, min(ratio, _MOST_EVIDENCE))


def _log_odds(chance: float) -> float:
    return math.log(max(chance, 1e-12) / max(1 - chance, 1e-12))
