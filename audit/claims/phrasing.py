"""Put a claim's words into a grammatical noun phrase."""

import re

from recap.audit.claims.lexicon import SINGULARS, WORDS, look_up
from recap.text.grammar import article

NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"),
    *("eighteen", "nineteen", "twenty"),
)
_PLURALS = {singular: plural for plural, singular in SINGULARS.items()}


def takes_article(noun: str) -> bool:
    entry = look_up(noun)
    return not (entry.plural or entry.kind == "stuff" or noun in WORDS["uncountable"])


def indefinite(words: str, noun: str) -> str:
    """`words`, whose head is `noun`, with "a" or "an" if that noun takes one."""
    return f"{article(words)} {words}" if takes_article(noun) else words


def read_number(word: str) -> int | None:
    if word.isascii() and word.isdigit() and len(word) < 3:
        return int(word)
    return NUMBER_WORDS.index(word) if word in NUMBER_WORDS else None


def text_phrase(text: str) -> str:
    return f'the text "{text}"'


def add_s(word: str) -> str:
    """The regular plural of a noun, which is also the singular of a verb."""
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "sh", "ch", "x")) or word in ("go", "do") else "s")


def pluralise(name: str) -> str:
    *modifiers, head = name.split()
    return " ".join([*modifiers, _PLURALS.get(head) or add_s(head)])
