"""What no prompt holds, even where it names something: guesses, absences and talk of mood.

Only for captions that recap wrote. Light, weather and the time of day stay.
"""

import re

from recap.loop.edits.grammar import cased_like, with_article
from recap.loop.edits.vocabulary import MOOD_NOUNS, words_of
from recap.text.frames import IMAGE, SHOWS
from recap.text.literals import STAND_IN
from recap.text.words import word_set

_MOOD = r"(?:(?:overall|general) )?(?:atmosphere|mood|ambi[ae]nce|vibe|feel|impression)"
_GUESSING = (
    r"(?:(?:possibly|likely) )?(?:suggesting|indicating|implying|which (?:suggest|indicate)s?)"
)
_BECAUSE = r",? (?:as (?:indicated|suggested|evidenced) by|judging (?:by|from)|(?<=, )given) "
_EVIDENCE = re.compile(
    rf"{_BECAUSE}(?:the presence of |the (?=(?:\w+ )?light)|(?!the |its |his |her |their ))(?=\w)"
)
_TIME = re.compile(
    rf"(?:^The \w+(?: in the \w+)? (?:suggest|indicate)s|,? {_GUESSING})(?: that)?"
    r"(?: (?:it|this)(?:['’]s| is| might be| could be| was taken)(?: likely| currently)?)? "
    r"(?:during (?:the )?)?(?P<time>(?:an? )?(?:(?:early|late|bright|clear) )?"
    r"(?:(?:sunny|overcast|cloudy|rainy)(?: day)?|day(?:time|light)?|night(?:time)?|morning"
    r"|afternoon|evening|dusk|dawn|sunset|sunrise|winter))(?=[,.]|$)"
)
_WEATHER = re.compile(r"\b(?:overcast|cloudy|sunny|rainy)$")  # which needs no second word
_ASIDE = re.compile(
    rf",? {_GUESSING}\b|, (?:most )?(?P<adverb>possibly|likely|probably|perhaps|presumably)\b"
    r"|,? where (?:\w+ ){1,2}can\b|,? as (?:if|though)\b"
    rf"|{_BECAUSE}|, and the overall {IMAGE} (?:convey|evoke|suggest)s\b"
    r"|, (?:which|and it|but it) (?:could|might|may) be\b"
    r"|, (?:with no|without any|(?:as|and|but) there (?:is|are) no|focusing(?! on ))\b"
    rf"|,? and the {_MOOD}\b"
    r"|, (?:(?:which|and) )?(?P<effect>add|creat|enhanc|contribut|evok|convey|provid|showcas"
    r"|emphasiz|lend|giv|mak)(?:ing|e?s)\b"
)
_ALWAYS_EMPTY = word_set("add enhanc contribut evok convey provid showcas emphasiz")
_LIGHT = word_set("light lighting sunlight daylight glow shadow shadows shade bokeh reflection lit")
_GOES_ON = re.compile(
    r",(?= (?:and (?:an?|the|there)|while|with (?!no\b)|but|an? [^,]+, and ))"
    r"|(?P<verb>,)(?= (?:is|are|has|have|sits|stands|rests|lies|hangs)\b)"
)
_ADDS_TO = re.compile(r", where ((?:an?|two|some) [^,]+?) adds? (?:an? \w+ of|to) [^,.]+")
_PRESENCE = re.compile(
    r"The presence of ((?:an?|two|three|several|some) .+?),? (?:also |further )?"
    r"(?:add|suggest|indicate|create|enhance|contribute)s? "
)
_STATEMENT = re.compile(
    r"(?:In the \w+, t|T)here (?:is|are) no\b|No other\b"
    r"|It(?: is|['’]s) (?:difficult|hard|unclear|likely|possible)"
    r"|The [\w ]+ is not (?:clear|clearly visible|visible|fully visible)\b"
    r"|The (?:overall )?\w+ gives off\b"
    rf"|(?:Overall, t|T)he {_MOOD}\b|The \w+ has an? (?:[\w-]+,? ){{1,3}}{_MOOD}\b"
    rf"|(?:Overall, t|T)h(?:e|is) (?:overall )?{IMAGE} (?:{SHOWS}|conveys|evokes) (?:an?|the) "
    r"(?:[\w-]+,? ){0,3}?"
    r"(?:moment|essence|routine|environment|sense|atmosphere|beauty|spirit|thrill|joy|excitement)\b"
    r"|(?:The|This|These|Their|His|Her|Its)(?: (?!is |are )[\w'’-]+){0,9}? (?:suggest|indicate)s? "
)
_WORTH_KEEPING = re.compile(
    r",? and (?=the (?:\w+ ){1,2}(?:is|are) )|, but (?=there (?:is|are) )"
    r"|, with (?!(?:the|no|its|his|her|their) )"
)
_HOLDS_A_LITERAL = re.compile(STAND_IN)


def without_asides(sentence: str, first: bool) -> str:
    """The sentence less one aside; "" if it is nothing else."""
    statement = None if first else _STATEMENT.match(sentence)
    plain = sentence if statement else _EVIDENCE.sub(", with ", sentence)
    if (plain := _ADDS_TO.sub(r", with \1", plain)) != sentence:
        return plain
    if not first and (things := _PRESENCE.match(sentence)):
        return f"There {'is' if things[1][0] == 'a' else 'are'} {things[1]}."
    if time := _TIME.search(sentence):
        head, when = sentence[: time.start()], _as_a_setting(time["time"])
        said = f"{head} {when}" if head else f"It is {time['time']}"
        return (head if _WEATHER.search(head) else said) + sentence[time.end() :]
    if statement:
        rest = _WORTH_KEEPING.search(sentence, statement.end())
        if not _HOLDS_A_LITERAL.search(sentence, 0, rest.start() if rest else len(sentence)):
            return cased_like(sentence[rest.end() :], sentence) if rest else ""
    for aside in _ASIDE.finditer(sentence):
        goes_on = _GOES_ON.search(sentence, aside.end())
        end = goes_on.start() if goes_on else len(sentence.rstrip(".!"))
        head, span = sentence[: aside.start()], sentence[aside.start() : end]
        if head and not _HOLDS_A_LITERAL.search(span) and _says_little(aside, span, head):
            return head + sentence[end + bool(goes_on and goes_on["verb"]) :]
    return sentence


def _as_a_setting(time: str) -> str:
    if time.endswith(" day"):
        return f"on {time}" if time.startswith(("a ", "an ")) else f"on {with_article(time)}"
    if time.endswith(("sunny", "overcast", "cloudy", "rainy")):
        return f"in {time} weather"
    if time.endswith(("night", "dusk", "dawn", "sunset", "sunrise")):
        return f"at {time}"
    return f"on {time}" if time.startswith(("a ", "an ")) else f"in the {time}"


def _says_little(aside: re.Match[str], span: str, head: str) -> bool:
    words = words_of(span)
    if aside["adverb"]:  # "The light is warm, possibly from a lamp" says what the light is like
        return _LIGHT.isdisjoint(words_of(head))
    if aside["effect"]:
        about_mood = aside["effect"] in _ALWAYS_EMPTY or not MOOD_NOUNS.isdisjoint(words)
        return about_mood and _LIGHT.isdisjoint(words)
    return not head.endswith((" is", " are", " sign", " signs", " arrow"))
