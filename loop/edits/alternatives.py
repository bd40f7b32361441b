"""The things that an image may show in place of a fused term. They differ; none is a synonym."""

import re
from dataclasses import dataclass
from functools import cache

import msgspec

from recap.audit.claims.claim import Claim, ClaimType
from recap.audit.judges.fused import term_claim
from recap.audit.lora.words import find_term
from recap.loop.edits.grammar import cased_like, with_article
from recap.presets import preset

_ARTICLE = re.compile(r"\b[Aa]n? $")
_JOINED = re.compile(r"(?: and| or|,? (?:light|dark|pale|bright)|-) ?$")


class _Aspect(msgspec.Struct, frozen=True):
    type: ClaimType
    heads: tuple[str, ...]
    vague: frozenset[str]
    options: tuple[str, ...]
    article: bool = False


@dataclass(frozen=True)
class Alternatives:
    claims: dict[str, Claim]  # by the words that would stand in the caption
    vague: bool  # the term fits many unlike images, so it is no reason to keep it that it fits one


def alternatives_to(term: str) -> Alternatives | None:
    words = term.replace("_", " ").split()
    *modifiers, head = words
    for aspect in _aspects().values():
        if head in aspect.heads and (modifiers or term in aspect.options):
            claims = {
                option: Claim(aspect.type, option, "image", (0, 0), phrase)
                for option in aspect.options
                if option.split() != words
                for phrase in [with_article(option) if aspect.article else option]
            }
            return Alternatives(claims, bool(modifiers) and aspect.vague.issuperset(modifiers))
    colours = _aspects()["colour"].options
    if modifiers and words[0] in colours and "and" not in words:
        options = [" ".join([colour, *words[1:]]) for colour in colours if colour != words[0]]
        return Alternatives({o: claim for o in options if (claim := term_claim(o))}, vague=False)
    return None


def replace_term(caption: str, term: str, replacement: str) -> str:
    """In the caption's own spelling: `blue_dress` becomes `red_dress`."""
    if find_term(caption, replacement):
        return caption
    for start, end in reversed(find_term(caption, term)):
        head, written = caption[:start], caption[start:end]
        if _JOINED.search(head) and not head.endswith(", "):  # as in "black and blue dress"
            continue
        new = cased_like(replacement.replace(" ", "_") if "_" in written else replacement, written)
        if article := _ARTICLE.search(head):
            head, new = head[: article.start()], cased_like(with_article(new), article[0])
        caption = head + new + caption[end:]
    return caption


@cache
def _aspects() -> dict[str, _Aspect]:
    return msgspec.convert(preset("alternatives"), dict[str, _Aspect])
