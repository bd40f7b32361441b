"""Takes a hedge out where a judge has confirmed the guess: "appears to be wet" becomes "is wet"."""

import re
from collections.abc import Collection

from recap.text.grammar import cased_like, joined
from recap.text.literals import STAND_IN
from recap.text.units import units
from recap.text.words import word_set

_HEDGE = re.compile(
    r"\b(?:[Ww]hat (?:(?:appears?|seems?) to be|looks like) "
    r"|(?<!\bnot )(?<!n't )(?<!\bmay )(?<!\bmight )(?:appear|seem)(?P<s>s?) to be (?!that\b)"
    r"|(?<!\bnot )(?<!\bmore )(?<!\bless )(?:most )?"
    r"(?i:possibly|likely|probably|perhaps|presumably|seemingly|apparently) (?!to\b|that\b))"
)
_GUESS = re.compile(r"[^,.;:!?\n]*")
_SMALL_WORDS = word_set("a an the some of in on at with and his her its their is are")


def without_hedges(text: str, confirmed: Collection[str]) -> str:
    """Drop each hedge whose every word, up to the end of its clause, is in a `confirmed` phrase."""
    known = {word.removesuffix("s") for phrase in confirmed for word in units(phrase)}
    for hedge in reversed(list(_HEDGE.finditer(text))):
        head, tail = text[: hedge.start()], text[hedge.end() :]
        guess = _GUESS.findall(tail)[0]
        words = {word.removesuffix("s") for word in set(units(guess)) - _SMALL_WORDS}
        if words and words <= known and not re.search(STAND_IN, guess):
            verb = {None: "", "s": "is ", "": "are "}[hedge["s"]]
            text = joined(head, cased_like(verb + tail, hedge[0]))
    return text
