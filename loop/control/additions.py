"""Fills the room in a caption's window with things that the model lists and the judge confirms."""

from collections.abc import Sequence

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import look_up
from recap.audit.claims.parser import parse_claims
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.runner import JudgeRunner
from recap.captioning.fitting import Fitter
from recap.loop.control.polishing import Polished
from recap.loop.state.journal import Journal
from recap.sample import Change, Reason, Sample
from recap.text.words import word_set

LEAST_ROOM = 4  # words
MOST_THINGS = 6
# What is everywhere, and categories of what the caption has most likely named.
_NO_NEWS = word_set(
    "sky ground floor wall room ceiling object item food vegetable fruit vehicle animal furniture "
    "appliance machine icon circle"
)


def has_room(sample: Sample, reading: JudgedText, budget: int) -> bool:
    """Only in what recap wrote, and a judge has read."""
    is_short = len(reading.text.split()) <= budget - LEAST_ROOM
    return is_short and sample.generated and reading.verdicts is not None


async def add_things(
    sample: Sample,
    result: Polished,
    listed: str,
    round: int,
    runner: JudgeRunner,
    journal: Journal,
    fitter: Fitter,
) -> None:
    """Nothing is added that the judge is less than sure of."""
    before = result.last
    if not (things := _new_things(listed, before)):
        return
    [offer] = await runner.read(sample, [_sentence(things)], journal)
    judged = zip(offer.claims, offer.verdicts or (), strict=True)
    seen = {claim.phrase for claim, verdict in judged if verdict.answer == "yes"}
    things = [thing for thing in things if thing.phrase in seen][:MOST_THINGS]
    while things and not fitter.fits(longer := f"{before.text} {_sentence(things)}"):
        things.pop()
    if things and before.text.endswith((".", '."')):
        [after] = await runner.read(sample, [longer], journal)
        if len(after.rejected()) <= len(before.rejected()):
            reasons = tuple(
                Reason("seen", t.phrase, text=f"the judge also sees {t.phrase}") for t in things
            )
            result.last = after
            result.changes.append(Change("additions", before.text, after.text, reasons, round))


def _new_things(listed: str, caption: JudgedText) -> list[Claim]:
    """A caption that names a person has no news in "a man", which may be the same one."""
    named = {look_up(word.strip('.,;:"')).singular for word in caption.text.lower().split()}
    named |= {c.noun[at:] for c in caption.claims for at in range(3, len(c.noun) - 3)}  # air-plane
    old_kinds = {"body", *{"person"} & {look_up(claim.noun).kind for claim in caption.claims}}
    objects = (claim for claim in parse_claims(listed, None) if claim.type == "object")
    by_noun = {claim.noun: claim for claim in objects if look_up(claim.noun).kind not in old_kinds}
    return [claim for noun, claim in by_noun.items() if noun not in named | _NO_NEWS]


def _sentence(things: Sequence[Claim]) -> str:
    *first, last = (thing.phrase for thing in things)
    return f"Also {', '.join(first)} and {last}." if first else f"Also {last}."
