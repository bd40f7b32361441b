"""The two cheap repairs of one caption: edit its text, then remove what the judge rejects."""

from dataclasses import dataclass, field
from functools import partial

from recap.audit.claims.claim import Claim
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.runner import JudgeRunner
from recap.captioning.fitting import Fitter
from recap.loop.edits.claims import remove_claims
from recap.loop.edits.text import edit_text
from recap.loop.state.journal import Journal
from recap.sample import Change, Reason, Sample

MOST_REMOVALS = 3  # a removal can leave a new claim behind, which is judged in its turn


@dataclass
class Polished:
    first: JudgedText
    last: JudgedText
    changes: list[Change] = field(default_factory=list)


async def polish(
    sample: Sample, text: str, round: int, runner: JudgeRunner, journal: Journal, fitter: Fitter
) -> Polished:
    """What `text` becomes as a caption for the sample, which itself stays as it is."""
    edited, reasons = edit_text(text, sample.keep, freely=sample.generated)
    edited = fitter.fit(edited) or text
    first, last = await runner.read(sample, [text, edited], journal)
    result = Polished(first, last)
    if edited != text:
        result.changes.append(Change("text", text, edited, reasons, round))
    for _ in range(MOST_REMOVALS):
        before = result.last
        rejected = before.rejected(only_firmly=not sample.generated)
        doubted = (
            [] if not sample.generated else before.doubted_things()
        )  # ours must earn their place
        shorter = _without(rejected + doubted, before.text, sample, fitter)
        if not shorter:
            break
        [after] = await runner.read(sample, [shorter], journal)
        if len(after.rejected(not sample.generated)) > len(rejected) or not after.claims:
            break
        result.last = after
        reasons = (*map(unseen, rejected), *map(_unsure, doubted))
        result.changes.append(Change("claims", before.text, after.text, reasons, round))
    return result


def suggest(sample: Sample, reading: JudgedText) -> None:
    """Offer to remove each claim that the judge rejects in the user's own caption."""
    for claim in reading.rejected():
        sample.suggest(unseen(claim), partial(_without_claim, claim, sample))


def _without_claim(claim: Claim, sample: Sample, text: str) -> str:
    return _without([claim], text, sample, Fitter()) or text


def _without(claims: list[Claim], text: str, sample: Sample, fitter: Fitter) -> str | None:
    shorter = remove_claims(text, claims, sample.keep) if claims else text
    if shorter in (text, ""):
        return None
    return fitter.fit(edit_text(shorter, sample.keep, freely=sample.generated)[0]) or None


def unseen(claim: Claim) -> Reason:
    return Reason("unseen", claim.phrase, text=f"the judge does not see {claim.phrase}")


def _unsure(claim: Claim) -> Reason:
    return Reason("unsure", claim.phrase, text=f"the judge is unsure of {claim.phrase}")
