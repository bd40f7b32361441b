"""How the LoRA checks read a caption: as segments between commas, and words within them.

Unlike the units of the surface measures, a word keeps its hyphens and underscores, since
`close-up` and `blue_hair` are each one tag. In scripts written without spaces, a word is one
character, or one run of Japanese kana.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from recap.audit.lora.vocabulary import names_nothing
from recap.text.units import combining_marks

Words = tuple[str, ...]
Span = tuple[int, int]

_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_HIRAGANA = "\u3041-\u3096"
_KATAKANA = "\u30a1-\u30fa\u30fc\uff66-\uff9f"
_SOUTHEAST_ASIAN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED = _HAN + _HIRAGANA + _KATAKANA + _SOUTHEAST_ASIAN
_INNER_MARKS = "'’‘_–—-"
_BEYOND_LATIN = re.compile("[^\x00-\u02ff\u2000-\u20cf]")
_PLAIN_MARKS = (("’", "'"), ("‘", "'"), ("–", "-"), ("—", "-"))
CHOICE = re.compile(r"\{[^{}]*\|[^{}]*\}")  # kohya's {a|b}
_FULL_STOP = re.compile(r"\.(?=\s|$)")
_ASCII_ENDS = (";", "\n", "\r", "|||")
_ALL_ENDS = (*_ASCII_ENDS, *"、。，；،؛।")


class Located(NamedTuple):
    word: str
    start: int
    end: int
    segment: int


def normalise(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        for mark, plain in _PLAIN_MARKS:
            text = text.replace(mark, plain)
    return text.lower()


def word_pattern(text: str, also: str = "") -> re.Pattern[str]:
    """Matches a word of `text`, or else `also`. The pattern for all scripts is slow to build."""
    is_latin = text.isascii() or not _BEYOND_LATIN.search(text)
    return _word_pattern(is_latin, also)


@cache
def _word_pattern(is_latin: bool, also: str) -> re.Pattern[str]:
    if is_latin:
        return re.compile(rf"[^\W_][\w{_INNER_MARKS}]*(?<![{_INNER_MARKS}]){also}")
    letter, marks = rf"[^\W_{_UNSPACED}]", combining_marks()
    return re.compile(
        rf"{letter}+(?:[{marks}]+|[{_INNER_MARKS}]*{letter}+)*"
        rf"|[{_HAN}]|[{_HIRAGANA}]+|[{_KATAKANA}]+|(?=\w)[{_SOUTHEAST_ASIAN}][{marks}]*{also}"
    )


def words(text: str) -> Words:
    plain = normalise(text)
    return tuple(word_pattern(plain).findall(plain))


def segments(text: str) -> list[str]:
    """The tags of a tag list, or the clauses of prose, normalised."""
    return list(filter(None, map(trimmed, pieces(text))))


def pieces(text: str) -> list[str]:
    """The segments before they are trimmed. Some are blank."""
    return _ends_as_commas(normalise(text)).split(",")


def trimmed(piece: str) -> str:
    return " ".join(piece.split()).strip(". ")


def is_unspaced(text: str) -> bool:
    """Whether the text holds a script that is written without spaces."""
    return bool(not text.isascii() and _BEYOND_LATIN.search(text) and _unspaced().search(text))


def joined(term: Sequence[str]) -> str:
    """Words as they are written together."""
    text = " ".join(term)
    return _space_in_unspaced().sub("", text) if is_unspaced(text) else text


def parts(term: Sequence[str]) -> Words:
    """The words with each `blue_hair` taken apart."""
    return tuple(part for word in term for part in word.split("_") if part)


def core_of(term: str) -> str:
    """What a run of words is about: "soft lighting" for "in soft lighting"."""
    each = term.split()
    named = [place for place, word in enumerate(each) if not names_nothing(word)]
    return " ".join(each[named[0] : named[-1] + 1]) if named else term


def holds(whole: Sequence[str], part: Sequence[str]) -> bool:
    """Whether `part` is a run of the words of `whole`."""
    return f" {' '.join(part)} " in f" {' '.join(whole)} "


def located_words(caption: str) -> Iterator[Located]:
    """Each word, with its place in the caption as the user wrote it."""
    marked = _ends_as_commas(caption)
    segment = end = 0
    for found in word_pattern(caption).finditer(caption):
        segment += "," in marked[end : found.start()]
        end = found.end()
        yield Located(normalise(found[0]), found.start(), end, segment)


def find_term(caption: str, term: str) -> list[Span]:
    """Where a caption holds a term: in any case, with spaces or underscores, in one segment."""
    wanted, most_segments = parts(words(term)), len(segments(term))
    located = list(located_words(caption))
    spans: list[Span] = []
    for place, first in enumerate(located):
        if (
            not wanted
            or not first.word.startswith(wanted[0])
            or (spans and first.start < spans[-1][1])
        ):
            continue
        found: Words = ()
        for last in located[place : place + len(wanted)]:
            found += parts([last.word])
            if found == wanted and last.segment - first.segment < most_segments:
                spans.append((first.start, last.end))
    return spans


def _ends_as_commas(text: str) -> str:
    """The same length, with commas for whatever ends a segment, the marks of `{a|b}` included."""
    if "|" in text:
        text = CHOICE.sub(lambda found: re.sub("[{|}]", ",", found[0]), text)
    text = _FULL_STOP.sub(",", text)
    for end in _ASCII_ENDS if text.isascii() else _ALL_ENDS:
        if end in text:
            text = text.replace(end, "," * len(end))
    return text


@cache
def _unspaced() -> re.Pattern[str]:
    return re.compile(f"[{_UNSPACED}]")


@cache
def _space_in_unspaced() -> re.Pattern[str]:
    return re.compile(f"(?<=[{_UNSPACED}]) | (?=[{_UNSPACED}])")
