"""What a judge says of one claim, and the thresholds that turn P(yes) into it."""

from typing import Literal, get_args

import msgspec

Answer = Literal["yes", "no", "uncertain", "failed", "abstained"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    answer: Answer
    p_yes: float | None = None
    firm: bool = False  # a "no" so strong that 98% of true claims escape it

    @property
    def answered(self) -> bool:
        return self.answer not in ("failed", "abstained")


FAILED = Verdict("failed")
ABSTAINED = Verdict("abstained")


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Between `no_below` and `yes_from` the judge is uncertain."""

    firm_below: float
    no_below: float
    yes_from: float

    def verdict(self, p_yes: float | None) -> Verdict:
        if p_yes is None:
            return FAILED
        if p_yes < self.no_below:
            # Exactly 0 is a bare "no", from a server without logprobs: its strength is unknown.
            return Verdict("no", p_yes, firm=0 < p_yes < self.firm_below)
        return Verdict("yes" if p_yes >= self.yes_from else "uncertain", p_yes)
