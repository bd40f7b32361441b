"""Cut a caption into tokens that know their place in it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import msgspec

from recap.audit.claims.lexicon import FIXED_TAGS, VISIBLE, Entry, look_up
from recap.text.literals import term_pattern

_TOKEN = re.compile(
    r"""
    \ ?(?:
      (?P<plain>[a-z]++(?=[\ ,.]))  # most words, by a short way
    | (?P<UNQUOTED>(?=[A-Z]{2})(?:(?<=reads\ )|(?<=says\ )|(?<=reading\ )|(?<=word\ )|(?<=words\ )
        |(?<=text\ )|(?<=letters\ ))[A-Z\d]+(?:\ [A-Z\d]{2,}\b)*\b)
    | (?P<WILDCARD>__\w[\w/-]{0,80}?__)
    | (?P<word>\d+(?:[.,:]\d+)+ | \d+(?=(?:girl|boy)s?\b)
        | [^\W_]+(?:(?:-|['’](?![sS]\b(?!-)))[^\W_]+ | [\u0300-\u036f]+[^\W_]*)* | &)
    | (?P<COMMA>,)
    | (?P<STOP>(?:(?<!\b[A-Z])(?<!\bSt)(?<!\bMr)\.|[!?])+(?!\w) | \n)
    | (?P<GEN>(?<=\w)['’][sS]\b | (?<=s)['’](?!\w))
    | (?P<QUOTE>(?<!\d)"[^"\n]{1,300}" | “[^”\n]{1,300}” | (?<!\w)['‘]\w[^\n]{0,80}?['’](?!\w))
    | (?P<SYNTAX>\{[^{}\n]{0,200}\} | \[[\w ]{1,40}\] | <[^<>\n]{1,100}>)
    | (?P<ASIDE>\\\([^()\n]{0,80}\\\) | (?<=\w\ )\([^()\n|;:{\[<]{0,200}\))
    | (?P<weight>:\d*\.?\d+(?=\)))
    | (?P<BREAK>[;|—–]+ | :(?!\w) | (?<=\ )-+(?=\ ))
    )
    """,
    re.VERBOSE,
)
_NO_ENTRY = Entry("", "", False, "", "", "")


class Token(msgspec.Struct, eq=False, gc=False):
    word: str  # lower case; a fixed phrase such as "in front of" is one token
    tag: str
    start: int
    end: int
    entry: Entry
    protected: bool = False  # part of a trigger, a class word or trainer syntax


EDGE = Token("", "STOP", 0, 0, _NO_ENTRY)  # what lies before the first token and after the last


def _index_phrases() -> dict[tuple[str, str], list[list[str]]]:
    """Fixed phrases by their first two words, longest first."""
    index = defaultdict(list)
    for words in sorted((phrase.split() for phrase in FIXED_TAGS), key=len, reverse=True):
        if len(words) > 1:
            index[words[0], words[1]].append(words)
    return dict(index)


_PHRASES = _index_phrases()


def tokenize(caption: str, protect: Iterable[str] = ()) -> list[Token]:
    tokens: list[Token] = []
    for found in _TOKEN.finditer(caption):
        group = found.lastgroup or ""
        text, (start, end) = found[group], found.span(group)
        if group == "plain" or group == "word":
            word = text if group == "plain" else text.lower().replace("’", "'")
            entry = look_up(word)
            tokens.append(Token(word, entry.tag, start, end, entry))
        elif group == "UNQUOTED":
            tokens.append(Token(f'"{text}"', "QUOTE", start, end, _NO_ENTRY))
        elif group in ("SYNTAX", "WILDCARD"):
            tokens.append(Token(text, "NAME", start, end, _NO_ENTRY, protected=True))
        elif group == "ASIDE" and tokens:  # it stays or goes with the word before it
            tokens[-1].end = end
        elif text in ("|||", ";;;"):  # kohya's separators
            tokens.append(Token(text, "STOP", start, end, _NO_ENTRY, protected=True))
        elif group.isupper() and group != "ASIDE":
            tokens.append(Token(text, group, start, end, _NO_ENTRY))
    tokens = _join_phrases(tokens)
    if terms := tuple(protect):
        for found in term_pattern(terms).finditer(caption):
            _protect(tokens_in(tokens, *found.span()))
    return tokens


def tokens_in(tokens: list[Token], start: int, end: int) -> list[Token]:
    first = bisect_right(tokens, start, key=lambda token: token.end)
    return tokens[first : bisect_left(tokens, end, key=lambda token: token.start)]


def _join_phrases(tokens: list[Token]) -> list[Token]:
    words = [token.word for token in tokens]
    joined: list[Token] = []
    done = 0
    for at, pair in enumerate(pairwise(words)):
        if pair in _PHRASES and at >= done:
            for phrase in _PHRASES[pair]:
                if words[at : at + len(phrase)] == phrase:
                    joined += tokens[done:at]
                    done = at + len(phrase)
                    word = " ".join(phrase)
                    entry = look_up(word)
                    joined.append(
                        Token(word, entry.tag, tokens[at].start, tokens[done - 1].end, entry)
                    )
                    break
    return joined + tokens[done:]


def _protect(term: list[Token]) -> None:
    """Make a term one noun phrase. A class word keeps its meaning, as in "Ron the dog"."""
    for token in term:
        token.protected = True
        is_class_word = token is term[-1] and token.tag == "NOUN" and token.entry.kind in VISIBLE
        if not is_class_word and token.entry is not _NO_ENTRY:
            token.tag = "NAME"
