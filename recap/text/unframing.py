"""Takes a frame off a caption where a noun phrase or a whole sentence is left.

A medium or framing that the frame names is kept. The patterns are compiled when first used.
"""

import re

from recap.text.endings import split_sentences
from recap.text.filler import MOOD_ADJECTIVE
from recap.text.frames import (
    DANGLING_VERB,
    DETERMINER,
    IMAGE,
    MEDIUM,
    MODIFIERS,
    SHOWS,
    WE_SEE,
    frame_start,
)
from recap.text.grammar import cased_like, with_article, without_capital
from recap.text.literals import STAND_IN
from recap.text.structure import variants

_NAMED = rf"(?P<modifiers>{MODIFIERS})(?P<name>{IMAGE}|(?P<medium>{MEDIUM}))s?"
_SAYS_NOTHING = rf"(?i)(?:(?:{MOOD_ADJECTIVE}|and|given|provided|uploaded|attached|above),? )*"
_SUBJECT = (
    rf"(?i)(?:(?:the|this|these) |(?=(?:image|picture|photo) (?:shows|depicts|features) )){_NAMED} "
    r"(?:(?:you (?:have )?)?(?:provided|sent|shared|uploaded) |above |also "
    r"|(?P<maybe>(?:like|possib|probab|seeming|apparent|presumab)ly )|(?!only)[a-z]+ly )?"
    r"(?P<seems>(?:appears?|seems?) to )?"
    rf"(?:(?P<shows>{SHOWS}|has|have|(?:is|are|be) of)|(?P<like>looks like)"
    r"|(?P<set>takes? place|is set)|is|are|was|be)[:,]?\s+"
)
_INSIDE = (
    rf"(?i)(?:in|within) (?:the|this|these) {_NAMED}(?: above| provided)?"
    rf"(?:,\s+| (?=(?:there|is|are|i|we|you|{DETERMINER})\b))"
)
_OPENER = (
    r"(?i)(?:(?:this|here|it)(?: is|['’]s|(?P<seems> appears to be| seems to be| looks like))"
    r" (?=an? )"
    r"|(?:this|it) (?:shows|depicts) |(?:pictured|shown|depicted)(?: here)? (?:is|are) "
    rf"|(?:here,? )?{WE_SEE}:? |(?:an )?image of "
    rf"|the (?:main |primary |central )?(?:subject|focus) of (?:the|this) {IMAGE} "
    rf"(?:is|are) (?:on )?(?={DETERMINER} ))"
)
_THERE_IS = r"(?i)(?:there )?(?:is|are) (?!no\b|not\b)(?:also )?"
# What follows a frame and cannot stand alone.
_NO_THING = (
    r"(?i)(?:how|what(?! appears| seems| looks)|why|if|whether|not?|to|been|be|it|them|him|from|as"
    r"|only|both|is|are|and|but|also|you|through|one of(?! the| a| two)|the following)\b|\W*$"
    r"|(?:the|an?) (?:[a-z]+,? ){0,3}?(?:essence|beauty|excitement|charm|joy|thrill|energy|spirit"
    r"|sense|feeling|fun|atmosphere|mood|feel|bond|importance|idea|concept)"
    r"(?: (?:of|and|between)\b|\.)"
)
_NOUN_PHRASE = rf"(?i)(?:{DETERMINER}|one|\d+) (?!bit\b|little\b|same\b)"
_SECOND_VERB = (
    r",? (?:and|but) (?:also )?(?:(?P<is>is|was)|(?P<has>has|shows|depicts|features|includes)"
    rf"(?= {DETERMINER} )"
    rf"|{SHOWS}(?<=s)(?= (?:{DETERMINER}|its|his|her|their) )"
    r"|conveys|evokes|appears|seems|focuses) "
)
_ONE_OF_SEVERAL = r"(?i)(?:first|second|third|last|other|left|right|top|bottom|upper|lower) $"
_NEW_SUBJECT = r"\b(?:that|which|who|where|while|as|is|are|has|it|he|she)\b"
_PLACE_THEN_CLAUSE = r"((?:in|on|at|inside) [^,.]+?),? where "
_MONOCHROME = r"(?:in )?(black[ -]and[ -]white),? (?:and )?(?:depict|show|featur|captur)\w+ "
_PART = (
    r"(?:background|foreground|cent(?:er|re)|middle|corner|side|left|right|top|bottom|edge"
    r"|composition|lighting|setting|backdrop)"
)
_SELF_REFERENCE = (
    rf"(?:(?P<part>\b{_PART}) of|(?P<subject>^[Tt]he (?:[a-z-]+ )?[a-z-]+)(?<!ing)(?<!ed) in)"
    r" (?:the|this) (?:image|picture|photo|scene)"
    rf"(?=[,.]|$| (?:is|are|has|have|and|there|we|you|i|an?|appears?|seems?|{SHOWS}|wears?)\b)"
)
_WE_SEE_AFTER_PLACE = rf"(?i)^((?:in|on|at) the [a-z]+(?: [a-z]+)?),? {WE_SEE} (?={DETERMINER} )"


def without_frame(text: str) -> str:
    """Take the frame off each caption that the lines hold."""
    parts = variants(text)
    parts[::2] = map(_unframed, parts[::2])
    return "".join(parts)


def without_inner_frames(text: str) -> str:
    """Take "In the image," and "of the image" out of later sentences, which stay whole."""
    first, *later = split_sentences(text)
    if re.search(r"(?i)\b(?!the |this )\w+ (?:image|picture|photo)s?\b", text.partition(" of ")[2]):
        return text  # there is a picture in the picture
    lead_in = r"^In (?:the|this) (?:image|picture|photo|scene), (?=\w)"
    edited = [cased_like(re.sub(lead_in, "", _without_self_reference(s)), s) for s in later]
    return text if edited == later else " ".join([first, *edited])


def _unframed(text: str) -> str:
    terms = re.match(rf"\s*(?:{STAND_IN}[\s,.:;|]*)*", text)
    assert terms
    if (start := frame_start(text[terms.end() :])) is None:
        return text
    lead, body = text[: terms.end() + start], text[terms.end() + start :]
    sentence = split_sentences(body)[0]
    rest = _after_frame(sentence)
    if rest is None or re.match(_NO_THING, rest):
        return text
    rest = cased_like(rest, sentence) + body[len(sentence) :]
    return lead + (without_capital(rest) if lead.rstrip().endswith(",") else rest)


def _after_frame(sentence: str) -> str | None:
    if found := re.match(_SUBJECT, sentence):
        return _after_subject(found)
    if found := re.match(_INSIDE, sentence):
        rest = sentence[found.end() :]
        if kind := _kind(found):
            return f"in {kind}, {rest}" if not re.match("is |are ", rest) else None
        there_is = re.match(_THERE_IS, rest)
        return rest[there_is.end() :] if there_is else rest
    if found := re.match(_OPENER, sentence):
        rest = sentence[found.end() :].removeprefix("that ")
        return f"what{found['seems']} {rest}" if found["seems"] else rest
    if re.match(f"(?i){DANGLING_VERB}", sentence):
        return _after_frame(f"The video {sentence[0].lower()}{sentence[1:]}")
    return _without_self_reference(sentence)


def _after_subject(found: re.Match[str]) -> str | None:
    rest, kind = found.string[found.end() :], _kind(found)
    if re.match(_ONE_OF_SEVERAL, found["modifiers"]) or found["shows"] == "represents":
        return None
    is_guess = found["maybe"] or found["seems"] or found["like"]
    if not kind and not is_guess and (monochrome := re.match(_MONOCHROME, rest)):
        return f"a {monochrome[1]} image of {rest[monochrome.end() :]}"
    verb = re.search(_SECOND_VERB, rest)
    if verb and not re.search(_NEW_SUBJECT, rest[: verb.start()]):
        if not (verb["is"] or verb["has"]):
            return None
        rest = rest[: verb.start()] + (", " if verb["is"] else ", with ") + rest[verb.end() :]
    if is_guess:  # and it stays one
        is_thing = re.match(_NOUN_PHRASE, rest) and not kind
        return f"what appears to be {rest}" if is_thing else None
    if found["shows"]:
        if rest.startswith("that "):
            return None if kind else rest.removeprefix("that ")
        if kind and re.match(_NO_THING, rest):
            return None
        link = "with" if found["name"] == "scene" or found["shows"] in ("has", "have") else "of"
        return f"{kind} {link} {rest}" if kind else rest
    if kind:
        return None
    if found["set"]:
        place = re.match(_PLACE_THEN_CLAUSE, rest)
        return f"{place[1]}, {rest[place.end() :]}" if place else None
    return rest if re.match(_NOUN_PHRASE, rest) else None


def _kind(found: re.Match[str]) -> str:
    """What a frame says of the image, as in "a black and white photo", or "" for nothing."""
    if found["medium"] or not re.fullmatch(_SAYS_NOTHING, found["modifiers"]):
        return with_article(found["modifiers"] + found["name"])
    return ""


def _without_self_reference(sentence: str) -> str:
    edited = re.sub(_SELF_REFERENCE, lambda found: found["part"] or found["subject"], sentence)
    return re.sub(_WE_SEE_AFTER_PLACE, r"\1, ", edited) if edited != sentence else sentence
