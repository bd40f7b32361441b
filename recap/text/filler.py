"""Clauses and sentences that describe nothing: talk of mood, and a model's guesses and absences."""

import re

from recap.text.endings import split_sentences
from recap.text.frames import IMAGE, SHOWS
from recap.text.literals import STAND_IN

MOOD_ADJECTIVE = (
    "(?:appealing|artistic|beautiful|breathtaking|bustling|calm|calming|captivating|casual|charming"
    "|cheerful|comfortable|cozy|delightful|dramatic|dynamic|elegant|enchanting|energetic|engaging"
    "|enjoyable|exciting|friendly|harmonious|heartwarming|homey|idyllic|interesting|intimate"
    "|intriguing|inviting|joyful|lively|lovely|overall|peaceful|picturesque|playful|pleasant"
    "|pleasing|relaxed|relaxing|serene|soothing|striking|stunning|tranquil|unique|vibrant|visual"
    "|warm|welcoming|whimsical)"
)
_MOOD = "(?:atmosphere|ambi[ae]nce|mood|vibe|feel|feeling|impression)"
_QUALITY = (
    f"(?:{_MOOD}|aesthetic|appeal|beauty|calm|charm|coziness|drama|elegance|excitement"
    "|interest|intrigue|peace|serenity|sophistication|tranquility|whimsy)"
)
_ADJECTIVES = f"(?:{MOOD_ADJECTIVE},? (?:and )?)*"
_EFFECT = (
    f"(?:an? |the |its )?{_ADJECTIVES}(?:{MOOD_ADJECTIVE} touch|{_QUALITY}"
    f"|(?:sense|touch|air|element|feeling) of (?:{_QUALITY}|warmth))(?: and {_QUALITY})?"
    "(?: (?:to|in|of|for) the (?:overall )?(?:scene|image|composition|setting|picture|photo))?"
)
_CAUSING = "(?:add|creat|enhanc|contribut|evok|convey|lend|giv|exud)"
_CLAUSE = f", (?:which )?{_CAUSING}(?:ing|e?s) (?:to |the (?:scene|image) |it )?{_EFFECT}"
_SENTENCE = (
    f"(?:Overall, the|The) (?:(?:overall )?{_MOOD}(?: (?:of|in) the (?:scene|image))? is "
    f"{_ADJECTIVES}{MOOD_ADJECTIVE}|(?:overall )?(?:scene|image) (?:has|{_CAUSING}e?s) {_EFFECT})"
)
_MAIN_VERB = "(?:is|are|has|have|sits|stands|rests|lies|hangs) "
# Every word of a match is on the lists above, so no thing, number or action can be in one.
PATTERN = rf"{_CLAUSE}(?:\.|, {_MAIN_VERB})|\.[ \n]+{_SENTENCE}\."

_GUESS = (
    r",? (?:(?:possibly|likely) )?(?:suggesting|implying|which (?:suggest|indicate)s?)\b"
    r"|, (?:(?:most )?(?:possibly|likely|probably|perhaps|presumably)|indicating|judging by)\b"
    r"|(?<!\bsign)(?<!\bsigns)(?<!\barrow) indicating\b|, as (?:if|though)\b"
    r"|,? as (?:indicated|suggested|evidenced) by\b"
    r"|, (?:which|and it|but it) (?:could|might|may) be\b"
)
_ABSENCE = r", (?:with no|without any|(?:as|and|but) there (?:is|are) no)\b"
_COMMENT = (
    rf",? and the (?:overall )?{_MOOD}\b|, where (?:\w+ ){{1,2}}can\b"
    rf"|, (?:which |and )?(?:contribut|evok|convey|enhanc|emphasiz)(?:ing|e?s)\b"
    rf"|, (?:which |and )?(?:{_CAUSING}|provid|mak)(?:ing|e?s)\b"
    rf"(?= to\b|[^,.]*\b(?:{_QUALITY}|sense|touch of|scene|image|composition)\b)"
)
_GOES_ON = rf",(?= (?:and (?:an?|the|there)|while|with(?! no\b)|but) )|(?P<verb>,)(?= {_MAIN_VERB})"
_LIGHT = r"\b(?:(?:sun|day)?light(?:ing)?|glow|shadows?|shade|bokeh|reflections?|lit)\b"
_ASIDE_SENTENCE = (
    r"(?:In the \w+, t|T)here (?:is|are) no\b|No other\b|The presence of\b"
    r"|It(?: is|['’]s) (?:difficult|hard|unclear|likely|possible)"
    r"|The [\w ]+ is not (?:clear|clearly visible|visible|fully visible)\b"
    rf"|The (?:overall )?\w+ gives off\b|(?:Overall, t|T)he (?:overall |general )?{_MOOD}\b"
    rf"|The \w+ has an? (?:[\w-]+,? ){{1,3}}{_MOOD}\b"
    rf"|(?:Overall, t|T)h(?:e|is) (?:overall )?{IMAGE} (?:{SHOWS}|conveys|evokes) (?:an?|the) "
    r"(?:[\w-]+,? ){0,3}?"
    r"(?:moment|essence|routine|environment|sense|atmosphere|beauty|spirit|thrill|joy|excitement)\b"
    r"|(?:The|This|These|Their|His|Her|Its)(?: (?!is |are )[\w'’-]+){0,9}? (?:suggest|indicate)s? "
)
_UNFINISHED = r"(?:^\S*|\b(?:is|are|and|or|but|of|to|an?|the|with|while|also))$"


def without_filler(text: str) -> str:
    """Take out what `PATTERN` finds, such as ", adding a touch of charm"."""
    text = re.sub(rf"(?<=\.)[ \n]+{_SENTENCE}\.", "", text)

    def cut(found: re.Match[str]) -> str:
        sentence = text[: found.start()].rpartition(". ")[2]
        # "The lamp, adding charm." and "In the corner, adding charm, is a lamp" need their clause.
        is_needed = re.fullmatch(r"The \w+|\w+" if found[0][-1] != "," else r".*,.*", sentence)
        return found[0] if is_needed else ""

    return re.sub(rf"{_CLAUSE}(?:(?=\.)|,(?= {_MAIN_VERB}))", cut, text)


def without_asides(text: str) -> str:
    """Take guesses, absences and comments out of a caption that recap wrote, whatever they name.

    Only whole later sentences and trailing clauses go. What they say of light stays.
    """
    first, *later = sentences = split_sentences(text)
    kept = [s for s in later if re.search(STAND_IN, s) or not re.match(_ASIDE_SENTENCE, s)]
    edited = [_without_aside(sentence) for sentence in (first, *kept)]
    return text if edited == sentences else " ".join(edited)


def _without_aside(sentence: str) -> str:
    for aside in re.finditer(f"{_GUESS}|{_ABSENCE}|(?P<comment>{_COMMENT})", sentence):
        goes_on = re.compile(_GOES_ON).search(sentence, aside.end())
        end = goes_on.start() if goes_on else len(sentence.rstrip(".!"))
        head, clause = sentence[: aside.start()], sentence[aside.start() : end]
        tells_light = aside["comment"] and re.search(_LIGHT, clause)
        is_in_a_list = goes_on and ", " in clause[1:]
        if not (
            tells_light
            or is_in_a_list
            or re.search(STAND_IN, clause)
            or re.search(_UNFINISHED, head)
        ):
            head = re.sub(r",([\"”])$", r"\1", head)  # the clause's comma stood in a quotation
            return head + sentence[end + bool(goes_on and goes_on["verb"]) :]
    return sentence
