"""Tells whether a passage can follow others: it must not repeat, dangle or contradict."""

from collections.abc import Sequence

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.loop.control.passages import SCENERY, Passage, pronouns
from recap.text.words import word_set

BACKGROUND = "In the background"
MOST_ALIKE = 2  # sentences that start with the same two words
_POSTURES = word_set("standing sitting lying laying walking running flying parked driving")
_OUTFITS = word_set("shirt t-shirt jersey uniform dress suit sweater top outfit clothes pajamas")


def echoes(passage: Passage, chosen: Sequence[Passage]) -> bool:
    """Tell whether it is worded as earlier sentences are, or brings in their things again."""
    alike = [p for p in chosen if p.text.split()[:2] == passage.text.split()[:2]]
    if len(alike) >= (1 if passage.text.startswith(BACKGROUND) else MOST_ALIKE):
        return True
    if any(passage.text.split()[-3:] == earlier.text.split()[-3:] for earlier in alike):
        return True
    if any(earlier.text[1:-1] in passage.text for earlier in chosen):
        return True
    things, known = passage.things, set[str]().union(*(earlier.things for earlier in chosen))
    as_new = (noun for noun in passage.nouns if noun.visible and _is_indefinite(noun))
    if sum(noun.head.entry.singular in known for noun in as_new) > 1:
        return True
    return len(things) > 1 and any(things <= earlier.things for earlier in chosen)


def reads_on(passage: Passage, chosen: Sequence[Passage], carries_on: bool) -> bool:
    """Tell whether a reader would know what each of the passage's words points at."""
    known = [noun for earlier in chosen for noun in earlier.nouns if noun.head.tag == "NOUN"]
    if passage.follows_on and not carries_on:
        return False
    for _, meant in pronouns(passage):
        topic = chosen[-1].subject
        if not (meant and topic and is_same(meant, topic.referent)):
            return False
    if passage.place == 0 and not passage.text.startswith(BACKGROUND):
        return False  # another opening tells of the subject again
    first = next((noun for noun in passage.nouns if noun.visible), None)
    for noun in passage.nouns:
        if noun.head.tag != "NOUN" or not noun.visible:
            continue
        is_known = any(is_same(noun, other) for other in known)
        owners = {token.entry.singular for token in noun.name[:-1]}  # "the refrigerator doors"
        is_a_part = any(other.head.entry.singular in owners for other in known)
        if noun.determiner.word == "the" or noun.determiner.tag == "POSS":
            word = noun.head.entry.singular
            is_setting = noun.head.entry.kind == "stuff" or word in WORDS["places"] | SCENERY
            earlier = any(is_same(noun, o) for o in passage.nouns[: passage.nouns.index(noun)])
            needs_naming = noun.animate or (noun is passage.subject and not is_setting)
            is_named = is_known or is_a_part or earlier
            if needs_naming and noun.determiner.word == "the" and not is_named:
                return False
        elif (noun is first or noun.animate) and (
            is_known or (_is_person(noun) and any(map(_is_person, known)))
        ):
            return False  # it would bring in the same thing a second time
    return True


def contradicts(passage: Passage, chosen: Sequence[Passage]) -> bool:
    """Tell whether it gives a thing a second colour, posture, number, outfit or support."""
    old = [claim for earlier in chosen for claim in earlier.claims]
    taken = {(_aspect(claim), claim.noun) for claim in old}
    keys = {(claim.text.split()[0], claim.noun) for claim in old}
    return any(
        (aspect := _aspect(claim))
        and (aspect, claim.noun) in taken
        and (aspect in ("outfit", "support") or (claim.text.split()[0], claim.noun) not in keys)
        for claim in passage.claims
    )


def is_colour(claim: Claim) -> bool:
    return claim.type == "attribute" and not WORDS["colours"].isdisjoint(claim.text.split())


def _aspect(claim: Claim) -> str:
    first = claim.text.split()[0]
    if claim.type == "count":
        return "number"
    if first == "wearing":
        return "outfit" if claim.text.split()[-1] in _OUTFITS else ""
    if is_colour(claim):
        return "colour"
    if claim.type == "attribute" and claim.noun == "sky":
        return "weather"
    if claim.type == "relation" and first not in _POSTURES and "on" in claim.text.split()[:2]:
        return "support"
    return "posture" if first in _POSTURES else ""


def is_same(noun: Node, other: Node) -> bool:
    one, two = noun.head.entry.singular, other.head.entry.singular
    if one == two:
        return True
    if not (_is_person(noun) and _is_person(other)) or noun.plural != other.plural:
        return False
    gendered = WORDS["male"] | WORDS["female"]
    return gendered.isdisjoint((one, two)) or "person" in (one, two)


def _is_indefinite(noun: Node) -> bool:
    return noun.determiner.word != "the" and noun.determiner.tag != "POSS"


def _is_person(noun: Node) -> bool:
    return noun.head.entry.kind == "person"
