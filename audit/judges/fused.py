"""Why a term is in most captions: is the thing in every image, or do the captions overuse it?"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Literal

import msgspec

from recap.audit.claims.claim import Claim
from recap.audit.claims.parser import parse_claims
from recap.audit.judges.judge import Judge
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.progress import Progress

Cause = Literal["everywhere", "varies", "unsure"]

# A judge misses some things that are there, so a few rejections prove nothing.
_MISS_RATE = 0.15
_FIRM_MISS_RATE = 0.02
_SIGNIFICANCE = 0.05
_FEWEST_IMAGES = 3
_KEYS_IN_A_REPORT = 200


class TermDiagnosis(msgspec.Struct, frozen=True, omit_defaults=True):
    term: str
    cause: Cause
    advice: str
    asked: str | None  # what the judges looked for
    images: int  # that a judge answered on
    showing: int
    lacking: list[str]
    wrongly_named: list[str]  # lacking, although their captions name it
    verdicts: dict[str, Verdict] = {}

    def brief(self) -> "TermDiagnosis":
        """Small enough for a report on any number of images."""
        return msgspec.structs.replace(
            self,
            lacking=self.lacking[:_KEYS_IN_A_REPORT],
            wrongly_named=self.wrongly_named[:_KEYS_IN_A_REPORT],
            verdicts={},
        )


def term_claim(term: str) -> Claim | None:
    """The claim that a term makes, or None for one that cannot be seen, like "masterpiece"."""
    claims = parse_claims(term, None)
    if claims:
        return max(claims, key=lambda claim: (claim.type != "object", len(claim.phrase)))
    if term.endswith("ing") and term.isalpha():  # "sitting", of whatever the subject is
        return Claim("attribute", term, "subject", (0, len(term)), f"someone or something {term}")
    return None


class TermSightings:
    """Gathers what the judges say of each term in each image."""

    def __init__(self, terms: Mapping[str, Collection[str]]) -> None:
        self._terms = terms
        self._claims = {term: claim for term in terms if (claim := term_claim(term))}
        self._seen: dict[str, dict[str, list[Verdict]]] = {term: {} for term in terms}
        self.claims = list(self._claims.values())

    def add(self, key: str, verdicts: Sequence[Verdict]) -> None:
        """One judge's verdicts on `self.claims` for one image."""
        for term, verdict in zip(self._claims, verdicts, strict=True):
            self._seen[term].setdefault(key, []).append(verdict)

    def diagnoses(self) -> list[TermDiagnosis]:
        return [self._diagnosis(term) for term in self._terms]

    def _diagnosis(self, term: str) -> TermDiagnosis:
        verdicts = {key: _joint(given) for key, given in sorted(self._seen[term].items())}
        answers = [verdict for verdict in verdicts.values() if verdict.answered]
        lacking = [key for key, verdict in verdicts.items() if verdict.answer == "no"]
        named = set(self._terms[term])
        wrongly_named = [key for key in lacking if key in named]
        cause = cause_of(answers)
        claim = self._claims.get(term)
        return TermDiagnosis(
            term,
            cause,
            _advice(cause, claim, len(answers), len(wrongly_named)),
            claim.phrase if claim else None,
            len(answers),
            sum(verdict.answer == "yes" for verdict in answers),
            lacking,
            wrongly_named,
            verdicts,
        )


async def diagnose_terms(
    judges: Sequence[Judge],
    terms: Mapping[str, Collection[str]],
    images: Mapping[str, Callable[[], bytes]],
    progress: Progress | None = None,
) -> list[TermDiagnosis]:
    """Look for each term in every image. `terms` gives the keys of the captions that name it."""
    sightings = TermSightings(terms)

    async def look(judge: Judge, key: str) -> None:
        sightings.add(key, await judge.check_file(images[key], sightings.claims))

    for judge in judges:
        gate = judge.gate(progress or Progress())
        await gate.each("Looking for fused terms", list(images), partial(look, judge))
    return sightings.diagnoses()


def cause_of(verdicts: Sequence[Verdict]) -> Cause:
    """It varies if there are more rejections than the judge's own misses would explain."""
    images = len(verdicts)
    if images < _FEWEST_IMAGES:
        return "unsure"
    rejected = sum(verdict.answer == "no" for verdict in verdicts)
    firmly = sum(verdict.firm for verdict in verdicts)
    seen = sum(verdict.answer == "yes" for verdict in verdicts)
    chance = min(
        binomial_tail(rejected, images, _MISS_RATE), binomial_tail(firmly, images, _FIRM_MISS_RATE)
    )
    if chance < _SIGNIFICANCE:
        return "varies"
    return "everywhere" if rejected <= images / 4 and seen > images / 2 else "unsure"


def binomial_tail(least: int, trials: int, rate: float) -> float:
    """The binomial chance of `least` or more."""

    def chance(hits: int) -> float:
        ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
        return math.exp(ways + hits * math.log(rate) + (trials - hits) * math.log1p(-rate))

    return sum(map(chance, range(least, trials + 1)))


def _joint(verdicts: Sequence[Verdict]) -> Verdict:
    """Several judges' verdicts as one: uncertain where they contradict each other."""
    answered = [verdict for verdict in verdicts if verdict.answered]
    decided = [verdict for verdict in answered if verdict.answer != "uncertain"]
    if len({verdict.answer for verdict in decided}) > 1:
        return Verdict("uncertain")
    failed = [verdict for verdict in verdicts if verdict.answer == "failed"]
    return max(decided or answered or failed or [ABSTAINED], key=lambda verdict: verdict.firm)


def _advice(cause: Cause, claim: Claim | None, images: int, wrongly_named: int) -> str:
    if cause == "everywhere":
        return (
            "The images have it in common, so the captions are right. If it belongs to the "
            "subject, declare it with --fuse; if not, add images without it."
        )
    if cause == "varies" and wrongly_named:
        return "Captions name it where the image lacks it: take it out of those captions."
    if cause == "varies":
        return "Only images that show it have it in their captions: add more images without it."
    if claim is None:
        return "It names nothing that a judge can look for: look through the images yourself."
    if not images:
        return "No judge here could answer on it: look yourself, or use a larger judge."
    return "The answers fit either cause: look through the images, or use a larger judge."
