"""Finds the places where a generated caption says what it must not assert."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from recap.audit.claims.claim import Claim
from recap.audit.claims.parser import statements
from recap.audit.claims.syntax import parse
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.loop.edits.terms import find_mentions
from recap.sample import Reason

Trust = Callable[[Claim, Verdict], bool]

_SIDE = (
    r"\b(?:(?:the|its|his|her|their|far|upper|lower|top|bottom)[ -](?:left|right)\b(?! angle)"
    r"|(?:facing|faces|from|turn\w*|point\w*) (?:left|right)\b)"
)
_SIDES = re.compile(r"\b(?:left|right)\b")
_GAZE = (
    r"\b(?:(?:look|gaz|star|glanc|peer)(?:e|s|es|ing)? (?:\w+ly |straight |up |down |back )?"
    r"(?:at|towards?|into|away|off|out|ahead|to)\b|gaze\b|eye contact"
    r"|fac(?:es|ing) (?:\w+ )?(?:the (?:camera|viewer)|away|each other|forwards?))"
)
_WRITING = r"[\"“][^\"“”]{1,300}[\"”]|\b(?:that|which) (?:reads|says)\b"
# Models often get these wrong, so they stand only where a judge has confirmed them.
_NEEDS_PROOF = re.compile(f"(?P<side>{_SIDE})|{_GAZE}|(?P<writing>{_WRITING})", re.IGNORECASE)


class Doubt(NamedTuple):
    reason: Reason
    start: int  # in the caption


def unseen(claim: Claim) -> Reason:
    return Reason("unseen", claim.phrase, text=f"the judge does not see {claim.phrase}")


def unmended(reason: Reason) -> Reason:
    return Reason("unmended", reason.subject, text=f"{reason}, and no clean edit takes it out")


def judge_allows(claim: Claim, verdict: Verdict) -> bool:
    """Trust a claim unless the judge rejects it, or is unsure that a thing is there."""
    return verdict.answer != "no" and (verdict.answer, claim.type) != ("uncertain", "object")


def verdicts_of(reading: JudgedText) -> list[tuple[Claim, Verdict]]:
    verdicts = reading.verdicts or [ABSTAINED] * len(reading.claims)
    return list(zip(reading.claims, verdicts, strict=True))


def doubted_claims(reading: JudgedText, keep: Sequence[str], trusts: Trust) -> Iterator[Doubt]:
    """Yield every mention of a claim that is not trusted."""
    reasons = {
        claim.key: _reason(claim, verdict)
        for claim, verdict in verdicts_of(reading)
        if not trusts(claim, verdict)
    }
    for found in statements(parse(reading.text, keep)) if reasons else ():
        if found.claim.key in reasons:
            yield Doubt(reasons[found.claim.key], _last_word(found.claim))
    for guess in reading.wrong_guesses:
        yield Doubt(unseen(guess), guess.span[0])


def unproven(reading: JudgedText, keep: Sequence[str]) -> Iterator[Doubt]:
    """Yield each left or right, gaze and quotation that no confirmed claim covers."""
    passed = [c for c, verdict in verdicts_of(reading) if verdict.answer in ("yes", "failed")]
    kept = [place for term in keep for place in find_mentions(reading.text, term)]
    for found in _NEEDS_PROOF.finditer(reading.text):
        reach = found.end() + 3  # to the quotation after "that reads"
        proofs = [claim.span for claim in passed if _speaks_of(claim, found)] + kept
        if not any(start < reach and found.start() < end for start, end in proofs):
            yield Doubt(_unchecked(_in_context(reading.text, found)), found.start())


def omitted(text: str, terms: Sequence[str]) -> Iterator[Doubt]:
    """Yield every mention of a term that the user wants left out."""
    for term in terms:
        for start, _ in find_mentions(text, term):
            yield Doubt(omission(term), start)


def omission(term: str) -> Reason:
    return Reason("omit", term, text=f"--omit {term}")


def _speaks_of(claim: Claim, found: re.Match[str]) -> bool:
    """Tell whether the question that a judge was asked holds the doubtful words."""
    if found["writing"]:
        return claim.type == "text"
    if found["side"]:  # "a left hand" says nothing of what that hand does
        return claim.type in ("relation", "lighting") and bool(_SIDES.search(claim.text))
    return found[0][:3].lower() in claim.text


def _reason(claim: Claim, verdict: Verdict) -> Reason:
    if verdict.answer == "no":
        return unseen(claim)
    if verdict.answered:
        return Reason("unsure", claim.phrase, text=f"the judge is unsure of {claim.phrase}")
    return _unchecked(claim.phrase)


def _unchecked(words: str) -> Reason:
    return Reason("unchecked", words, text=f"no judge confirms {words}")


def _last_word(claim: Claim) -> int:
    """Give a place that a sentence must reach to state the claim."""
    return claim.span[1] - 1


def _in_context(text: str, found: re.Match[str]) -> str:
    """Add the next two words, so that a model can tell which place is meant."""
    following = re.match(r"(?: [\w'’-]+){0,2}", text[found.end() : found.end() + 60])
    return found[0] + (following[0] if following else "")
