"""The things that an image may show in place of a fused term. They differ; none is a synonym."""

import re
from dataclasses import dataclass
from functools import partial

from recap.audit.claims.claim import Claim
from recap.audit.judges.fused import term_claim
from recap.audit.lora.aspects import Aspect, aspects
from recap.audit.lora.words import find_term
from recap.loop.edits.terms import replace_words
from recap.text.grammar import with_article
from recap.text.structure import edit_strings

_BLENDED = r"(?: and| or|,? (?:light|dark|pale|bright)|-) ?"  # as in "black and blue dress"


@dataclass(frozen=True)
class Alternatives:
    aspect: str
    claims: dict[str, Claim]  # by the words that would stand in the caption
    vague: bool  # the term fits many unlike images, so it is no reason to keep it that it fits one


def alternatives_to(term: str) -> Alternatives | None:
    words = term.replace("_", " ").split()
    *modifiers, head = words
    for name, aspect in aspects().items():
        if head in aspect.heads and (modifiers or term in aspect.options):
            claims = {
                option: Claim(aspect.type, option, "image", (0, 0), phrase)
                for option in aspect.options
                if option.split() != words
                for phrase in [with_article(option) if aspect.article else option]
            }
            is_vague = bool(modifiers) and aspect.vague.issuperset(modifiers)
            return Alternatives(name, claims, is_vague and " ".join(words) not in aspect.options)
    colours = aspects()["colour"].options
    if modifiers and words[0] in colours and "and" not in words:
        options = [" ".join([colour, *words[1:]]) for colour in colours if colour != words[0]]
        return Alternatives("colour", {o: c for o in options if (c := term_claim(o))}, vague=False)
    return None


def replace_term(caption: str, term: str, replacement: str) -> str:
    """Put an alternative in a term's place, however it is worded, or else change nothing."""
    words = term.replace("_", " ").split()
    if find_term(caption, replacement):
        return caption
    if (options := alternatives_to(term)) and options.vague:
        aspect = aspects()[options.aspect]
        return edit_strings(caption, partial(_replace_vague, aspect, words, replacement))
    if re.search(rf"(?i)\w{_BLENDED}{re.escape(' '.join(words))}", caption):
        return caption
    return replace_words(caption, term, replacement)


def _replace_vague(aspect: Aspect, term: list[str], replacement: str, text: str) -> str:
    """Replace all of "soft, even lighting", and the end of "the lighting is soft and even"."""
    one, head = f"(?:{'|'.join(sorted(aspect.vague))})", term[-1]
    run = rf"\b{one}(?:(?:,? and |, |[ _]){one})*"
    for found in re.findall(rf"(?i){run}[ _]{head}\b", text):
        if find_term(found.replace("_", " "), term[0]):
            text = replace_words(text, found, replacement)
    said = replacement.removesuffix(" background")
    if aspect.type == "lighting" or said in aspects()["colour"].options:
        stated = rf"(?i)(\b{head} is )(?={one}\b){run}(?=[.;]|$|, (?!{one}\b)\w+ing\b)"
        text = re.sub(stated, lambda m: m[1] + said if find_term(m[0], term[0]) else m[0], text)
    return text
