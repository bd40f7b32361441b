"""Builds a caption from the verified sentences of a small model's drafts.

The drafts are witnesses too: a claim that several of them make is more often true.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import WORDS, look_up
from recap.audit.claims.nodes import Node
from recap.audit.claims.syntax import Parse, parse
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.verdict import Verdict
from recap.loop.control.doubts import Doubt, doubted_claims, omitted, unproven
from recap.loop.control.passages import FEWEST_WORDS, Passage, passages, pronouns, stems
from recap.sample import Reason
from recap.text.units import units
from recap.text.words import word_set

# Chosen on labelled photos; docs/benchmarks/loop.md has the method.
LEAST_EVIDENCE = {"object": 3.0, "attribute": 2.0, "scenery": 0.0}  # log-odds that the claim is true
WITNESS = 0.7  # what each further draft that agrees adds to them
LEAST_NEWS = 0.4  # the share of a sentence's words that the caption must not hold yet

_WORTH = {"object": 1.0, "attribute": 0.5}  # of a new claim; any other kind is worth 0.25
_LOOSE_LINKS = word_set("in on at with near by of along around against across among surrounded")
_SCENERY = word_set("wall floor ground sky ceiling surface road grass tree cloud room")
_POSTURES = word_set("standing sitting lying laying walking running flying parked driving")
# Talk of the picture, guesses and stories: a small model's are seldom right, and never checked.
_CHATTER = re.compile(
    r"\b(?:I|we|you|(?:the|this) (?:image|picture|photo\w*|frame|viewer|camera)|main subject"
    r"|overall|atmosphere|appears?|ready|about to|waiting|preparing to|trying|enjoying|due to"
    r"|which is|creating|adding|providing|giving|making|showcasing|written|text|words?|letters?"
    r"|turned o(?:n|ff)|here is|in total|itself|(?:to|for) (?:be|a|an|\w+ing))\b|[:;(]",
    re.IGNORECASE,
)
_ASIDE = Reason("filler", text="guesswork or talk of the picture")


@dataclass(frozen=True)
class Wanted:
    """What the caption has to be like."""

    words: int
    fits: Callable[[str], bool]
    keep: tuple[str, ...] = ()
    omit: tuple[str, ...] = ()
    openings: tuple[str, ...] = ()  # not to start with
    phrases: tuple[str, ...] = ()  # not to hold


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

    def best(self) -> tuple[str, list[Reason]]:
        """Give the caption, and the doubts that it holds if no opening was free of them."""
        firsts = (draft[0] for draft in self._drafts if draft)
        if openings := [form for forms in firsts for form in forms if self._can_open(form)]:
            return self._carry_on(max(openings, key=self._worth)), []
        ranked = [
            (not self._can_open(form), [d.reason for d in doubts if d.start < len(form.text)], form)
            for draft, doubts in zip(self._unchecked, self.doubts, strict=True)
            for form in (draft[0] if draft else ())
            if self._wanted.fits(form.text)
        ]
        if not ranked:
            return "", []
        _, doubts, opening = min(ranked, key=lambda r: (r[0], sum(map(_harm, r[1])), r[2].words))
        return self._carry_on(opening), [r for r in dict.fromkeys(doubts) if _harm(r) > 1]

    def _carry_on(self, opening: Passage) -> str:
        """Add to the opening whichever sentence tells most, until none tells anything."""
        chosen = [opening]
        while True:
            offers = [
                (news / math.sqrt(form.words + 10), form)
                for draft in self._drafts
                for forms in draft
                for form in forms
                if (news := self._news(form, chosen, draft))
            ]
            if not offers:
                return " ".join(passage.text for passage in chosen)
            chosen.append(max(offers, key=lambda offer: offer[0])[1])

    def _doubts(self, reading: JudgedText, parsed: Parse) -> Iterator[Doubt]:
        yield from doubted_claims(reading, parsed, self._trusts)
        yield from unproven(reading, self._wanted.keep)
        yield from omitted(reading.text, self._wanted.omit)
        yield from (Doubt(_ASIDE, found.start()) for found in _CHATTER.finditer(reading.text))
        for sentence in parsed.sentences:
            for token in sentence.tokens:
                if token.word in WORDS["hedges"] or token.word in WORDS["negations"]:
                    yield Doubt(_ASIDE, token.start)

    def _trusts(self, claim: Claim, verdict: Verdict) -> bool:
        others = self._votes(claim) - 1
        if verdict.answer == "no" and not _is_scenery(claim):
            return False
        if claim.type in LEAST_EVIDENCE and verdict.p_yes is not None:
            least = LEAST_EVIDENCE["scenery" if _is_scenery(claim) else claim.type]
            return _log_odds(verdict.p_yes) + WITNESS * others >= least
        if verdict.answer == "yes" or claim.type == "lighting":
            return True
        if claim.type == "count":
            rivals = {other.number for other in self._counts if other.noun == claim.noun}
            return others > 0 and len(rivals) == 1
        link = claim.text.split()[0]
        return others > 0 or (claim.type == "relation" and link in _LOOSE_LINKS)

    def _votes(self, claim: Claim) -> int:
        """Count the drafts that hold all of the claim's words."""
        words = claim.noun if claim.type == "object" else claim.phrase
        needed = stems(claim.text if claim.type == "relation" else words)
        if claim.type == "relation" and (link := claim.text.split()[0]) not in _LOOSE_LINKS:
            needed |= {look_up(link).stem}
        return max(1, sum(needed <= words for words in self._witnesses))

    def _worth(self, passage: Passage) -> float:
        """Rank an opening: what most drafts name is the subject."""
        claims = {claim.key: claim for claim in passage.claims}.values()
        return sum(_WORTH.get(claim.type, 0.25) * self._votes(claim) for claim in claims)

    def _can_open(self, passage: Passage) -> bool:
        start = " ".join(units(passage.text)) + " "
        is_overused = any(start.startswith(f"{words} ") for words in self._wanted.openings)
        is_aside = passage.text.startswith(("In the background", "There "))
        return not (is_overused or is_aside) and self._has_room(passage, [])

    def _has_room(self, passage: Passage, chosen: Sequence[Passage]) -> bool:
        wanted, spelt = self._wanted, f" {' '.join(units(passage.text))} "
        return (
            passage.words >= min(FEWEST_WORDS, wanted.words)
            and sum(p.words for p in (*chosen, passage)) <= wanted.words
            and not any(f" {phrase} " in spelt for phrase in wanted.phrases)
            and wanted.fits(" ".join(p.text for p in (*chosen, passage)))
        )

    def _news(
        self, passage: Passage, chosen: Sequence[Passage], draft: list[list[Passage]]
    ) -> float:
        """Weigh what a passage would add; 0 if it repeats, contradicts or dangles."""
        said, words = stems(" ".join(p.text for p in chosen)), stems(passage.text)
        if len(words - said) < LEAST_NEWS * len(words) or _is_stub(passage):
            return 0
        carries_on = passage.place > 0 and chosen[-1] in draft[passage.place - 1]
        if not _reads_on(passage, chosen, carries_on) or _contradicts(passage, chosen):
            return 0
        if not self._has_room(passage, chosen):
            return 0
        fresh = {c.key: c for c in passage.claims if not stems(c.phrase) <= said}.values()
        if all(claim.type == "relation" for claim in fresh):
            return 0
        return sum(_WORTH.get(claim.type, 0.25) for claim in fresh)


def _harm(reason: Reason) -> int:
    return {"omit": 20, "unseen": 5, "unchecked": 3}.get(reason.kind, 1)


def _reads_on(passage: Passage, chosen: Sequence[Passage], carries_on: bool) -> bool:
    """Tell whether a reader would know what each of the passage's words points at."""
    known = [noun for earlier in chosen for noun in earlier.nouns if noun.head.tag == "NOUN"]
    if passage.follows_on and not carries_on:
        return False
    for _, meant in pronouns(passage):
        topic = chosen[-1].subject
        if not (meant and topic and _is_same(meant, topic.referent)):
            return False
    if passage.place == 0 and not any(node.child("predicate") for node in passage.nouns):
        return False  # another opening, with no verb
    first = next((noun for noun in passage.nouns if noun.visible), None)
    for noun in passage.nouns:
        if noun.head.tag != "NOUN" or not noun.visible:
            continue
        is_known = any(_is_same(noun, other) for other in known)
        if noun.determiner.word == "the" or noun.determiner.tag == "POSS":
            is_scenery = noun.head.entry.kind == "stuff" or noun.head.word in WORDS["places"]
            earlier = any(_is_same(noun, o) for o in passage.nouns[: passage.nouns.index(noun)])
            needs_naming = noun.animate or (noun is passage.subject and not is_scenery)
            if needs_naming and noun.determiner.word == "the" and not (is_known or earlier):
                return False
        elif (noun is first or noun.animate) and (
            is_known or (_is_person(noun) and any(map(_is_person, known)))
        ):
            return False  # it would bring in the same thing a second time
    return True


def _contradicts(passage: Passage, chosen: Sequence[Passage]) -> bool:
    """Tell whether it gives a thing a second colour, posture, number or outfit."""
    old = [claim for earlier in chosen for claim in earlier.claims]
    taken = {(_aspect(claim), claim.noun) for claim in old}
    keys = {(claim.text.split()[0], claim.noun) for claim in old}
    return any(
        (aspect := _aspect(claim))
        and (aspect, claim.noun) in taken
        and (aspect == "outfit" or (claim.text.split()[0], claim.noun) not in keys)
        for claim in passage.claims
    )


def _aspect(claim: Claim) -> str:
    first = claim.text.split()[0]
    if claim.type == "count":
        return "number"
    if first == "wearing":
        return "outfit"
    if claim.type == "attribute" and not WORDS["colours"].isdisjoint(claim.text.split()):
        return "colour"
    return "posture" if first in _POSTURES else ""


def _is_same(noun: Node, other: Node) -> bool:
    one, two = noun.head.entry.singular, other.head.entry.singular
    if one == two:
        return True
    if not (_is_person(noun) and _is_person(other)) or noun.plural != other.plural:
        return False
    gendered = WORDS["male"] | WORDS["female"]
    return one not in gendered and two not in gendered or one == "person"


def _is_scenery(claim: Claim) -> bool:
    """Small judges doubt floors, skies and hands that are there, and drafts seldom invent them."""
    is_everywhere = look_up(claim.noun).kind == "body" or claim.noun in _SCENERY
    return claim.type == "object" and is_everywhere


def _is_person(noun: Node) -> bool:
    return noun.head.entry.kind == "person"


def _is_stub(passage: Passage) -> bool:
    return passage.text.startswith("There ") and passage.words <= FEWEST_WORDS + 1


def _log_odds(chance: float) -> float:
    return math.log(max(chance, 1e-9) / max(1 - chance, 1e-9))
