"""Diversifies fused terms by their cause, which only a judge that sees the images can tell."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import msgspec

from recap.audit.claims.claim import Claim
from recap.audit.judges.fused import TermDiagnosis, diagnose_terms, term_claim
from recap.audit.judges.judge import Judge
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.audit.lora.vocabulary import names_nothing
from recap.audit.lora.words import find_term, segments
from recap.limiter import Limiter
from recap.loop.edits.alternatives import alternatives_to, replace_term
from recap.loop.edits.claims import remove_claims
from recap.loop.edits.terms import remove_term
from recap.progress import Progress
from recap.sample import Read, Reason, Sample

_TELLS_APART = 0.25  # an option that fewer of the images lack is a mere synonym of the term


def _without(term: str, replacement: str | None, keep: Sequence[str], caption: str) -> str:
    """Give the caption with the term replaced if that can be done, and else taken out."""
    if not find_term(caption, term):
        return caption
    if replacement and (replaced := replace_term(caption, term, replacement)) != caption:
        return replaced
    claim = term_claim(term)
    if claim and term not in map(core_of, segments(caption)):
        return remove_claims(caption, [claim], keep)  # only what the judge was asked
    return remove_term(caption, term, keep)


def core_of(term: str) -> str:
    """What a flagged run of words is about: "soft lighting" for "in soft lighting"."""
    words = term.split()
    named = [place for place, word in enumerate(words) if not names_nothing(word)]
    return " ".join(words[named[0] : named[-1] + 1]) if named else term


async def diversify(
    samples: Sequence[Sample], terms: Collection[str], judges: Sequence[Judge], progress: Progress
) -> dict[str, TermDiagnosis]:
    """Change what the judge is firm about, and suggest the rest of what it doubts."""
    findings: dict[str, TermDiagnosis] = {}
    by_key = {sample.key: sample for sample in samples}
    images = {sample.key: sample.image for sample in samples if sample.image}
    holders = {
        core: keys
        for core in map(core_of, terms)
        if (keys := [key for key in images if find_term(by_key[key].caption, core)])
    }
    for found in (
        await diagnose_terms(judges, holders, images, progress=progress) if holders else ()
    ):
        options = alternatives_to(found.term)
        vague = options is not None and options.vague
        shown: dict[str, tuple[str, bool]] = {}
        if options and (vague or found.wrongly_named):
            shown = await _what_each_shows(
                options.claims, images, judges[0], judges[0].limiter(progress)
            )
        differs = vague and len({option for option, _ in shown.values()}) > 1
        cause = "varies" if differs else found.cause
        findings[found.term] = msgspec.structs.replace(found.brief(), cause=cause)
        if cause == "everywhere":
            continue
        for key in holders[found.term]:
            verdict = found.verdicts.get(key, ABSTAINED)
            option, firm = shown.get(key, (None, False))
            sample, term = by_key[key], found.term
            fits = option and _fits(sample.caption, term, option)
            if verdict.answer == "no" or _is_an_outlier(verdict, found):
                firm = verdict.firm
            elif not (differs and fits):
                continue
            text = f": this image shows {option}" if fits else " is not in this image"
            reason = Reason("fused", term, text=f'fused "{term}"{text}')
            edit = partial(_without, term, option, sample.keep)
            if firm:
                sample.change("claims", edit(sample.caption), reason)
            else:
                sample.suggest(reason, edit)
    return {t: findings[core_of(t)] for t in terms if core_of(t) in findings}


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
