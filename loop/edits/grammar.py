"""The little grammar that keeps an edited sentence well formed."""

import re

from recap.text.words import word_set

_VOWEL_SOUND = re.compile(r"(?i)(?!uni|use|usu|eu|one\b)[aeiou8]|hour|honest")
_ORDINARY_WORD = re.compile(r"(?=[^\W\dA-Z_]+\b)[b-df-hj-np-tv-xz]*[^\Wb-df-hj-np-tv-xz]")
_STARTS_A_SENTENCE = re.compile(r"(?:An?|The|Two|Three|Four|Several|Some|In|On|There) ")
_ONE = word_set("a an one another this that each it he she")
_MANY = word_set(
    "two three four five six seven eight nine ten several many multiple numerous various both "
    "these those they few others"
)
_PLURALS = word_set("people men women children feet teeth geese cattle")
_SAME_IN_PLURAL = word_set("sheep fish deer aircraft some all more which that who")
_AFTER_HEAD = re.compile(
    r" (?:of|with|in|on|at|from|near|for|that|who|[a-z]+ing(?= (?:an?|the)\b))\b"
)
_COLLECTIVE = re.compile(r"a (?:few|couple|number|lot|total)\b")
_COLOUR_PAIR = re.compile(r"\b(black|white|red|blue|green|yellow|brown|gray|orange) and ")


def with_article(phrase: str) -> str:
    return f"{'an' if _VOWEL_SOUND.match(phrase) else 'a'} {phrase}"


def cased_like(text: str, original: str) -> str:
    """The text with a capital if the original had one, unless it starts like "sks1" or "iPad"."""
    if original[:1].isupper() and _ORDINARY_WORD.match(text):
        return text[0].upper() + text[1:]
    return text


def without_capital(text: str) -> str:
    """For text that no longer starts a sentence. Only words that cannot be names are lowered."""
    return text[0].lower() + text[1:] if _STARTS_A_SENTENCE.match(text) else text


def be_for(subject: str) -> str | None:
    """The "is" or "are" that agrees with a noun phrase, or None where that is in doubt."""
    subject = _COLOUR_PAIR.sub(r"\1 ", subject.lower())
    words = _AFTER_HEAD.split(subject, 1)[0].split()
    if not words:
        return None
    if "and" in words or words[0] in _MANY or _COLLECTIVE.match(subject):
        return "are"
    if " and " in subject or words[-1] in _SAME_IN_PLURAL or not words[-1].isascii():
        return None
    if words[0] in _ONE:
        return "is"
    if words[-1] in _PLURALS or re.search(r"[^sui']s$", words[-1]):
        return "are"
    return "is" if len(words) <= 3 else None


def third_person(verb: str) -> str:
    if verb == "have":
        return "has"
    if re.search(r"[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "o")) else "s")
