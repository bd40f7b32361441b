"""Takes describe-frames out of a sentence, and keeps any medium or framing that they name."""

import re

from recap.loop.edits.grammar import be_for, cased_like, with_article
from recap.loop.edits.vocabulary import MOOD_ADJECTIVES
from recap.text.frames import DANGLING_VERB, DETERMINER, IMAGE, MEDIUM, MODIFIERS, SHOWS, WE_SEE
from recap.text.words import word_set

_NAMES = word_set("image images picture pictures photo photos photograph scene video clip shot")
CUES = _NAMES | word_set("see sees seen spotted observed found observe notice")

# Most captions start with "A ", which no frame does.
_FIRST_LETTERS = (*"BCDFHIOPSTWYbcdfhiopstwy", "An i", "an i", "Ap", "ap", "AP", "AN I")
_EMPTY_MODIFIERS = MOOD_ADJECTIVES | word_set("given provided uploaded attached above following")
_NAMED = rf"(?P<modifiers>{MODIFIERS})(?P<name>{IMAGE}|(?P<medium>{MEDIUM}))s?"
_SUBJECT = re.compile(
    rf"(?i)(?:(?:the|this|these) |(?=(?:image|picture|photo) (?:shows|depicts|features) )){_NAMED} "
    r"(?:(?:you (?:have )?)?(?:provided|sent|shared|uploaded) |above |also |[a-z]+ly )?"
    r"(?:(?:appears?|seems?) to (?=\w))?"
    rf"(?:(?P<shows>{SHOWS}|has|have|(?:is|are|be) of|looks like|suggests|conveys|evokes)"
    r"|(?P<set>(?:takes? place|unfolds))"
    r"|(?P<is>is|are|was|be|appears?|seems?|looks?))[:,]? (?!to\b|not\b)"
)
_INSIDE = re.compile(
    rf"(?i)(?:in|within) (?:the|this|these) {_NAMED}(?: above| provided)?"
    rf"(?:, | (?=(?:there|is|are|i|we|you|{DETERMINER})\b))"
)
_OPENER = re.compile(
    r"(?i)(?:(?:this|here)(?: is|['’]s| appears to be| seems to be| looks like) (?=an? )"
    rf"|it(?: is|['’]s| appears to be| looks like) (?=an? {_NAMED} of )"
    r"|(?:this|it) (?:shows|depicts) |(?:pictured|shown|depicted)(?: here)? (?:is|are) "
    rf"|(?:here,? )?{WE_SEE}:? (?:that )?"
    rf"|the (?:main |primary |central )?(?:subject|focus) of (?:the|this) {IMAGE} "
    r"(?:is|are|appears to be) (?:on )?|(?:an )?image of )"
)
_DANGLING = re.compile(rf"(?i){DANGLING_VERB}\b")
_THERE_IS = re.compile(r"(?i)(?:there )?(?:is|are) (?!no\b|not\b)(?:also )?|that (?=the |an? )")
_WRAPPER = re.compile(
    r"(?i)(?:an?|the) (?P<modifiers>(?:[a-z]+,? ){0,3}?)"
    r"(?:scene (?:of|featuring|with)|(?:scene|moment) (?:where|when|in which)"
    r"|(?:image|picture) (?:of|showing|depicting|featuring|that (?:shows|depicts|features))"
    r"|(?:essence|beauty|excitement|charm|joy|thrill|energy)(?: and [a-z]+)? of) "
)
_POINTS_AHEAD = re.compile(r"^(?:that |the following(?: (?:elements|items|objects|details))?:? )")
_SECOND_VERB = re.compile(
    r",? (?:and|but) (?:also )?(?:(?P<is>is|was|appears to be)|has|shows|depicts|features"
    r"|captures|showcases|includes|conveys|highlights) (?=(?(is)\w|(?:an?|the|two|several) ))"
)
_NEW_SUBJECT = re.compile(r"\b(?:that|which|who|where|while|as|is|are|has|it|he|she)\b")
_SECOND_CLAUSE = re.compile(r" and (?:there|the \w+) (?:is|are) ")
_PLACE_THEN_CLAUSE = re.compile(r"((?:in|on|at|inside) [^,]+?),? where ")
_MONOCHROME = re.compile(
    r"(?:in )?(black[ -]and[ -]white),? (?:and )?(?:depict|show|featur|captur)\w+ "
)

_WE_SEE = re.compile(
    rf"(?i)(?P<before>^(?:here,? )?|,? where |,? (?:and|while|but) |, |(?<=\w) ){WE_SEE}:? "
    r"(?!(?:him|them|it|how|what|if|in|on|at|from|through|is|are|here)\b)(?:that )?"
)
_AFTER_LEAD_IN = re.compile(
    rf", (?P<second>and )?(?:the|this) (?P<name>{IMAGE}) (?:also )?(?:{SHOWS}|has) "
    rf"(?={DETERMINER} )"
)
_PART_OF = word_set(
    "background foreground center centre middle corner corners side sides left right top bottom "
    "edge edges focus point subject atmosphere mood tone composition lighting "
    "scheme setting palette style backdrop perspective angle"
)
_SIDES = word_set("left right top bottom upper lower middle central")
_SELF_REFERENCE = re.compile(
    rf" (?P<link>of|in|within|throughout) (?:the|this) (?:given )?(?P<name>{IMAGE})"
    r"(?=[,.;:!?]|$| (?:is|are|was|has|have|and|with|as|but|while|that|there|we|you|i|an?|appears?"
    r"|seems?|shows?|features?|includes?|can|at|on|in|near|[a-z]+(?:ing|ed)|(?:wear|hold|stand|sit"
    r"|look|suggest|consist|contain|reveal|depict|display|showcase)s)\b)"
)
_NEEDS_A_PLACE = word_set(
    "is are be was were appear appears placed positioned located situated included shown depicted "
    "captured featured seen found spotted observed interest role"
)
_ALREADY_THERE = re.compile(r"(?i)(\bthere (?:is|are) [^,]*?) (?:visible|present)$")
_CAN_BE_SEEN = re.compile(
    r" can (also )?be (?:(?:clearly |partially )?)(?:seen|spotted|observed|found)"
    r"(?: (?:in|within) (?:the|this) (?:image|scene)(?=[,.]|$))?(?= |[,.]|$)"
)
_CLAUSE_START = re.compile(r".*(?:, (?:and |while |but )?| while | where | but |; )")
_EARLIER_CLAUSE = re.compile(r".* (?P<verb>is|are) .* and(?: (?P<subject>(?:a few|several) .*))?")
_PLACE_OR_ACTION = re.compile(
    r" (?:in|on|at|near|next|behind|beside|under|around|inside|towards?|further|closer?"
    r"|nearby|above|below|[a-z]{2,}(?:ing|ed))\b"
)


def unframe_opening(sentence: str, first: bool, pictured: frozenset[str]) -> str:
    """Without a frame at its start. `pictured` names pictures that hang inside the image."""
    rest = _after_frame(sentence, first, pictured)
    if rest is None or not rest.strip(" .!:"):
        return sentence
    while (wrapper := _WRAPPER.match(rest)) and not _telling(wrapper["modifiers"]):
        rest = rest[wrapper.end() :]
    return cased_like(rest, sentence)


def unframe_middle(sentence: str, words: set[str], pictured: frozenset[str]) -> str:
    """Without "we can see", "can be seen" and "of the image"."""
    edited = sentence
    if "can" in words and "be" in words:
        edited = _CAN_BE_SEEN.sub(_instead_of_can_be_seen, edited)
    if not words.isdisjoint(("we", "you", "i", "viewer")) or "ne can " in edited:
        edited = _WE_SEE.sub(_instead_of_we_see, edited)
    if not words.isdisjoint(_NAMES):
        edited = _without_self_references(edited, pictured)
        if (found := _AFTER_LEAD_IN.search(edited)) and found["name"] not in pictured:
            link = ", with " if found["second"] else ", "
            edited = edited[: found.start()] + link + edited[found.end() :]
    return cased_like(edited, sentence)


def _after_frame(sentence: str, first: bool, pictured: frozenset[str]) -> str | None:
    if not sentence.startswith(_FIRST_LETTERS):
        return None
    if not first and _NAMES.isdisjoint(sentence.replace(",", "").split(" ", 6)[1:6]):
        return None
    if found := _SUBJECT.match(sentence):
        return _after_subject(found, first, pictured)
    if found := _INSIDE.match(sentence):
        rest, kind = sentence[found.end() :], _kind(found)
        if found["name"].lower() in pictured or (kind and not first):
            return None
        if kind:
            return f"in {kind}, {rest}"
        there_is = _THERE_IS.match(rest)
        return rest[there_is.end() :] if there_is and (first or "here" not in there_is[0]) else rest
    if first and (found := _OPENER.match(sentence)):
        return sentence[found.end() :]
    if first and _DANGLING.match(sentence):
        return _after_frame(f"The video {sentence[0].lower()}{sentence[1:]}", first, pictured)
    return None


def _after_subject(found: re.Match[str], first: bool, pictured: frozenset[str]) -> str | None:
    rest, kind = found.string[found.end() :], _kind(found)
    # Later in a caption, "the painting" or "the left photo" is one thing among others.
    if found["name"].lower() in pictured or (kind and not first):
        return None
    if found["is"] and (monochrome := _MONOCHROME.match(rest)):
        return f"a {monochrome[1]} image of {rest[monochrome.end() :]}"
    if (verb := _SECOND_VERB.search(rest)) and not _NEW_SUBJECT.search(rest, 0, verb.start()):
        rest = rest[: verb.start()] + (", " if verb["is"] else ", with ") + rest[verb.end() :]
    if found["shows"]:
        rest = _POINTS_AHEAD.sub("", rest)
        link = "with" if found["name"] == "scene" or found["shows"] in ("has", "have") else "of"
        return f"{kind} {link} {rest}" if kind else rest
    if found["is"] and "," not in rest:
        rest = _SECOND_CLAUSE.sub(r",\g<0>", rest, 1)
    if found["set"]:
        rest = f"set {rest}"
    if kind:
        return f"{kind}, {rest}"
    if place := _PLACE_THEN_CLAUSE.match(rest, 4 if rest.startswith("set ") else 0):
        return f"{place[1]}, {rest[place.end() :]}"
    return rest.removeprefix("one of ")


def _kind(found: re.Match[str]) -> str:
    """What a frame says of the image, as in "a black and white photo", or "" for nothing."""
    if found["medium"] or _telling(found["modifiers"]):
        return with_article(found["modifiers"] + found["name"])
    return ""


def _telling(modifiers: str) -> bool:
    return not _EMPTY_MODIFIERS.issuperset(modifiers.lower().replace(",", "").split())


def _instead_of_we_see(found: re.Match[str]) -> str:
    before, lead = found["before"], found.string[: found.start()].lower()
    if not lead:
        return ""
    if "where" in before:
        return ", with "
    if before not in (" ", ", "):  # "and we can see" starts a clause, which needs its verb
        verb = not found[0].endswith("that ") and be_for(found.string[found.end() :].split(",")[0])
        return f"{before}there {verb} " if verb else before
    if before == ", ":
        return before
    is_lead_in = lead.startswith(("in ", "on ", "at ", "to ", "behind ", "through ", "from "))
    return ", " if is_lead_in and "," not in lead else found[0]


def _instead_of_can_be_seen(found: re.Match[str]) -> str:
    sentence = found.string
    clause = _CLAUSE_START.match(sentence, 0, found.start())
    subject = sentence[clause.end() if clause else 0 : found.start()]
    last_of_a_list = clause is not None and clause[0].endswith("and ") and clause[0].count(",") > 1
    if earlier := _EARLIER_CLAUSE.fullmatch(subject):
        verb = be_for(earlier["subject"]) if earlier["subject"] else earlier["verb"]
    else:
        verb = (
            None if last_of_a_list or " is " in subject or " are " in subject else be_for(subject)
        )
    if verb is None:
        return found[0]
    placed = _PLACE_OR_ACTION.match(sentence, found.end()) and "partially" not in found[0]
    how = "" if placed else " partially visible" if "partially" in found[0] else " visible"
    return f" {verb}{' also' if found[1] else ''}{how}"


def _names_a_part(text: str) -> bool:
    *_, adjective, noun = f" {text.lower()}".rsplit(" ", 2)
    return noun in _PART_OF or (noun in ("part", "portion", "half") and adjective in _SIDES)


def _without_self_references(sentence: str, pictured: frozenset[str]) -> str:
    for found in reversed(list(_SELF_REFERENCE.finditer(sentence))):
        before, after = sentence[: found.start()], sentence[found.end() :]
        last = before.rpartition(" ")[2].lower()
        if found["name"] in pictured or last.endswith(","):
            continue
        if found["link"] == "throughout":
            sentence = f"{before} throughout{after}"
        elif _names_a_part(before) if found["link"] == "of" else last not in _NEEDS_A_PLACE:
            if last in ("visible", "present"):
                before = _ALREADY_THERE.sub(r"\1", before)
            sentence = before + after
    return sentence
