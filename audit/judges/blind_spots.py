"""Claims that lie outside what the judges were calibrated on: whole things, in photographs."""

import re
from collections.abc import Iterable

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import look_up
from recap.text.words import word_set

# Without its caption, a judge takes a dog's coat for a garment and its chest for a box.
_OF_TWO_SENSES = word_set(
    "coat chest trunk crown palm bill pad nail sole crest ridge blaze patch marking stripe spot "
    "mask bib ground uniform plain"
)
_ARTWORK = re.compile(
    "paint|draw|illustrat|sketch|cartoon|anime|manga|comic|chibi|watercolo|lineart|render|3d|cgi"
    "|engrav|etching|woodcut|lithograph|doodle|caricature|pixel"
)


def is_easily_misread(claim: Claim) -> bool:
    """A part of a body, a material, or a word of two senses. A "no" to one is never firm."""
    nouns = {claim.noun, *claim.text.split()[-1:] * (claim.type == "relation")}
    return any(n in _OF_TWO_SENSES or look_up(n).kind in ("body", "stuff") for n in nouns)


def names_an_artwork(claims: Iterable[Claim]) -> bool:
    """Whether a caption says that its image is no photograph, which is all a detector knows."""
    return any(claim.type == "style" and _ARTWORK.search(claim.text) for claim in claims)
