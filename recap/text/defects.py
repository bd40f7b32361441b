"""What makes a text no caption: scaffolding, refusals, loops and cut-off endings.

The patterns mean the same to `re` and to Polars (no look-around, no back-references).
"""

import re
import zlib
from collections import Counter

from recap.text.endings import OPEN_WORDS

LIST = (
    r"(?m)^[ \t]*(?:[-*+•]|[0-9]{1,2}[.)])[ \t]+\S"
    r"|(?:^|[:.] )1[.)] [^\n]+ 2[.)] [A-Za-z*]"
)
MARKDOWN = (
    r"(?m)\*\*[^*\s][^*\n]*\*\*|^[ \t]*#{1,6}[ \t]+\S|```|\]\(https?://"
    r"|^\|[ :|]*-{3}[-:| ]*\r?$"
)
PREAMBLE = (
    r"(?i)^[\s*#]*(?:(?:sure|certainly|of course|okay|absolutely)(?: thing)?"
    r"(?:!|[,.] +(?:here|i)\b)"
    r"|(?:here|below)(?: is|['’]s| are) [^.:\n]{0,60}(?:caption|description|prompt|tags)"
    r"|(?:image )?(?:caption|description|prompt|answer|assistant)\**:)"
)
_CANNOT = (
    r"(?:can['’]?t|can ?not|won['’]t|will not|do not|don['’]t|(?:am )?(?:unable|not able) to"
    r"|must decline to)"
)
REFUSAL = (
    r"(?i)^[\s*]*(?:"
    r"(?:i(?:['’]m| am) (?:\w+ )?(?:sorry|afraid)|i apologi[sz]e|sorry|unfortunately|apologies)"
    r"(?:[.!]?\s*$|[,.!]? (?:but|i|there|no|as|this|that|the image|it)\b)"
    rf"|i(?:['’]m)? {_CANNOT} (?:\w+ )?(?:help|assist|see|view|provide|describe|generate|create"
    r"|fulfil+|comply|process|identify|access|analy[sz]e|caption|answer|do|have|feel|write)\b"
    r"|as an? (?:ai|(?:large |text-based )?language model)(?:,| (?:language|model|assistant|i)\b)"
    r"|(?:please|(?:could|can) you(?: please)?) (?:provide|upload|share|attach|send) "
    r"(?:me )?(?:with )?(?:the|an?|your) (?:image|picture|photo)"
    r"|(?:there is )?no (?:image|picture|photo) (?:(?:was|is|has been) )?(?:provided|attached)"
    r"|(?:it (?:seems|looks|appears) (?:like |that )?)?you (?:haven['’]t|have not|didn['’]t"
    r"|did not|forgot to) (?:provide|upload|attach|share|include))"
)
# A missing full stop proves nothing. The last words must promise more.
CUT_OFF = (
    rf"(?:[\w,] (?:{'|'.join(sorted(OPEN_WORDS))})"
    r"| an? (?:large|small|big|tall|wooden|bright|few|single|slightly [a-z]+),?"
    r"|\b(?:sitting|standing|lying|resting|placed|located|positioned|seen|visible|surrounded)"
    r" (?:in|on|at|by|near)"
    r"|\w[.!?]\s+(?:An|The(?: overall)?(?: [a-z]+)?|This|There|It|They|He|She|Its|His|Her"
    r"|(?:In|On|At|To|Behind)(?: the(?: [a-z]+,)?)?|Overall,?|Additionally,?)"
    r"|[a-z]{2}\.\s+A"
    r")\s*$"
)
PATTERNS = {
    "list": LIST,
    "markdown": MARKDOWN,
    "preamble": PREAMBLE,
    "refusal": REFUSAL,
    "cut_off": CUT_OFF,
}

_REFUSAL = re.compile(REFUSAL)
_CUT_OFF = re.compile(CUT_OFF)
_LAST_CHARACTERS = 48
# Prose deflates to about half its size, and a loop to far less.
_LOOP_RATIO, _LOOP_WINDOW, _SHORTEST_LOOP = 0.22, 240, 60
_BYTES_A_NEW_WORD = 2.5  # at the least, once deflated
_STUTTER = re.compile(r"(\b\w[^\n]{0,40}?[ ,.]+)\1{3}")
_MARK_AGAIN = re.compile(r"([^\w\s])\1{9}")
_WORD = re.compile(r"\w+")


def is_refusal(text: str) -> bool:
    """Whether the text itself refuses. One that only quotes an apology does not."""
    return _REFUSAL.match(text) is not None


def is_cut_off(text: str) -> bool:
    return _CUT_OFF.search(text.rstrip()[-_LAST_CHARACTERS:]) is not None


def is_empty(text: str) -> bool:
    """Whether the text has no letter or digit, as "" and "!!!!!!" have not."""
    return not any(map(str.isalnum, text))


def is_loop(text: str) -> bool:
    """Whether the text, or its end, says the same few words over and over."""
    if _deflates_far(text) or _deflates_far(text[-_LOOP_WINDOW:]):
        return True
    unquoted = re.sub(r'"[^"]*"', '""', text) + " "
    if _MARK_AGAIN.search(unquoted):
        return True
    words = _WORD.findall(unquoted)
    triples = Counter(zip(words, words[1:], words[2:], strict=False))
    # Four of a phrase hold a triple three times, and four of a word one such as "no no no".
    may_stutter = any(n > 2 or a == b == c for (a, b, c), n in triples.items() if n > 1)
    return may_stutter and _STUTTER.search(unquoted) is not None


def _deflates_far(text: str) -> bool:
    raw = text.encode(errors="replace")
    most = _LOOP_RATIO * len(raw)
    is_varied = _BYTES_A_NEW_WORD * len(set(raw.split())) >= most  # and far quicker to tell
    return len(raw) >= _SHORTEST_LOOP and not is_varied and len(zlib.compress(raw)) < most
