"""Diversifies fused terms by their cause, which only a judge that sees the images can tell."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import msgspec

from recap.audit.claims.claim import Claim
from recap.audit.judges.fused import TermDiagnosis, diagnose_terms, term_claim
from recap.audit.judges.joint import joint_verdict
from recap.audit.judges.judge import Judge
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.audit.lora.aspects import aspects, option_shown
from recap.audit.lora.checks import LoraAudit
from recap.audit.lora.findings import RANK, Finding
from recap.audit.lora.terms import severity_of
from recap.audit.lora.words import segments
from recap.loop.edits.alternatives import Alternatives, alternatives_to, replace_term
from recap.loop.edits.claims import remove_claims
from recap.loop.edits.terms import find_mentions, remove_term
from recap.loop.edits.text import LONGEST_CAPTION
from recap.progress import Progress
from recap.sample import Read, Reason, Sample
from recap.settings.lora import LoraSettings

_MOST_TERMS, _FEWEST_CAPTIONS = 24, 3  # the gravest terms are looked for, where there is a set
_TELLS_APART = 0.25  # an option that fewer of the images lack is a mere synonym of the term


async def diversify(
    samples: Sequence[Sample], terms: Collection[str], judges: Sequence[Judge], progress: Progress
) -> dict[str, TermDiagnosis]:
    """Take a term out where two families firmly reject it. Suggest every other change.

    Each diagnosis that is returned keeps only those firm verdicts.
    """
    images = {sample.key: sample.image for sample in samples if sample.image}
    pictured = [s for s in samples if s.image and len(s.caption) <= LONGEST_CAPTION]
    holders = {
        term: held
        for term in islice(terms, _MOST_TERMS if len(pictured) >= _FEWEST_CAPTIONS else 0)
        if (held := [sample for sample in pictured if find_mentions(sample.caption, term)])
    }
    keys = {term: [sample.key for sample in held] for term, held in holders.items()}
    diagnoses = {}
    for found in await diagnose_terms(judges, keys, images, progress) if keys else ():
        term, options = found.term, alternatives_to(found.term)
        shown: dict[str, str] = {}
        if options and (options.vague or found.wrongly_named or options.aspect == "framing"):
            shown = await _what_each_shows(options, images, judges, progress)
        differs = options is not None and options.vague and len(set(shown.values())) > 1
        is_in_doubt = found.cause not in ("everywhere", "unknown")
        for sample in holders[term]:
            verdict, option = found.verdicts.get(sample.key, ABSTAINED), shown.get(sample.key)
            is_absent = is_in_doubt and verdict.answer == "no"
            if option and replace_term(sample.caption, term, option) == sample.caption:
                option = None
            if is_absent or (option and (differs or verdict.answer != "yes")):
                _correct(sample, term, option, is_absent, verdict.firm)
        firm = {key: verdict for key, verdict in found.verdicts.items() if verdict.firm}
        diagnoses[term] = msgspec.structs.replace(found.brief(), verdicts=firm)
        if differs:
            advice = "The images differ in it: the suggestions name what each one shows."
            diagnoses[term] = msgspec.structs.replace(found.brief(), cause="varies", advice=advice)
    return diagnoses


def hidden_terms(
    before: LoraAudit,
    after: LoraAudit,
    diagnoses: Mapping[str, TermDiagnosis],
    settings: LoraSettings,
) -> Iterator[Finding]:
    """Keep a fused term's finding where it has left the captions, and may not the images."""
    still = {term.thing: term.severity for term in reversed(after.terms) if term.needs_fixing}
    for term in before.terms:
        found, options = diagnoses.get(term.thing), alternatives_to(term.thing)
        if not (term.needs_fixing and found) or (options and options.vague):
            continue
        showing = [key for key in before.holders(term) if key not in found.verdicts]
        severity = severity_of(term.share * len(showing) / term.df, settings)
        if RANK[severity] < RANK[still.get(term.thing, "INFO")]:
            yield Finding(
                severity,
                "hidden_term",
                f"'{term.thing}' has left some captions, but may be in {len(showing):,} images",
                "What the images share is learnt with the trigger, whether or not it is named.",
                "If they show it, put it back with `recap undo`, and add images without it.",
                showing,
            )


def _correct(sample: Sample, term: str, option: str | None, is_absent: bool, firm: bool) -> None:
    text = f": this image shows {option}" if option else " is not in this image"
    reason = Reason("fused", term, text=f'fused "{term}"{text}')
    edit = partial(_without, term, option, sample.keep)
    if is_absent and firm:
        sample.change("claims", edit(sample.caption), reason)
    else:
        sample.suggest(reason, edit)


def _without(term: str, replacement: str | None, keep: Sequence[str], caption: str) -> str:
    """Give the caption with the term replaced, or with no replacement taken out."""
    if replacement:
        return replace_term(caption, term, replacement)
    claim = term_claim(term)
    if claim and term not in segments(caption):
        return remove_claims(caption, [claim], keep)  # only what the judge was asked
    return remove_term(caption, term, keep)


async def _what_each_shows(
    options: Alternatives, images: Mapping[str, Read], judges: Sequence[Judge], progress: Progress
) -> dict[str, str]:
    """Name each image's option. A small model cannot tell lights apart, but the embeddings can."""
    embedders = [judge for judge in judges if judge.scorer.surveys]
    has_large_model = len(judges) > 1 and not any(judge.spec.steers for judge in embedders)
    if embedders and aspects()[options.aspect].looks and not has_large_model:
        look = partial(option_shown, options.aspect)
        shown = {key: await asyncio.to_thread(look, read) for key, read in images.items()}
        return {key: option for key, option in shown.items() if option}
    return await _by_asking(options.claims, images, judges, progress)


async def _by_asking(
    options: Mapping[str, Claim],
    images: Mapping[str, Read],
    judges: Sequence[Judge],
    progress: Progress,
) -> dict[str, str]:
    """Give each image the likeliest of the accepted options that tell it from other images."""
    votes: dict[str, dict[JudgeSpec, list[Verdict]]] = {key: {} for key in images}

    async def look(judge: Judge, key: str) -> None:
        votes[key][judge.spec] = await judge.check_file(images[key], list(options.values()))

    for judge in judges:
        await judge.limiter(progress).each(
            "Telling images apart", list(images), partial(look, judge)
        )
    seen = {
        key: {
            option: joint_verdict(claim, {spec: given[spec][row] for spec in given})
            for row, (option, claim) in enumerate(options.items())
        }
        for key, given in votes.items()
    }
    least = max(1, _TELLS_APART * len(images))
    telling = [o for o in options if sum(each[o].answer == "no" for each in seen.values()) >= least]
    shown = {}
    for key, verdicts in seen.items():
        if accepted := {o: verdicts[o].p_yes or 0 for o in telling if verdicts[o].answer == "yes"}:
            shown[key] = max(accepted, key=accepted.__getitem__)
    return shown
