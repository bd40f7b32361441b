"""Why a term is in most captions: is the thing in every image, or do the captions overuse it?"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Literal

import msgspec
import numpy as np

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import WORDS, look_up
from recap.audit.claims.parser import parse_claims
from recap.audit.judges.joint import joint_evidence, joint_verdict
from recap.audit.judges.judge import Judge
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.verdict import Verdict
from recap.progress import Progress

Cause = Literal["everywhere", "varies", "unknown", "unsure"]
Sightings = dict[str, dict[JudgeSpec, Verdict]]  # of one term, by image

# The share of images that lack the term, under each cause.
_LACKING_IF_EVERYWHERE = (0.02,)
_LACKING_IF_IT_VARIES = (0.2, 0.35, 0.5, 0.65)
_DECISIVE_ODDS = 1.5
_FEWEST_IMAGES = 3
# Of the images whose captions name the term: with this many rejected, the judge may not know it,
# and with this few accepted, that is the likeliest cause.
_MANY_REJECTED, _FEW_ACCEPTED = 1 / 3, 1 / 5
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
    shown_in: list[str]
    unsure_of: list[str]
    verdicts: dict[str, Verdict] = {}  # joint ones
    may_not_know: bool = False  # many images whose captions name it were rejected

    def brief(self) -> "TermDiagnosis":
        """Make it small enough for a report on any number of images."""
        return msgspec.structs.replace(
            self,
            lacking=self.lacking[:_KEYS_IN_A_REPORT],
            wrongly_named=self.wrongly_named[:_KEYS_IN_A_REPORT],
            shown_in=self.shown_in[:_KEYS_IN_A_REPORT],
            unsure_of=self.unsure_of[:_KEYS_IN_A_REPORT],
            verdicts={},
        )


def term_claim(term: str) -> Claim | None:
    """The claim that a term makes, or None for one that cannot be seen, like "masterpiece"."""
    claims = parse_claims(term, None)
    if claims:
        return max(claims, key=lambda claim: (claim.type != "object", len(claim.phrase)))
    is_pose = term.endswith("ing") and look_up(term).stem in WORDS["whole_verbs"]
    if is_pose:  # "sitting", of whatever the subject is
        return Claim("attribute", term, "subject", (0, len(term)), f"someone or something {term}")
    return None


async def diagnose_terms(
    judges: Sequence[Judge],
    terms: Mapping[str, Collection[str]],
    images: Mapping[str, Callable[[], bytes]],
    progress: Progress | None = None,
) -> list[TermDiagnosis]:
    """Look for each term in every image. `terms` gives the keys of the captions that name it."""
    claims = {term: claim for term in terms if (claim := term_claim(term))}
    seen: dict[str, Sightings] = {term: {key: {} for key in sorted(images)} for term in terms}

    async def look(judge: Judge, key: str) -> None:
        verdicts = await judge.check_file(images[key], list(claims.values()))
        for term, verdict in zip(claims, verdicts, strict=True):
            seen[term][key][judge.spec] = verdict

    for judge in judges:
        limiter = judge.limiter(progress or Progress())
        await limiter.each("Looking for fused terms", list(images), partial(look, judge))
    return [_diagnosis(term, claims.get(term), terms[term], seen[term]) for term in terms]


def _diagnosis(
    term: str, claim: Claim | None, naming: Collection[str], seen: Sightings
) -> TermDiagnosis:
    verdicts = {key: joint_verdict(claim, seen[key]) for key in seen if claim}
    answers = {key: verdict.answer for key, verdict in verdicts.items() if verdict.answered}
    lacking = [key for key, answer in answers.items() if answer == "no"]
    named = answers.keys() & naming
    wrongly_named = [key for key in lacking if key in named]
    cause = cause_of(sorted(joint_evidence(claim, seen[key]) for key in answers if claim))
    showing = sum(answer == "yes" for answer in answers.values())
    if not (lacking if cause == "varies" else showing):  # nothing to point at
        cause = "unsure"
    may_not_know = len(wrongly_named) >= max(_FEWEST_IMAGES, _MANY_REJECTED * len(named))
    if may_not_know and sum(answers[k] == "yes" for k in named) <= _FEW_ACCEPTED * len(named):
        cause = "unknown"
        verdicts = {k: msgspec.structs.replace(v, firm=False) for k, v in verdicts.items()}
    return TermDiagnosis(
        term,
        cause,
        _advice(cause, claim, len(answers), len(wrongly_named), may_not_know),
        claim.phrase if claim else None,
        len(answers),
        showing,
        lacking,
        wrongly_named,
        [key for key, verdict in verdicts.items() if verdict.answer == "yes"],
        [key for key, verdict in verdicts.items() if verdict.answer == "uncertain"],
        verdicts,
        may_not_know,
    )


def cause_of(evidence: Sequence[float]) -> Cause:
    """The cause that better explains each image's evidence (log-odds) for the term being there.

    A count of rejections would not do: a judge doubts small things, but denies absent ones.
    """
    if len(evidence) < _FEWEST_IMAGES:
        return "unsure"
    ratios = np.exp(evidence)

    def log_likelihood(shares: Sequence[float]) -> float:
        each = [np.log(share + (1 - share) * ratios).sum() for share in shares]
        return float(np.logaddexp.reduce(each)) - math.log(len(shares))

    lead = log_likelihood(_LACKING_IF_IT_VARIES) - log_likelihood(_LACKING_IF_EVERYWHERE)
    if abs(lead) < math.log(_DECISIVE_ODDS):
        return "unsure"
    return "varies" if lead > 0 else "everywhere"


def _advice(
    cause: Cause, claim: Claim | None, images: int, wrongly_named: int, may_not_know: bool
) -> str:
    if cause == "unknown":
        return (
            "The judge may not know this thing: it sees it in hardly any image whose caption names "
            "it. Look yourself. If it is there, keep it in the captions and add images without it."
        )
    if cause == "varies" and may_not_know:
        return (
            "Either captions name it where the image lacks it, or the judge may not know this "
            "thing: look at those images before you take it out of their captions."
        )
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
