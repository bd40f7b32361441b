"""What makes a text no caption: scaffolding, refusals, reasoning and cut-off endings.

The patterns mean the same to `re` and to Polars (no look-around, no back-references).
"""

import re

from recap.text.endings import OPEN_WORDS, is_tag_list, split_sentences, without_open_end
from recap.text.units import units
from recap.text.words import word_set

LIST = (
    r"(?m)^[ \t]*(?:[-*+•][ \t]+\S|[0-9]{1,2}[.)][ \t]+(?:[^\s0-9]|[0-9]+ [a-z]{2}))"
    r"|(?:^|[:.] )1[.)] (?:[^\n1]|1[^.)\n])+ 2[.)] [A-Za-z*]"
)
MARKDOWN = (
    r"(?m)\*\*[^*\s][^*\n]*\*\*|^[ \t]*#{1,6}[ \t]+\S|```|\]\(https?://"
    r"|^\|[ :|]*-{3}[-:| ]*\r?$"
)
PREAMBLE = (
    r"(?i)^[\s*#]*(?:(?:sure|certainly|of course|okay|absolutely)(?: thing)?"
    r"(?:!|[,.] +(?:here|i)\b)"
    r"|(?:here|below)(?: is|['’]s| are) [^.:\n]{0,60}(?:caption|description|prompt|tags)"
    r"|(?:image )?(?:caption|description|prompt|answer|assistant|tags)\**:"
    r"|i(?:['’]d be happy to|['’]ll| will| can) (?:help|describe|write|provide) )"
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
    rf"(?:[\w,] (?:{'|'.join(sorted(OPEN_WORDS - {'features', 'slightly'}))})"
    r"|\b(?:also|[Ii]t|which|that|image|background|scene) features"
    r"| an? (?:large|small|big|tall|wooden|bright|few|single|slightly [a-z]+),?"
    r"|\b(?:sitting|standing|lying|resting|placed|located|positioned|seen|visible|surrounded)"
    r" (?:in|on|at|by|near)"
    r"|\w[.!?]\s+(?:An|The(?: overall)?(?: [a-z]+)?|This|There|It|They|He|She|Its|His|Her"
    r"|(?:In|On|At|To|Behind)(?: the(?: [a-z]+,)?)?|Overall,?|Additionally,?)"
    r"|[a-z]{2}\.\s+A"
    r")\s*$"
)
_THINK = r"(?:look|analy[sz]e|think|examine|break|start|begin|identify|figure|craft|draft|tackle)"
REASONING = (
    r"(?i)^[ \t\n*#]*(?:(?:ok|okay|alright|all right|so|well|first|now|got it)[,.!] +){0,3}(?:"
    r"the (?:user|prompt|task|request|instruction)s? (?:wants|asks|asked|is asking|has asked"
    r"|would like|requests|requested|needs an? |is requesting|is to |requires|(?:has )?provided)"
    rf"|let(?: me|['’]s| us) (?:(?:first|carefully) )?(?:{_THINK}|describe|see[,.]|take a |try to )"
    r"|(?:ok|okay|alright),? so |looking at (?:the|this) [a-z]+, (?:i need|i should|let)"
    rf"|(?:i|we) (?:need|have|should|must|want)(?: to)? (?:{_THINK}|describe|write|produce|create"
    r"|generate|provide|caption|output)"
    r"|i(?:['’]ll| will) (?:first|start by|begin by) |(?:i['’]m|i am|we are) (?:being )?asked "
    r"|(?:here['’]s (?:a|my) |my )?(?:thinking|thought|reasoning)(?: process)?\**(?::|\n|\.\.\.)"
    r"|hmm+[,.]|wait, |(?:step )?1[.):] +\**(?:identify|analy[sz]e|understand|examine|determine) )"
)

_REFUSAL = re.compile(REFUSAL)
_CUT_OFF = re.compile(CUT_OFF)
ENDING = 48  # characters that a pattern for the end of a caption gets to see
_FINITE_VERBS = word_set(
    "is are was were has have features includes contains appears appear seems can"
)
_JOINS = word_set("and but while which that whose as")
_NO_FACTS = OPEN_WORDS | word_set(
    "in on at by for near next behind this there it they he she her also can seen visible placed "
    "located positioned overall additionally image scene background foreground atmosphere mood "
    "composition shows large small big tall bright few single some several"
)
_CLAUSE_START = re.compile(r", (?:and|while|but) | while ")
_LEAD_IN = re.compile(r"(?:In|On|At|To|Behind|Above|Below|Near|Next|Beside|Under)\b[^,]*")
_ONLY_SUBJECT = re.compile(r"(?:The|This|His|Her|Its|Their)(?: \S+){0,2}")


def is_refusal(text: str) -> bool:
    """Whether the text itself refuses. One that only quotes an apology does not."""
    return _REFUSAL.match(text) is not None


def is_cut_off(text: str) -> bool:
    return _CUT_OFF.search(text.rstrip()[-ENDING:]) is not None


def is_empty(text: str) -> bool:
    """Whether the text has no letter or digit, as "" and "!!!!!!" have not."""
    return not any(map(str.isalnum, text))


def without_cut_off_end(text: str) -> str:
    """End on the last whole phrase, where no more than words that promise something are lost."""
    if not is_cut_off(text):
        return text
    last = split_sentences(text.rpartition("\n")[2])[-1]
    before, kept = text[: -len(last)], without_open_end(last)
    if before and _NO_FACTS.issuperset(units(last)):
        return before.rstrip()
    lost = units(last)[len(units(kept)) :]
    clause = _CLAUSE_START.split(kept)[-1]
    loses_verb = not _FINITE_VERBS.isdisjoint(lost) and lost[0] not in _JOINS
    is_whole = (
        not loses_verb and not _LEAD_IN.fullmatch(clause) and not _ONLY_SUBJECT.fullmatch(clause)
    )
    if not kept or not is_whole or not _NO_FACTS.issuperset(lost):
        return text
    is_prose = not is_tag_list(kept) and (". " in before or last[0].isupper())
    return before + kept + "." * is_prose
