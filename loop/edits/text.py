"""Text repairs: no model, no fact lost, and nothing more to do on a second pass."""

import re
from collections.abc import Iterable

from recap.loop.edits.grammar import without_capital
from recap.loop.edits.reasons import CUT_OFF, FILLER, REPEAT, SCAFFOLDING, Reasons
from recap.loop.edits.sentences import edit_sentences
from recap.loop.edits.vocabulary import adds_a_fact, words_of
from recap.sample import Reason
from recap.text.defects import is_cut_off, is_empty, is_refusal
from recap.text.endings import is_tag_list, split_sentences, without_open_end
from recap.text.frames import opens_with_frame
from recap.text.literals import STAND_IN, hide_literals, show_literals
from recap.text.plain import has_scaffolding, plain_prose, without_thinking
from recap.text.repeats import without_repeated_tags

Edit = tuple[str, tuple[Reason, ...]]

LONGEST_CAPTION = 20_000  # characters; anything longer is no caption, and is left alone
_BOUNDARY = re.compile(r"(\s*(?:\|\|\||;;;|\n)\s*)")
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
# A trigger before the prose: a hidden term, or up to three short comma fields.
_LEAD = re.compile(
    rf"(?:{STAND_IN}[,.:]? +)+|(?:[^\s,]+(?: [^\s,]+){{0,2}}, ){{1,3}}?(?=[Tt]h|[Ii]n )"
)


def edit_text(caption: str, keep: Iterable[str] = (), freely: bool = False) -> Edit:
    """The repaired caption and the reasons; with no reason it is the same string.

    Quoted text, trainer syntax and the `keep` terms are never changed or lost. Nor is any
    visual fact, unless `freely` lets guesses, absences and mood go whatever they name.
    """
    if len(caption) > LONGEST_CAPTION or is_refusal(caption):
        return caption, ()
    reasons: Reasons = {}
    text = caption.strip()
    if "</think" in text and (answer := without_thinking(text)):
        text, reasons[SCAFFOLDING] = answer, None
    text, literals = hide_literals(text, tuple(keep))
    if has_scaffolding(text):
        prose = plain_prose(text)
        if prose != text and all(chr(stand_in) in prose for stand_in in literals):
            text, reasons[SCAFFOLDING] = prose, None
    if "\n" in text and _is_paragraphs(text, literals):
        text = " ".join(filter(None, map(str.strip, text.split("\n"))))
    if "\n" in text or "|||" in text or ";;;" in text:
        parts = _BOUNDARY.split(text)
        parts[::2] = [_edit_line(part, reasons, freely) for part in parts[::2]]
        text = "".join(parts)
    else:
        text = _edit_line(text, reasons, freely)
    if not reasons or is_empty(text := show_literals(text, literals)):
        return caption, ()
    for mark in '"”':  # the comma of a clause that is gone
        text = text if f",{mark}." in caption else text.replace(f",{mark}.", f"{mark}.")
    return text, tuple(reasons)


def _is_paragraphs(text: str, literals: dict[int, str]) -> bool:
    """Whether the lines are one description, and not variants that each carry the trigger."""
    paragraphs = _PARAGRAPH_BREAK.split(text)
    if len(paragraphs) == 1 or is_tag_list(paragraphs[0]):
        return False
    starts = {paragraph.lstrip()[0] for paragraph in paragraphs}
    return len(starts) > 1 or ord(starts.pop()) not in literals


def _edit_line(line: str, reasons: Reasons, freely: bool) -> str:
    lead = ""
    if (found := _LEAD.match(line)) and opens_with_frame(line[found.end() :]):
        lead, line = found[0], line[found.end() :]
    if is_tag_list(line):
        if (once := without_repeated_tags(line)) != line:
            line, reasons[REPEAT] = once, None
        if not opens_with_frame(line):
            return lead + line
    sentences = split_sentences(line)
    if not sentences:
        return line
    cut_off = not line.endswith(".") and is_cut_off(line)
    edited = _mend_ending(sentences, reasons) if cut_off else sentences
    edited = edit_sentences(_without_asides(edited, reasons) if freely else edited, reasons)
    if edited == sentences:
        return lead + line
    text = " ".join(edited)
    return lead + (without_capital(text) if lead.endswith(", ") else text)


def _without_asides(sentences: list[str], reasons: Reasons) -> list[str]:
    from recap.loop.edits.asides import without_asides  # its patterns are slow to compile

    kept: list[str] = []
    for sentence in sentences:
        while sentence and (shorter := without_asides(sentence, first=not kept)) != sentence:
            sentence, reasons[FILLER] = shorter, None
        kept += [sentence] if sentence else []
    return kept


def _mend_ending(sentences: list[str], reasons: Reasons) -> list[str]:
    *whole, last = sentences
    last = without_open_end(last)
    if adds_a_fact(words_of(last), [words_of(sentence) for sentence in whole]):
        whole.append(last + "." if whole or last[0].isupper() else last)
    if whole:
        reasons[CUT_OFF] = None
    return whole or sentences
