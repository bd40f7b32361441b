"""The questions that a small model is asked once a caption is chosen, and where the answers go.

Asked about one thing, it is right more often than in a free description.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import ANIMATE, WORDS, look_up
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import pluralise
from recap.audit.claims.statement import spell
from recap.audit.judges.survey import among_things, unnamed
from recap.captioning.captioner import FollowUp
from recap.loop.control.coherence import MOST_ALIKE, is_colour
from recap.loop.control.passages import Passage, is_scenery, pronouns

MOST_DESCRIBED = 2  # things of the opening sentence
SHORT = 30  # words; a caption with fewer gets a further question
MOST_ADDED = 3  # things that the caption leaves out
_GUESSED_PLACES = {"ground", "floor"}  # where a small model puts whatever it cannot place
_ROUNDABOUT = re.compile(r"The [^,]+? (?:is an? |(?:has|have) an? [\w -]+ colou?r\b(?! scheme))")
_EVERYWHERE = {"sun", "moon", "sea"}  # no place is given for these


def follow_ups(chosen: Sequence[Passage], confirmed: Iterable[Claim]) -> list[FollowUp]:
    """Ask what the main things look like, and where the `confirmed` ones that are left out are."""
    caption = " ".join(passage.text for passage in chosen)
    named = set[str]().union(*(passage.things for passage in chosen))
    wholes = (c for c in confirmed if named.isdisjoint(c.target.split()))  # no "truck bed"
    found = among_things(claim for claim in wholes if _stands_alone(claim.noun))
    lacking = (claim.phrase for thing, claim in found.items() if unnamed([thing], caption))
    questions = list(islice(_on_main_things(chosen), MOST_DESCRIBED))
    if len(caption.split()) < SHORT:
        things = (noun for noun in _main_things(chosen) if not noun.animate)
        questions += [FollowUp("parts", spell(n.name), n.plural) for n in islice(things, 1)]
    room = MOST_ALIKE - sum(passage.text.startswith("There is ") for passage in chosen)
    for rank, phrase in enumerate(islice(lacking, MOST_ADDED)):
        plural = look_up(phrase.split()[-1]).plural
        questions.append(FollowUp("there" if rank < room else "where", phrase, plural))
        questions.append(FollowUp("near", phrase, plural))
    return questions


def is_evasive(answer: Passage, chosen: Sequence[Passage]) -> bool:
    """Tell whether an answer guesses a place, leans on an unnamed thing, or goes in a circle."""
    named = [noun.head.entry.singular for noun in answer.nouns if noun.head.tag == "NOUN"]
    is_circular = len(set(named)) < len(named) or _ROUNDABOUT.match(answer.text)
    strangers = (thing for thing in named[1:] if not any(thing in p.things for p in chosen))
    is_adrift = " near the " in answer.text and any(
        _stands_alone(thing) and look_up(thing).kind != "person" for thing in strangers
    )
    return bool(is_circular or is_adrift or _GUESSED_PLACES.intersection(named))


def place_for(answer: Passage, chosen: Sequence[Passage]) -> int:
    """Put a sentence on a main thing before the caption turns to others, and any other last."""
    main = chosen[0].things
    if not _is_about(answer, main):
        return len(chosen)
    for place, passage in enumerate(chosen):
        if place and not (_is_about(passage, main) or passage.follows_on or any(pronouns(passage))):
            return place
    return len(chosen)


def _on_main_things(chosen: Sequence[Passage]) -> Iterator[FollowUp]:
    is_dressed = any("wearing" in passage.text for passage in chosen)
    coloured = {claim.noun for passage in chosen for claim in passage.claims if is_colour(claim)}
    for noun in _main_things(chosen):
        name, entry = spell(noun.name), noun.head.entry
        if entry.kind == "person" and not is_dressed:
            is_dressed = True
            yield FollowUp("outfit", name, noun.plural)
        elif entry.kind != "person" and entry.singular not in coloured:
            yield FollowUp("colour" if entry.kind == "animal" else "looks", name, noun.plural)


def _main_things(chosen: Sequence[Passage]) -> Iterator[Node]:
    new = (noun for noun in chosen[0].nouns if noun.visible and not noun.antecedent)
    return (noun for noun in new if _stands_alone(noun.head.entry.singular))


def _is_about(passage: Passage, things: set[str]) -> bool:
    return bool(passage.subject and passage.subject.referent.head.entry.singular in things)


def _stands_alone(noun: str) -> bool:
    """Tell a thing with a place of its own from scenery, clothes, parts and "a vegetable"."""
    if pluralise(noun) in WORDS["categories"]:
        return False
    is_whole = look_up(noun).kind in ("thing", *ANIMATE)
    return is_whole and noun not in WORDS["worn"] | _EVERYWHERE and not is_scenery(noun)
