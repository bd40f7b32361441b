"""Takes hedges out of a sentence: "appears to be sitting" becomes "is sitting"."""

import re
from collections.abc import Callable

from recap.loop.edits.grammar import be_for, cased_like, third_person, with_article
from recap.text.words import word_set

_APPEARS = word_set("appears appear seems seem appearing looks")
_ADVERBS = word_set("possibly likely probably perhaps presumably seemingly apparently maybe")
_MODALS = word_set("might may could")
CUES = _APPEARS | _ADVERBS | _MODALS

# Without its hedge such a sentence would assert what its writer said they could not see.
_REAL_DOUBT = re.compile(r"\b(?:not (?:clear|fully visible|clearly visible)|unclear)\b.*, but\b")
_WHAT_APPEARS = re.compile(r"\b[Ww]hat (?:(?:appears?|seems?) to be|looks like) ")
_IT_APPEARS = re.compile(
    r"(?:^It|(?<=, )it|(?<=and )it) (?:(?:appears|seems|is (?:likely|possible)) "
    r"(?:that|as if|as though)|(?:seems|looks) like(?= (?:they|he|she|it|there)\b)) "
)
_APPEARS_TO = re.compile(r" (?:also )?(?:appear|seem)(s|ing)? to ([a-z]+)\b")
_APPEARS_SO = re.compile(
    r" (?:appear|seem)(s)? (?=(?:quite |slightly |very |well[ -]|relatively |somewhat )?"
    r"(?:[a-z]+(?:ful|ous|ive|less|ed|ant|ent|ble|[^aeioulbn]y)|calm|clean|clear|old|young|worn"
    r"|soft|fresh|lively|friendly|sunny|wet|dry|dark|bright|warm|cold|smooth|rough|quiet|serene"
    r"|modern|ripe|alert|asleep|white|black|green|blue|brown|gr[ae]y|large|small)\b)"
)
_NO_VERB = re.compile(r"(?:the|an?|his|her|its|their|them|him|us|me|[a-z]+ly)$")
_HELPED = re.compile(r"\b(?:not|n['’]t|to|may|might|can|could|would|do|does|it|them|ma[kd]\w+ .*)$")
_ADVERB = re.compile(
    r"\b(?=[AaPpLlMmSsqv])(?P<article>[Aa]n? )?"
    r"(?<!\bnot )(?<!\bmore )(?<!\bless )\b(?:(?:most|quite|very) )?"
    r"(?i:possibly|likely|probably|perhaps|presumably|seemingly|apparently|maybe)"
    r"(?: to be(?= )(?P<to_be>))?,? (?!to\b|that\b)(?P<next>\S+)"
)
_MODAL = re.compile(r" (?:might|may|could)( also)? be (?!seen\b)")
_SUBJECT = re.compile(
    r"(?i)(?:^|\bthat |, |\b(?=(?:it|he|she|they) ?$))"
    r"((?:it|he|she|they|this|(?:the|these|this)(?: (?!that\b)[a-z-]+){1,3}))$"
)


def unhedge(sentence: str, words: set[str]) -> str:
    if _REAL_DOUBT.search(sentence):
        return sentence
    edited = sentence
    for cues, needed, pattern, replacement in _RULES:
        if not words.isdisjoint(cues) and needed in edited:
            edited = pattern.sub(replacement, edited)
    return cased_like(edited, sentence)


def _plain_verb(found: re.Match[str]) -> str:
    form, verb = found.groups()
    also = " also" if found[0].startswith(" also") else ""
    if _NO_VERB.match(verb) or (not form and _HELPED.search(found.string, 0, found.start())):
        return found[0]
    if form == "ing":
        return "" if verb == "be" else found[0]
    if verb == "be":
        return (" is" if form else " are") + also
    return f"{also} {third_person(verb) if form else verb}"


def _plain_state(found: re.Match[str]) -> str:
    if found[1]:
        return " is "
    return found[0] if _HELPED.search(found.string, 0, found.start()) else " are "


def _without_adverb(found: re.Match[str]) -> str:
    if found["to_be"] is not None and not found.string.endswith(("is ", "are "), 0, found.start()):
        return found[0]
    if found["article"]:
        return cased_like(with_article(found["next"]), found["article"])
    return found["next"]


def _without_modal(found: re.Match[str]) -> str:
    subject = _SUBJECT.search(found.string, 0, found.start())
    verb = be_for(subject[1]) if subject and not found[1] else None
    return f" {verb} " if verb else found[0]


_Replacement = str | Callable[[re.Match[str]], str]
# A pattern is tried only on a sentence with one of its cue words and its piece of text.
_RULES: tuple[tuple[frozenset[str], str, re.Pattern[str], _Replacement], ...] = (
    (word_set("what"), "hat ", _WHAT_APPEARS, ""),
    (word_set("it"), "t ", _IT_APPEARS, ""),
    (_APPEARS, " to ", _APPEARS_TO, _plain_verb),
    (_APPEARS, " appear", _APPEARS_SO, _plain_state),
    (_APPEARS, " seem", _APPEARS_SO, _plain_state),
    (_ADVERBS, " ", _ADVERB, _without_adverb),
    (_MODALS, " be ", _MODAL, _without_modal),
)
