"""Edits a caption's sentences one by one. A few cue words decide which rules are even tried."""

import re

from recap.loop.edits import filler, frames, hedges
from recap.loop.edits.grammar import cased_like
from recap.loop.edits.reasons import FILLER, FRAME, HEDGE, REPEAT, SCAFFOLDING, Reasons
from recap.loop.edits.vocabulary import adds_a_fact, words_of
from recap.sample import Reason
from recap.text import repeats
from recap.text.words import word_set

_CONNECTIVE = re.compile(
    r"(?:(?P<sums_up>Overall|In (?:summary|conclusion|short)|All in all)|Additionally|In addition"
    r"|Furthermore|Moreover|Lastly|Notably|Interestingly), "
)
_LABEL = re.compile(
    r"(?:(?:Answer|Description|Caption|A)(?: \d+)?:(?: (?:Yes|No),)?"
    r"|[A-Z][\w ]{0,30} description (?:of|for) (?:the|this) [\w ]{5,40}:) "
)
_QUESTION = re.compile(r"(?:Question|Q)(?: \d+)?: .*\?$|.* (?:the|this) image\b.*\?$")
_PICTURES = word_set("image picture photo photograph video images pictures photos photographs")
_PICTURED = re.compile(
    r"\b(?!(?i:the|this|given|overall|entire) )[\w-]+ (image|picture|photo|photograph|video)s?\b"
)
_NAMES_ITSELF = re.compile(r"(?:In )?An? (?:[\w-]+,? ){1,5}?(?:image|picture|photo\w*)(?: of|,) ")
_OPENING_CUES = word_set(
    "overall summary conclusion short all additionally addition furthermore moreover lastly "
    "notably interestingly answer description caption question q"
)
_STATEMENT_CUES = word_set("overall scene image picture photo photograph difficult hard unclear")
_CUES = frames.CUES | hedges.CUES | filler.CUES | _OPENING_CUES | _STATEMENT_CUES
_MOST_PASSES = 24


def edit_sentences(sentences: list[str], reasons: Reasons) -> list[str]:
    """The sentences that are left, each edited until no rule applies. The first always stays."""
    pictured: frozenset[str] = frozenset()
    if (opening := frames.unframe_opening(sentences[0], True, pictured)) != sentences[0]:
        sentences, reasons[FRAME] = [opening, *sentences[1:]], None
    said = [words_of(sentence) for sentence in sentences]
    kept: list[str] = []
    for place, sentence in enumerate(sentences):
        words = said[place]
        said[place] = []
        for _ in range(_MOST_PASSES):
            distinct = set(words)
            cues = distinct & _CUES
            edited = sentence
            if len(words) - len(distinct) > 2 and repeats.may_loop(words, len(distinct)):
                edited, reason = repeats.without_loops(sentence), REPEAT
            if edited == sentence and (cues or not kept):
                edited, reason = _edit_once(sentence, cues, distinct, said, not kept, pictured)
            if edited == sentence:
                break
            sentence, words, reasons[reason] = edited, words_of(edited), None
            if not sentence:
                break
        if not sentence:
            continue
        if kept and repeats.said_before(words, said[:place], whole=sentence[-1] in ".!?"):
            reasons[REPEAT] = None
            continue
        if cues and not _PICTURES.isdisjoint(cues):
            itself = None if kept else _NAMES_ITSELF.match(sentence)
            pictured = pictured.union(_PICTURED.findall(sentence, itself.end() if itself else 0))
        said[place] = words
        kept.append(sentence)
    return kept


def _edit_once(
    sentence: str,
    cues: set[str],
    words: set[str],
    others: filler.Said,
    first: bool,
    pictured: frozenset[str],
) -> tuple[str, Reason]:
    """The sentence after the first kind of repair that applies to it, and that kind."""
    if not _OPENING_CUES.isdisjoint(cues) or sentence[-1] == "?":
        if not first and sentence[-1] == "?" and _QUESTION.match(sentence):
            return "", SCAFFOLDING
        label = _LABEL.match(sentence) if ":" in sentence else None
        if lead := label or _CONNECTIVE.match(sentence):
            rest = cased_like(sentence[lead.end() :], sentence)
            may_restate = not first and (label or lead["sums_up"])
            restates = may_restate and not adds_a_fact(words_of(rest), others)
            return "" if restates else rest, SCAFFOLDING if label else FILLER
    if first and (edited := frames.unframe_opening(sentence, first, pictured)) != sentence:
        return edited, FRAME
    filler_cues = cues & filler.CUES
    if filler_cues and (
        (edited := filler.without_filler_clause(sentence, filler_cues, others)) != sentence
    ):
        return edited, FILLER
    if (not first and (filler_cues or not _STATEMENT_CUES.isdisjoint(cues))) and (
        (edited := filler.without_filler_statement(sentence, filler_cues, others)) != sentence
    ):
        return edited, FILLER
    if not frames.CUES.isdisjoint(cues):
        edited = sentence if first else frames.unframe_opening(sentence, first, pictured)
        if edited == sentence:
            edited = frames.unframe_middle(sentence, words, pictured)
        if edited != sentence:
            return edited, FRAME
    if not hedges.CUES.isdisjoint(cues):
        return hedges.unhedge(sentence, words), HEDGE
    return sentence, FRAME
