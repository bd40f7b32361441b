"""The questions that a small model is asked once a caption is chosen, and where the answers go.

Asked about one thing, it is right more often than in a free description.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import ANIMATE, WORDS, look_up
from recap.audit.claims.statement import spell
from recap.audit.judges.survey import among_things, unnamed
from recap.captioning.captioner import FollowUp
from recap.loop.control.passages import Passage, is_scenery, pronouns

MOST_DESCRIBED = 2  # things of the opening sentence
MOST_ADDED = 2  # things that the caption leaves out
_IN_THE_SKY = {"sun", "moon"}


def follow_ups(chosen: Sequence[Passage], confirmed: Iterable[Claim]) -> list[FollowUp]:
    """Ask what the main things look like, and where the `confirmed` ones that are left out are."""
    caption = " ".join(passage.text for passage in chosen)
    found = among_things(claim for claim in confirmed if _stands_alone(claim.noun))
    lacking = (claim.phrase for thing, claim in found.items() if unnamed([thing], caption))
    more = (FollowUp("where", phrase, look_up(phrase.split()[-1]).plural) for phrase in lacking)
    return [*islice(_on_main_things(chosen), MOST_DESCRIBED), *islice(more, MOST_ADDED)]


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
    claims = (claim for passage in chosen for claim in passage.claims if claim.type == "attribute")
    coloured = {claim.noun for claim in claims if WORDS["colours"].intersection(claim.text.split())}
    for noun in chosen[0].nouns:
        if noun.visible and not noun.antecedent and _stands_alone(noun.head.entry.singular):
            name, entry = spell(noun.name), noun.head.entry
            if entry.kind == "animal" and entry.singular not in coloured:
                yield FollowUp("colour", name, noun.plural)  # judges take its "coat" for a garment
            elif entry.kind != "person":
                yield FollowUp("looks", name, noun.plural)
            elif not is_dressed:
                is_dressed = True
                yield FollowUp("outfit", name, noun.plural)


def _is_about(passage: Passage, things: set[str]) -> bool:
    return bool(passage.subject and passage.subject.referent.head.entry.singular in things)


def _stands_alone(noun: str) -> bool:
    """Tell a thing that has a place of its own from scenery, clothes and parts."""
    is_whole = look_up(noun).kind in ("thing", *ANIMATE)
    return is_whole and noun not in WORDS["worn"] | _IN_THE_SKY and not is_scenery(noun)
