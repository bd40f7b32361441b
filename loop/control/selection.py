"""Builds a caption from the verified sentences of a small model's drafts.

The drafts are witnesses too: a claim that several of them make is more often true.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import look_up
from recap.audit.claims.syntax import Parse, parse
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.verdict import Verdict
from recap.captioning.captioner import FollowUp
from recap.loop.control.coherence import BACKGROUND, contradicts, echoes, is_same, reads_on
from recap.loop.control.doubts import Doubt, doubted_claims, unproven, verdicts_of
from recap.loop.control.follow_ups import follow_ups, is_evasive, place_for
from recap.loop.control.passages import (
    FEWEST_WORDS,
    Passage,
    is_scenery,
    passages,
    stems,
)
from recap.loop.control.wording import ASIDE, is_stub, plain_doubts
from recap.sample import Reason
from recap.text.units import units
from recap.text.words import word_set

# Chosen on labelled photos; docs/benchmarks/loop.md has the method.
LEAST_EVIDENCE = {"object": 2.5, "attribute": 1.2, "scenery": -0.5}  # in log-odds
WITNESS = 1.0  # what each further draft that agrees adds to them
LEAST_UNPROMPTED = 4.0  # for a thing that no draft names
LEAST_NEWS = 0.4  # the share of a sentence's words that the caption must not hold yet

_WORTH = {"object": 1.0, "attribute": 0.5}  # of a new claim; any other kind is worth 0.25
_LOOSE_LINKS = word_set("in on at with near by of along around against across among surrounded")
_VAGUE = word_set("object item thing element detail area surface background")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_WITNESSES_OF_A_NAME = 2
_WITNESSES_OF_A_COUNT = 2  # other drafts; a small model says "two" out of habit


@dataclass(frozen=True)
class Wanted:
    """What the caption has to be like."""

    words: int
    fits: Callable[[str], bool]
    keep: tuple[str, ...] = ()
    omit: tuple[str, ...] = ()
    openings: tuple[str, ...] = ()  # not to start with
    phrases: tuple[str, ...] = ()  # not to hold


def worth_judging(drafts: Sequence[str], wanted: Wanted) -> list[Claim]:
    """Give the claims that could reach the caption, so that no other is asked."""
    return [
        claim
        for parsed in (parse(draft, wanted.keep) for draft in drafts)
        for forms in passages(parsed, list(plain_doubts(parsed, wanted.omit)))
        for form in forms[:1]
        for claim in form.claims
    ]


class Drafts:
    """One image's drafts, cut into the passages that can be asserted."""

    def __init__(self, readings: Sequence[JudgedText], wanted: Wanted) -> None:
        self._wanted = wanted
        self._witnesses = [stems(reading.text) for reading in readings]
        self._counts = [c for r in readings for c in r.claims if c.type == "count"]
        parses = [parse(reading.text, wanted.keep) for reading in readings]
        self.doubts = [list(self._doubts(*pair)) for pair in zip(readings, parses, strict=True)]
        self._drafts = [passages(*pair) for pair in zip(parses, self.doubts, strict=True)]
        self._unchecked = [passages(parsed, ()) for parsed in parses]
        self._confirmed = [
            claim
            for reading in readings
            for claim, verdict in verdicts_of(reading)
            if claim.type == "object" and verdict.answer == "yes" and self._trusts(claim, verdict)
        ]
        self._built: dict[str, list[Passage]] = {}

    def captions(self) -> dict[str, float]:
        """Give a caption for each opening that is free of doubt, with its worth."""
        firsts = (draft[0] for draft in self._drafts if draft)
        usable = (next(filter(self._can_open, forms), None) for forms in firsts)
        captions = [self._carry_on(opening) for opening in usable if opening]
        self._built = {_joined(caption): caption for caption in captions}
        return {text: self._worth(caption) for text, caption in self._built.items()}

    def follow_ups(self, caption: str, surveyed: Mapping[Claim, Verdict]) -> list[FollowUp]:
        """Choose questions on the main things of one of `captions()`, and on things left out.

        `surveyed` holds things that a judge saw unprompted.
        """
        if len(caption.split()) + FEWEST_WORDS > self._wanted.words:
            return []
        unprompted = (
            thing
            for thing, verdict in surveyed.items()
            if verdict.answer == "yes" and _log_odds(verdict.p_yes or 0) >= LEAST_UNPROMPTED
        )
        chosen = self._built[caption]
        # A draft that shares no thing with it may only use other names: an apple for its pepper.
        things = {c.noun for p in chosen for c in p.claims if c.type == "object"} - _VAGUE
        beside = [words for words in self._witnesses if words & stems(" ".join(things))]
        named = (c for c in self._confirmed if any(stems(c.noun) <= words for words in beside))
        return follow_ups(chosen, [*sorted(named, key=self._votes, reverse=True), *unprompted])

    def extended(self, caption: str, answers: Sequence[JudgedText]) -> str:
        """Add to one of `captions()` each further sentence that passes the same checks."""
        chosen = list(self._built[caption])
        for reading in answers:
            self._witnesses[len(self._drafts) :] = [stems(reading.text)]  # answers echo each other
            parsed = parse(reading.text, self._wanted.keep)
            for forms in passages(parsed, list(self._doubts(reading, parsed)))[:1]:
                later = (replace(f, place=1) for f in forms if not is_evasive(f, chosen))
                if form := next((form for form in later if self._news(form, chosen, [])), None):
                    chosen.insert(place_for(form, chosen), form)
        return _joined(chosen)

    def safest(self) -> tuple[str, list[Reason]]:
        """Give the caption whose opening does least harm, and the doubts that it holds."""
        ranked = [
            (not self._can_open(form), [d.reason for d in doubts if d.start < len(form.text)], form)
            for draft, doubts in zip(self._unchecked, self.doubts, strict=True)
            for form in (draft[0] if draft else ())
            if self._wanted.fits(form.text)
        ]
        if not ranked:
            return "", []
        _, doubts, opening = min(ranked, key=lambda r: (r[0], sum(map(_harm, r[1])), r[2].words))
        left = [reason for reason in dict.fromkeys(doubts) if _harm(reason) > 1]
        return _joined(self._carry_on(opening)), left

    def _carry_on(self, opening: Passage) -> list[Passage]:
        """Add whichever sentence tells most, first of the subject and then of the rest."""
        chosen = [opening]
        offers = [(form, draft) for draft in self._drafts for forms in draft for form in forms]
        on_topic = [offer for offer in offers if _shares_subject(offer[0], opening)]
        for some in (on_topic, offers):
            while gains := [
                (news / math.sqrt(form.words + 20), form)
                for form, draft in some
                if (news := self._news(form, chosen, draft))
            ]:
                chosen.append(max(gains, key=lambda gain: gain[0])[1])
        return chosen

    def _doubts(self, reading: JudgedText, parsed: Parse) -> Iterator[Doubt]:
        yield from doubted_claims(reading, self._wanted.keep, self._trusts)
        yield from unproven(reading, self._wanted.keep)
        yield from plain_doubts(parsed, self._wanted.omit)
        for name in _NAME.finditer(reading.text):
            if sum(stems(name[0]) <= words for words in self._witnesses) < _WITNESSES_OF_A_NAME:
                yield Doubt(ASIDE, name.start())

    def _trusts(self, claim: Claim, verdict: Verdict) -> bool:
        others = self._votes(claim) - 1
        if verdict.answer == "no":
            return False
        if claim.type in LEAST_EVIDENCE and verdict.p_yes is not None:
            least = LEAST_EVIDENCE["scenery" if _is_scenery(claim) else claim.type]
            return _log_odds(verdict.p_yes) + WITNESS * others >= least
        if claim.type == "text":
            return verdict.answer == "yes"
        if verdict.answer == "yes":
            return True
        if claim.type == "count":
            rivals = {other.number for other in self._counts if other.noun == claim.noun}
            return others >= _WITNESSES_OF_A_COUNT and len(rivals) == 1
        link = claim.text.split()[0]
        return others > 0 or (claim.type == "relation" and link in _LOOSE_LINKS)

    def _votes(self, claim: Claim) -> int:
        """Count the drafts that hold all of the claim's words."""
        words = claim.noun if claim.type == "object" else claim.phrase
        needed = stems(claim.text if claim.type == "relation" else words)
        if claim.type == "relation" and (link := claim.text.split()[0]) not in _LOOSE_LINKS:
            needed |= {look_up(link).stem}
        return max(1, sum(needed <= words for words in self._witnesses))

    def _worth(self, caption: Sequence[Passage]) -> float:
        """Rank a caption by what it tells, and by how many drafts agree with its opening."""
        told = {claim.key: claim for passage in caption for claim in passage.claims}.values()
        first = {claim.key: claim for claim in caption[0].claims}.values()
        agreement = sum(_value(claim) * self._votes(claim) for claim in first)
        return sum(map(_value, told)) + agreement / len(self._drafts)

    def _can_open(self, passage: Passage) -> bool:
        start = " ".join(units(passage.text)) + " "
        is_overused = any(start.startswith(f"{words} ") for words in self._wanted.openings)
        is_aside = passage.text.startswith((BACKGROUND, "There "))
        is_short = passage.words < min(FEWEST_WORDS, self._wanted.words)
        return not (is_overused or is_aside or is_short) and self._has_room(passage, [])

    def _has_room(self, passage: Passage, chosen: Sequence[Passage]) -> bool:
        wanted, spelt = self._wanted, f" {' '.join(units(passage.text))} "
        return (
            sum(p.words for p in (*chosen, passage)) <= wanted.words
            and not any(f" {phrase} " in spelt for phrase in wanted.phrases)
            and wanted.fits(_joined([*chosen, passage]))
        )

    def _news(
        self, passage: Passage, chosen: Sequence[Passage], draft: list[list[Passage]]
    ) -> float:
        """Weigh what a passage would add; 0 if it repeats, contradicts or dangles.

        `draft` is the one that it comes from. The answer to a follow-up has none.
        """
        said, words = set[str]().union(*(p.stems for p in chosen)), passage.stems
        fills_a_gap = not draft and any(not stems(c.noun) <= said for c in passage.claims[:1])
        if len(words - said) < LEAST_NEWS * len(words) and not fills_a_gap:
            return 0
        if is_stub(passage) or echoes(passage, chosen):
            return 0
        carries_on = bool(draft and passage.place) and chosen[-1] in draft[passage.place - 1]
        if not reads_on(passage, chosen, carries_on) or contradicts(passage, chosen):
            return 0
        if not self._has_room(passage, chosen):
            return 0
        fresh = {c.key: c for c in passage.claims if not stems(c.phrase) <= said}.values()
        if not any(_value(claim) for claim in fresh if claim.type != "relation"):
            return 0
        return sum(map(_value, fresh))


def _joined(chosen: Sequence[Passage]) -> str:
    return " ".join(passage.text for passage in chosen)


def _value(claim: Claim) -> float:
    if claim.noun in _VAGUE:
        return 0
    return _WORTH["attribute"] if _is_scenery(claim) else _WORTH.get(claim.type, 0.25)


def _shares_subject(passage: Passage, other: Passage) -> bool:
    one, two = passage.subject, other.subject
    return bool(one and two and is_same(one.referent, two.referent))


def _harm(reason: Reason) -> int:
    return {"omit": 20, "unseen": 5, "unchecked": 3}.get(reason.kind, 1)


def _is_scenery(claim: Claim) -> bool:
    """Small judges doubt floors, skies and hands that are there, and drafts seldom invent them."""
    return claim.type == "object" and is_scenery(claim.noun)


def _log_odds(chance: float) -> float:
    return math.log(max(chance, 1e-9) / max(1 - chance, 1e-9))
