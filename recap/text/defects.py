"""What makes a text no caption: scaffolding, refusals, loops and cut-off endings.

The patterns mean the same to `re` and to Polars (no look-around, no back-references).
"""

import re
import zlib
from collections import Counter

from recap.text.endings import OPEN_WORDS, is_tag_list
from recap.text.repeats import without_repeated_tags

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
SPECIAL_TOKEN = (
    r"</?(?:s|pad|unk|eos|bos|mask|answer|caption|description|output|response|think|thinking)>"
    r"|<[|｜][^<> \n]{1,40}>|<[a-z_]{1,30}\|>|<(?:start|end|begin)_of_[a-z_]+>|◁/?[a-z]+▷"
    r"|<(?:image|fake_token_around_image|loc_?[0-9]+|extra_id_[0-9]+|unused[0-9]+|0x0A)>"
    r"|\[(?:/?INST|/?THINK|CLS|SEP|PAD|UNK)\]"
)
# A tokenizer's own spelling of a space or a new line. Maltese starts words with the same letters.
RAW_SPACE = r"[A-Za-z,.][ĠĊ]|▁[A-Za-z]"
BLIP_WORD = r"(?:^|[ ,])[Aa]raff?(?:e[ds]?|y|ie)(?:[ ,.]|$)"
_THINK = r"(?:look|analy[sz]e|think|examine|break|start|begin|identify|figure|craft|draft|tackle)"
REASONING = (
    r"(?i)^[ \t\n*#]*(?:(?:ok|okay|alright|all right|so|well|first|now|got it)[,.!] +){0,3}(?:"
    r"the (?:user|prompt|task|request|instruction)s? (?:wants|asks|asked|is asking|has asked"
    r"|would like|requests|requested|needs an? |is requesting|is to |requires|(?:has )?provided)"
    rf"|let(?: me|['’]s| us) (?:(?:first|carefully) )?(?:{_THINK}|see[,.]|take a |try to )"
    rf"|(?:i|we) (?:need|have|should|must|want)(?: to)? (?:{_THINK}|describe|write|produce|create"
    r"|generate|provide|caption|output)"
    r"|i(?:['’]ll| will) (?:first|start by|begin by) |(?:i['’]m|i am|we are) (?:being )?asked "
    r"|(?:here['’]s (?:a|my) |my )?(?:thinking|thought|reasoning)(?: process)?\**(?::|\n|\.\.\.)"
    r"|hmm+[,.]|wait, |(?:step )?1[.):] +\**(?:identify|analy[sz]e|understand|examine|determine) )"
)

_REFUSAL = re.compile(REFUSAL)
_CUT_OFF = re.compile(CUT_OFF)
_LAST_CHARACTERS = 48
# Prose deflates to about half its size, and a loop to far less.
_LOOP_RATIO, _LOOP_WINDOW, _SHORTEST_LOOP = 0.22, 240, 60
_BYTES_A_NEW_WORD = 2.5  # at the least, once deflated
_STUTTER = re.compile(r"(\b\w[^\n]{0,40}?[ ,.]+)\1{3}")
_MARK_AGAIN = re.compile(r"([^\w\s])\1{9}")
_WORD = re.compile(r"\w+")
FEWEST_REPEATED = 4  # words; a shorter sentence may be true of two things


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


def has_repeat(text: str) -> bool:
    """Tell whether a line holds the same sentence, or a tag list the same tag, twice."""
    if "\n" in text:
        return any(map(has_repeat, text.split("\n")))
    sentences = f"{text} ".split(". ")
    if len(set(sentences)) < len(sentences):
        long = [sentence for sentence in sentences if sentence.count(" ") >= FEWEST_REPEATED - 1]
        return len(set(long)) < len(long)
    return len(sentences) < 3 and is_tag_list(text) and without_repeated_tags(text) != text


def _deflates_far(text: str) -> bool:
    raw = text.encode(errors="replace")
    most = _LOOP_RATIO * len(raw)
    is_varied = _BYTES_A_NEW_WORD * len(set(raw.split())) >= most  # and far quicker to tell
    return len(raw) >= _SHORTEST_LOOP and not is_varied and len(zlib.compress(raw)) < most
