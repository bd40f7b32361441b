"""What an image holds, whatever its caption says: the match score and the prominent things."""

import re
from collections.abc import Iterable
from functools import cache

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import look_up
from recap.presets import preset

# A scorer that `surveys` answers these besides claims. Both give numbers, so they are cached alike.
MATCH = "match\t"  # and a text: its cosine with the image
PROMINENT = "prominent\t"  # and a rank: that thing's place in `things()`, or -1 for none
MOST_PROMINENT = 4


@cache
def things() -> list[Claim]:
    """List the things that are looked for."""
    names = {phrase: re.sub(r"^(?:an?|the) ", "", phrase) for phrase in preset("things")}
    return [
        Claim("object", target, target, (0, 0), phrase, noun=target.split()[-1])
        for phrase, name in names.items()
        for target in [look_up(name).singular]
    ]


def unnamed(prominent: Iterable[Claim], caption: str) -> tuple[str, ...]:
    """Give the phrases of the things that a caption names by none of their words."""
    said = set(re.findall(r"[^\W_]+", caption.casefold()))
    said |= {look_up(word).singular for word in said}
    if any(look_up(word).kind == "person" and look_up(word).tag == "NOUN" for word in said):
        said.add("person")
    return tuple(thing.phrase for thing in prominent if said.isdisjoint(_words_for(thing)))


def among_things(claims: Iterable[Claim]) -> dict[Claim, Claim]:
    """Give each of `things()` that the claims name, with the first claim that does."""
    found: dict[Claim, Claim] = {}
    for claim in claims:
        names = ("person",) if look_up(claim.noun).kind == "person" else (claim.target, claim.noun)
        if thing := next((t for t in things() if t.target in names), None):
            found.setdefault(thing, claim)
    return found


@cache
def _words_for(thing: Claim) -> frozenset[str]:
    kinds = preset("detector_words").get(thing.target, {}).get("kinds", "")
    return frozenset([thing.noun, *preset("things")[thing.phrase].split(), *kinds.split()])
