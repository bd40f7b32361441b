"""Takes out clauses and sentences of mood or guesswork, but only those that name nothing new."""

import re
from collections.abc import Collection, Iterator, Sequence

from recap.loop.edits.grammar import cased_like, third_person
from recap.loop.edits.vocabulary import (
    MOOD_NOUNS,
    MOOD_OR_LOOK,
    SETTING_NOUNS,
    adds_a_fact,
    is_action,
    words_of,
)
from recap.text.frames import IMAGE
from recap.text.words import word_set

Said = Sequence[Collection[str]]

_EFFECT_VERBS = word_set(
    "add create enhance contribute make give evoke convey lend provide offer exude emphasize "
    "complement bring"
)
_GUESS_VERBS = word_set("suggest indicate imply hint")
_MODALS = word_set("might may could")
_ADVERBS = word_set("possibly likely probably perhaps presumably")
_MOODS = word_set("atmosphere mood ambiance ambience vibe feel feeling impression")
_PARTICIPLES = word_set("showcasing highlighting capturing") | {
    verb.removesuffix("e") + "ing" for verb in _EFFECT_VERBS | _GUESS_VERBS
}
_FINITE = _MODALS | {f for verb in _EFFECT_VERBS | _GUESS_VERBS for f in (verb, third_person(verb))}
_GUESSES = (_MODALS | _ADVERBS).union(
    *((verb, third_person(verb), verb.removesuffix("e") + "ing") for verb in _GUESS_VERBS)
)
CUES = _PARTICIPLES | _FINITE | _ADVERBS | _MOODS

# What stands between a clause's start and its cue word. Each is searched in a short stretch.
_BEFORE_PARTICIPLE = re.compile(r",?(?: (?:and|while|further|all|thus|possibly|likely))?$")
_BEFORE_FINITE = re.compile(r",? (?:which|that|who|and|(?<=, )this)(?: also| further)?$")
_BEFORE_ADVERB = re.compile(r",(?: most)?$")
_BEFORE_MOOD = re.compile(r",? (?:and|with) (?:the|an?)(?: [a-z]+,?){0,4}$")
_LINKS = {
    **dict.fromkeys(_PARTICIPLES, (_BEFORE_PARTICIPLE, 11)),
    **dict.fromkeys(_FINITE, (_BEFORE_FINITE, 16)),
    **dict.fromkeys(_ADVERBS, (_BEFORE_ADVERB, 6)),
    **dict.fromkeys(_MOODS, (_BEFORE_MOOD, 50)),
}
_NEXT_CLAUSE = re.compile(r",(?= (?:and (?:an?|the|there|it)|while|with|but|[a-z]+ing)\b)")
_MAIN_VERB = re.compile(r", (?=(?:is|are|has|have|sits|stands|rests|lies|hangs)\b)")
_STATEMENT = re.compile(
    rf"(?:The|This) (?:overall \w|(?:entire |whole )?{IMAGE}\b)"
    r"|It(?: is|['’]s) (?:difficult|hard|unclear|not (?:clear|possible))"
)
_MOOD_STATEMENT = re.compile(
    rf"(?:The|This|An?|There is an?|It has an?) (?:[a-z]+,? ){{0,3}}?(?:{'|'.join(sorted(_MOODS))})"
)
_DETAIL = re.compile(r", with (?=(?:an?|two|several|some|many|no)\b)")
_NOT_IN_SUBJECT = word_set("is are has have that which who to can as while")
_INTRODUCES = re.compile(r"(?:An?|Two|Three|Several|Some) [^,]*$")
_UNFINISHED = word_set("is are was were be been and or but of to by for a an the while with also")


def without_filler_clause(sentence: str, cues: Collection[str], others: Said) -> str:
    """The sentence less one clause such as ", adding a touch of charm"."""
    for place, cue in _places(sentence, cues):
        link, reach = _LINKS[cue]
        if found := link.search(sentence, max(0, place - reach), place):
            for span, kept in _ways_to_cut(sentence, found.start()):
                if _is_filler(span, cue, kept, others):
                    return kept
    return sentence


def without_filler_statement(sentence: str, cues: Collection[str], others: Said) -> str:
    """What is worth keeping of a sentence about mood or effect; often nothing."""
    about_mood = not _MOODS.isdisjoint(cues)
    if _STATEMENT.match(sentence) or (about_mood and _MOOD_STATEMENT.match(sentence)):
        harmless = MOOD_OR_LOOK if about_mood else frozenset()
        if not adds_a_fact(words_of(sentence), others, harmless):
            return ""
        detail = _DETAIL.search(sentence)
        if detail and not adds_a_fact(words_of(sentence[: detail.start()]), others, harmless):
            return cased_like(sentence[detail.end() :], sentence)
    for place, cue in _places(sentence, _FINITE.intersection(cues))[:1]:
        subject = sentence[:place].removesuffix(" also").removesuffix(" further")
        words = words_of(subject)
        is_subject = words and _NOT_IN_SUBJECT.isdisjoint(words) and words[-1] != "and"
        if is_subject and _is_filler(sentence[place:], cue, subject, others):
            if not adds_a_fact(words, others):
                return ""
            if _INTRODUCES.match(subject):
                return subject + "."
    return sentence


def _places(sentence: str, cues: Collection[str]) -> list[tuple[int, str]]:
    return sorted([(place, cue) for cue in cues if (place := sentence.find(f" {cue}")) > 0])


def _ways_to_cut(sentence: str, start: int) -> Iterator[tuple[str, str]]:
    """Each span that a clause at `start` may cover, with the sentence that would be left."""
    head = sentence[:start]
    if " " not in head or head.rpartition(" ")[2] in _UNFINISHED:
        return
    if sentence[start] != "," and head.rpartition(",")[2].startswith(" with the "):
        return  # ", with the cat adding charm" would leave ", with the cat"
    if sentence[start] == "," and (verb := _MAIN_VERB.search(sentence, start + 1)):
        yield sentence[start : verb.start()], f"{head} {sentence[verb.end() :]}"
        return
    body = sentence.rstrip(".!")
    if not head.startswith("The ") or head.count(" ") > 2:  # "The colors." is no sentence
        yield body[start:], head + sentence[len(body) :]
    if following := _NEXT_CLAUSE.search(sentence, start + 1):
        yield sentence[start : following.start()], head + sentence[following.start() :]


def _is_filler(span: str, cue: str, kept: str, others: Said) -> bool:
    words = words_of(span)
    is_guess = cue in _GUESSES
    about_setting = span[0] == "," and not SETTING_NOUNS.isdisjoint(words)
    if not is_guess and not about_setting and MOOD_NOUNS.isdisjoint(words):
        return False
    # A guessed action is no visual fact.
    harmless = [word for word in words if is_action(word)] if is_guess else MOOD_OR_LOOK
    return not adds_a_fact(words, [words_of(kept), *others], harmless)
