"""Text that describes nothing: error messages, file names, shuffled words, slips of script.

The patterns mean the same to `re` and to Polars (no look-around, no back-references).
"""

import re
from itertools import pairwise

from recap.text.words import word_set

_STATUS = (
    r"(?:bad (?:request|gateway)|unauthori[sz]ed|forbidden|not found|too many requests"
    r"|internal server error|service (?:temporarily )?unavailable|gateway time-?out)"
)
_TROUBLE = (
    r"(?:(?:the |your )?(?:api )?(?:request|connection|server|service|model|read|operation) "
    r"(?:has |was |is )?(?:currently )?(?:timed out|timeout|failed|refused|reset|error|aborted"
    r"|overloaded|unavailable|blocked)|time(?:d )?out|something went wrong|invalid api key"
    r"|(?:rate limit|quota|deadline) (?:exceeded|reached)|(?:cuda )?out of memory"
    rf"|(?:http(?: error)? )?(?:[45][0-9][0-9]:? )?{_STATUS}|http(?: error)? [45][0-9][0-9]"
    r"|(?:caption(?:ing)?|generation) failed|no (?:caption|description|response)(?: available)?"
    r"|(?:image|file) not (?:found|available)|none|null|nan|n/a|undefined|object object)"
)
ERROR = (
    r"(?i)^[ \t\n\[<(*]*(?:"
    r"(?:(?:[a-z_.]{2,40})?(?:error|exception)|(?:api|http|server|fatal|unknown) error|failed)"
    r"(?: code)?(?::? [0-9]{3})?(?::|\]|\(| - |[.!]?$)"
    r"|errno [0-9]|[a-z]*connectionpool\(|request failed with |failed to fetch"
    r"|(?:sorry|oops)[,!] something went"
    r"|traceback \(most|!doctype html|html>|\{\s*[\"']error[\"']"
    r"|an? (?:[a-z]+ )?error (?:has )?occurred|you (?:have )?exceeded your"
    r"|(?:error|failed|unable|could not|cannot)(?: to| while| during)? (?:generat|process|load"
    r"|caption|fetch|read|open|connect|decod|download|identif)(?:e|y|ing|ion)? "
    r"(?:the |this |an? |to )?(?:image|caption|file|request|response|server|description)"
    rf"|{_TROUBLE}(?:[.:!\])>]|, (?:please|try|retry)| (?:after|for url|for model)|[ \n]*$))"
)
FILE_NAME = (
    r"(?i)^[ \t\n]*(?:[^ \n,]+(?: [^ \n,]+){0,6}"
    r"\.(?:jpe?g|png|webp|gif|bmp|tiff?|heic|avif|svg|mp4|txt|cr2|nef|dng)|https?://[^ \n]+"
    r"|(?:img|dsc[fn]?|pxl|dji|image|photo|screen ?shot|untitled|frame)"
    r"[ _-]?[0-9][0-9 _().at-]*"
    r"|[a-z]+(?:_[a-z]+)+[_-][0-9]{2,}|[a-z]+_[0-9]{3,}"
    r"|[0-9][0-9a-f_-]{5,}|[a-f]+[0-9][0-9a-f-]{10,})[ \t\r\n]*$"
)
ONE_WORD = r"^[ \t\n]*(?:(?:[Aa]n?|[Tt]he) )?[A-Za-z0-9'-]+[.!,]?[ \t\r\n]*$"
# Cyrillic, Arabic, Thai, Kana, Han and Hangul.
_OTHER_SCRIPT = "[\u0400-\u04ff\u0620-\u064a\u0e01-\u0e3a\u3041-\u30ff\u4e00-\u9fff\uac00-\ud7a3]"

_ARTICLES = word_set("a an the")
_LINKS = word_set("of with in on at from and or is are has to by for that which")
# Each rule bars a word of the second set straight after one of the first. There is room for four.
NEVER_FOLLOWS = (
    (_ARTICLES | word_set("its their"), _ARTICLES | _LINKS | word_set("its their it there")),
    (word_set("of with at from"), word_set("of with is are has at")),
    (word_set("and or"), word_set("and or")),
    (word_set("is are"), word_set("is are has")),
)
_BARRED_AFTER = {word: second for first, second in NEVER_FOLLOWS for word in first}
FEWEST_BARRED = 2
_BARRED_SHARE = 0.12  # shuffled English has about 0.3, and real text next to none
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|‘[^’]*’|(?<!\w)\'[^\']*\'|\([^)]*\)|「[^」]*」')
_NAMES_WRITING = re.compile(
    r"(?i)\b(?:read|say|text|character|writ|word|sign|label|kanji|inscri|letter|title|name|call"
    r"|logo|print|mark|spell|phrase|banner|known as|mean)"
)
_ENGLISH = re.compile(r"(?i)\b(?:an?|the|with|of|in|on|is|and) [a-z]{2}")


def is_shuffled(text: str) -> bool:
    """Tell whether small words stand in orders that English never has, such as "the of"."""
    is_barred = [
        following.rstrip(".,") in _BARRED_AFTER[word]
        for word, following in pairwise(text.lower().split())
        if word in _BARRED_AFTER
    ]
    return sum(is_barred) >= max(FEWEST_BARRED, _BARRED_SHARE * len(is_barred))


def slips_script(text: str) -> bool:
    """Tell whether English runs into another script, other than to quote what is written."""
    if text.isascii() or not re.search(_OTHER_SCRIPT, text):
        return False
    unquoted = _QUOTED.sub("", text)
    return _ENGLISH.search(unquoted) is not None and any(
        (slip := re.search(_OTHER_SCRIPT, sentence))
        and not _quotes_writing(sentence[: slip.start()].split(), sentence[slip.end() :])
        for sentence in unquoted.split(". ")
    )


def _quotes_writing(before: list[str], after: str) -> bool:
    is_announced = before[-1:] != ["and"] and _NAMES_WRITING.search(" ".join(before[-5:]))
    return bool(is_announced or re.search(r"\b(?:written|printed|painted on)\b", after))
