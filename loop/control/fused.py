"""Diversifies fused terms by their cause, which only a judge that sees the images can tell."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from recap.audit.claims.claim import Claim
from recap.audit.judges.fused import TermDiagnosis, diagnose_terms, term_claim
from recap.audit.judges.judge import Judge
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.audit.lora.vocabulary import names_nothing
from recap.audit.lora.words import find_term, segments
from recap.data.samples import Read
from recap.limiter import Limiter
from recap.loop.edits.alternatives import alternatives_to, replace_term
from recap.loop.edits.claims import remove_claims, remove_term
from recap.loop.repairing.changes import Draft
from recap.progress import Progress

_TELLS_APART = 0.25  # an option that fewer of the images lack is a mere synonym of the term


@dataclass(frozen=True)
class Doubt:
    """A change to one term of one caption that is left to the user."""

    key: str
    term: str
    replacement: str | None

    def applied_to(self, caption: str, keep: Sequence[str]) -> tuple[str, list[str]]:
        """The changed caption, and the reason."""
        if not find_term(caption, self.term):
            return caption, []
        if self.replacement:
            replaced = replace_term(caption, self.term, self.replacement)
            if replaced != caption:
                return replaced, [f'fused "{self.term}": this image shows {self.replacement}']
        reasons = [f'fused "{self.term}" is not in this image']
        claim = term_claim(self.term)
        if claim and self.term not in map(core_of, segments(caption)):
            return remove_claims(caption, [claim], keep), reasons  # only what the judge was asked
        return remove_term(caption, self.term, keep), reasons


def core_of(term: str) -> str:
    """What a flagged run of words is about: "soft lighting" for "in soft lighting"."""
    words = term.split()
    named = [place for place, word in enumerate(words) if not names_nothing(word)]
    return " ".join(words[named[0] : named[-1] + 1]) if named else term


async def diversify(
    draft: Draft,
    terms: Collection[str],
    images: Mapping[str, Read],
    keep: Sequence[str],
    judge: Judge,
    progress: Progress,
) -> tuple[dict[str, TermDiagnosis], list[Doubt]]:
    """Change what the judge is firm about. The rest of what it doubts comes back as doubts."""
    findings: dict[str, TermDiagnosis] = {}
    doubts: list[Doubt] = []
    holders = {
        core: keys
        for core in map(core_of, terms)
        if (keys := [key for key in images if find_term(draft.captions[key], core)])
    }
    for found in (
        await diagnose_terms([judge], holders, images, progress=progress) if holders else ()
    ):
        options = alternatives_to(found.term)
        vague = options is not None and options.vague
        shown: dict[str, tuple[str, bool]] = {}
        if options and (vague or found.wrongly_named):
            shown = await _what_each_shows(options.claims, images, judge, judge.limiter(progress))
        differs = vague and len({option for option, _ in shown.values()}) > 1
        cause = "varies" if differs else found.cause
        findings[found.term] = msgspec.structs.replace(found.brief(), cause=cause)
        if cause == "everywhere":
            continue
        for key in holders[found.term]:
            verdict = found.verdicts.get(key, ABSTAINED)
            option, firm = shown.get(key, (None, False))
            if verdict.answer == "no" or _is_an_outlier(verdict, found):
                doubt, firm = Doubt(key, found.term, option), verdict.firm
            elif differs and option and _fits(draft.captions[key], found.term, option):
                doubt = Doubt(key, found.term, option)
            else:
                continue
            if firm:
                caption, reasons = doubt.applied_to(draft.captions[key], keep)
                draft.change(key, caption, *reasons)
            else:
                doubts.append(doubt)
    return {t: findings[core_of(t)] for t in terms if core_of(t) in findings}, doubts


def _is_an_outlier(verdict: Verdict, found: TermDiagnosis) -> bool:
    return found.cause == "varies" and verdict.answer == "uncertain"


def _fits(caption: str, term: str, option: str) -> bool:
    return replace_term(caption, term, option) != caption


async def _what_each_shows(
    options: Mapping[str, Claim], images: Mapping[str, Read], judge: Judge, limiter: Limiter
) -> dict[str, tuple[str, bool]]:
    """For each image, the likeliest option that tells it from others, and whether firmly so."""
    seen: dict[str, dict[str, Verdict]] = {}

    async def look(key: str) -> None:
        verdicts = await judge.check_file(images[key], list(options.values()))
        seen[key] = dict(zip(options, verdicts, strict=True))

    await limiter.each("Telling the images apart", list(images), look)
    least = max(1, _TELLS_APART * len(images))
    telling = {
        option: sum(verdicts[option].firm for verdicts in seen.values()) >= least
        for option in options
        if sum(verdicts[option].answer == "no" for verdicts in seen.values()) >= least
    }
    shown = {}
    for key, verdicts in seen.items():
        accepted = {o: verdicts[o].p_yes or 0 for o in telling if verdicts[o].answer == "yes"}
        if accepted:
            best = max(accepted, key=accepted.__getitem__)
            shown[key] = best, telling[best]
    return shown
