"""The tokenizer of every text measure.

A unit is a run of letters and digits, with their combining marks and inner apostrophes, after NFKC
and lower-casing. Tokenizing is done by blanking: all that is not part of a unit becomes a space, so
that one caption is a `split` away from its units and a million need no string for each word.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

# Lower-cases ASCII and blanks its punctuation. Other bytes have been through `_blank_unicode`.
_BLANK_ASCII = bytes(
    ord(chr(byte).lower()) if chr(byte).isalnum() or chr(byte) == "'" else 32 for byte in range(128)
) + bytes(range(128, 256))
_OUTER_APOSTROPHE = re.compile(rb"'(?:(?<![^ ']')|(?![^ ']))")


def units(text: str) -> list[str]:
    """The units of one text."""
    return blank([text])[0].decode().split()


def blank(texts: Iterable[str]) -> tuple[bytes, list[int]]:
    """The units of all the texts in UTF-8 with only spaces between them, and each text's size.

    Text i starts at `sum(sizes[:i]) + i`: one more space separates it from the text before.
    """
    parts = [(text if text.isascii() else _blank_unicode(text)).encode() for text in texts]
    joined = b" ".join(parts).translate(_BLANK_ASCII)
    return _OUTER_APOSTROPHE.sub(b" ", joined), list(map(len, parts))


def split_lead(text: str, lead: tuple[str, ...]) -> tuple[str, str]:
    """Cut a caption in two after the trigger and class words (`lead`) that it starts with."""
    found = _lead_pattern(lead).match(text)
    return (found[0], text[found.end() :]) if found else ("", text)


def _blank_unicode(text: str) -> str:
    simple = text.replace("\u2019", "'")
    for mark in "\u201c\u201d\u2018\u2013\u2014":  # most English is ASCII but for these
        simple = simple.replace(mark, " ")
    if simple.isascii():
        return simple
    plain = unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("_", " ")
    return _outside_units().sub(" ", plain.lower())


@cache
def combining_marks() -> str:
    """The combining marks of the Basic Multilingual Plane, as the inside of a character class."""
    characters = map(chr, range(0x300, 0x10000))
    return "".join(c for c in characters if unicodedata.category(c)[0] == "M")


@cache
def _outside_units() -> re.Pattern[str]:
    """A symbol beyond ASCII, or a mark that follows no letter, and the marks after either."""
    marks = combining_marks()
    return re.compile(rf"[^\x00-\x7f\w](?:(?<![{marks}])|(?<![\w{marks}].))[{marks}]*")


@lru_cache(maxsize=64)
def _lead_pattern(lead: tuple[str, ...]) -> re.Pattern[str]:
    spellings = {r"[\W_]+".join(map(re.escape, units(term))) for term in lead}
    spellings |= {re.escape(term.strip()) for term in lead}
    longest_first = sorted(filter(None, spellings), key=lambda spelling: (-len(spelling), spelling))
    term = "|".join(longest_first) or "(?!)"
    whole_word = r"(?![^\W_]|['\u2019][^\W_])"
    return re.compile(rf"(?:[\W_]*?(?:{term}){whole_word})+[\s,.;:!|>\])}}_-]*", re.IGNORECASE)
