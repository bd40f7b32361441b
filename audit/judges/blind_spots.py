"""Claims that every kind of judge is apt to misread."""

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import look_up
from recap.text.words import word_set

# Without its caption, a judge takes a dog's coat for a garment and its chest for a box.
_OF_TWO_SENSES = word_set(
    "coat chest trunk crown palm bill pad nail sole crest ridge blaze patch marking stripe spot "
    "mask bib ground uniform plain"
)


def is_easily_misread(claim: Claim) -> bool:
    """Spot a part of a body, a material or a word of two senses: a "no" to one is never firm."""
    nouns = {claim.noun, *claim.text.split()[-1:] * (claim.type == "relation")}
    return any(is_a_part(noun) or look_up(noun).kind == "stuff" for noun in nouns)


def is_a_part(noun: str) -> bool:
    """Tell whether a word names a part of a body, or may in one of its senses."""
    return noun in _OF_TWO_SENSES or look_up(noun).kind == "body"
