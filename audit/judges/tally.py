"""Counts of claims and verdicts that merge across shards and stay small at any size."""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from recap.audit.claims.claim import CLAIM_TYPES, Claim, ClaimType, window
from recap.audit.judges.bootstrap import Histogram, absorb, record, total
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.verdict import ANSWERS, Answer, Verdict
from recap.errors import UsageError
from recap.text.units import units

RISKIEST_KEPT = 10

Verdicts = Mapping[JudgeSpec, Sequence[Verdict]]


class Rejection(msgspec.Struct):
    type: ClaimType
    claim: str
    judges: list[str]
    firm: bool


class RiskyCaption(msgspec.Struct):
    key: str
    caption: str  # the part that was read
    claims: int
    rejected: list[Rejection]

    @property
    def rank(self) -> tuple[int, int, int, str, str]:
        votes = sum(len(one.judges) + one.firm for one in self.rejected)
        return -votes, -len(self.rejected), self.claims, self.key, self.caption


class JudgeTally(msgspec.Struct):
    """A row holds one caption's count of each of ANSWERS."""

    spec: JudgeSpec
    answers: Histogram = {}
    by_type: dict[ClaimType, Histogram] = {}
    unreadable: int = 0  # of the failed questions, those on an image that cannot be read
    decoys: int = 0  # that it answered
    decoys_caught: int = 0
    steered: bool = False

    def add(self, claims: Sequence[Claim], verdicts: Sequence[Verdict]) -> None:
        record(self.answers, _counts(verdicts))
        self.unreadable += sum(verdict.unreadable for verdict in verdicts)
        for kind in dict.fromkeys(claim.type for claim in claims):
            typed = [v for claim, v in zip(claims, verdicts, strict=True) if claim.type == kind]
            record(self.by_type.setdefault(kind, {}), _counts(typed))

    def add_decoys(self, verdicts: Sequence[Verdict]) -> None:
        self.decoys += sum(verdict.answered for verdict in verdicts)
        self.decoys_caught += sum(verdict.answer == "no" for verdict in verdicts)

    def merge(self, other: "JudgeTally") -> None:
        absorb(self.answers, other.answers)
        _absorb_types(self.by_type, other.by_type)
        self.unreadable += other.unreadable
        self.decoys += other.decoys
        self.decoys_caught += other.decoys_caught
        self.steered |= other.steered

    def count(self, *answers: Answer) -> int:
        return sum(total(self.answers, ANSWERS.index(answer)) for answer in answers)


class ClaimTally(msgspec.Struct):
    extractor: str
    budget: int
    version: int = 1
    unsampled: int = 0
    failed_extractions: int = 0
    discarded: int = 0
    density: Histogram = {}  # claims, units
    by_type: dict[ClaimType, Histogram] = {}  # claims
    judges: dict[str, JudgeTally] = {}
    families: Histogram = {}  # claims that two families answered; both no; either no; agreed
    riskiest: list[RiskyCaption] = []
    without_image: int = 0  # captions that were counted, and could not be judged
    matches: Histogram = {}  # the cosine of caption and image, in thousandths
    named: Histogram = {}  # prominent things that the caption names, and all of them
    left_out: dict[str, int] = {}  # by thing; the vocabulary bounds its size

    @property
    def captions(self) -> int:
        return sum(self.density.values())

    @property
    def failed_questions(self) -> int:
        """Those that are worth asking again: the judge failed, and not the image."""
        return sum(judge.count("failed") - judge.unreadable for judge in self.judges.values())

    def add(
        self,
        key: str,
        caption: str,
        claims: Sequence[Claim],
        verdicts: Verdicts | None = None,
        discarded: int = 0,
    ) -> None:
        """Count one caption: the claims in its window, and each judge's verdicts on them."""
        caption = window(caption, self.budget)
        self.discarded += discarded
        record(self.density, (len(claims), min(len(units(caption)), self.budget)))
        types = Counter(claim.type for claim in claims)
        for kind in CLAIM_TYPES:
            record(self.by_type.setdefault(kind, {}), (types[kind],))
        if not verdicts:
            return
        for spec, given in verdicts.items():
            self.judge(spec).add(claims, given)
        record(self.families, _across_families(len(claims), verdicts))
        if rejected := _rejections(claims, verdicts):
            self._keep_riskiest([RiskyCaption(key, caption, len(claims), rejected)])

    def add_survey(self, match: float | None, prominent: int, left_out: Sequence[str]) -> None:
        """Count how well one caption fits its image, and what it leaves out."""
        if match is not None:
            record(self.matches, (round(1000 * match),))
        if prominent:
            record(self.named, (prominent - len(left_out), prominent))
        absorb(self.left_out, Counter(left_out))

    def merge(self, other: "ClaimTally") -> None:
        mine, theirs = ((one.extractor, one.budget, one.version) for one in (self, other))
        if mine != theirs:
            raise UsageError(
                "Claims counted with different extractors, budgets or versions cannot be merged: "
                f"{mine} and {theirs}."
            )
        self.unsampled += other.unsampled
        self.failed_extractions += other.failed_extractions
        self.discarded += other.discarded
        self.without_image += other.without_image
        absorb(self.matches, other.matches)
        absorb(self.named, other.named)
        absorb(self.left_out, other.left_out)
        absorb(self.density, other.density)
        absorb(self.families, other.families)
        _absorb_types(self.by_type, other.by_type)
        for judge in other.judges.values():
            self.judge(judge.spec).merge(judge)
        self._keep_riskiest(other.riskiest)

    def judge(self, spec: JudgeSpec) -> JudgeTally:
        if spec.name not in self.judges:
            kept = msgspec.structs.replace(spec, url=spec.public_url)
            self.judges[spec.name] = JudgeTally(kept)
        return self.judges[spec.name]

    def _keep_riskiest(self, more: list[RiskyCaption]) -> None:
        self.riskiest = sorted(self.riskiest + more, key=lambda one: one.rank)[:RISKIEST_KEPT]


def _absorb_types(mine: dict[ClaimType, Histogram], theirs: dict[ClaimType, Histogram]) -> None:
    for kind, histogram in theirs.items():
        absorb(mine.setdefault(kind, {}), histogram)


def _counts(verdicts: Sequence[Verdict]) -> list[int]:
    answers = [verdict.answer for verdict in verdicts]
    return [answers.count(answer) for answer in ANSWERS]


def _across_families(claims: int, verdicts: Verdicts) -> tuple[int, int, int, int]:
    shared = both = either = agreed = 0
    for index in range(claims):
        votes: dict[str, list[Answer]] = {}
        for spec, given in verdicts.items():
            if given[index].answered:
                votes.setdefault(spec.family, []).append(given[index].answer)
        if len(votes) > 1:
            answers = [_majority(family) for family in votes.values()]
            shared += 1
            both += answers.count("no") > 1
            either += "no" in answers
            agreed += len(set(answers)) == 1
    return shared, both, either, agreed


def _majority(answers: list[Answer]) -> Answer:
    lead = answers.count("yes") - answers.count("no")
    return "uncertain" if lead == 0 else "yes" if lead > 0 else "no"


def _rejections(claims: Sequence[Claim], verdicts: Verdicts) -> list[Rejection]:
    rejections = []
    for index, claim in enumerate(claims):
        against = {s.name: v[index] for s, v in verdicts.items() if v[index].answer == "no"}
        if against:
            firm = any(verdict.firm for verdict in against.values())
            rejections.append(Rejection(claim.type, claim.phrase, list(against), firm))
    return rejections
