"""Text repairs: the fix of each fault that the audit finds, with no model."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from recap.loop.edits.hedges import without_hedges
from recap.sample import Reason
from recap.text.defects import is_empty
from recap.text.faults import FAULTS, FILLER, FRAME, faults_of
from recap.text.filler import without_asides
from recap.text.literals import hide_literals, show_literals
from recap.text.structure import edit_strings, json_strings
from recap.text.unframing import without_inner_frames

Edit = tuple[str, tuple[Reason, ...]]
Fix = tuple[Callable[[str], str], Reason]

HEDGE = Reason("hedge")
LONGEST_CAPTION = 20_000  # characters; anything longer is no caption, and is left alone
_MOST_STEPS = 50
# Scaffolding comes off first, since it hides the other faults.
_FIXABLE = sorted((f for f in FAULTS.values() if f.fix), key=lambda fault: fault.reply != "fix")
_NO_CAPTION = [fault for fault in FAULTS.values() if fault.unusable and fault.reply == "ask again"]


def edit_text(
    caption: str, keep: Iterable[str] = (), freely: bool = False, confirmed: Collection[str] = ()
) -> Edit:
    """Repair a caption, and give the reasons. With no reason it is the same string.

    Quoted text, trainer syntax and the `keep` terms are never changed or lost. Nor is any visual
    fact, unless `freely` lets guesses, absences and comments go whatever they name. A hedge stays
    unless what it guesses is among the phrases that a judge has `confirmed`.
    """
    if len(caption) > LONGEST_CAPTION:
        return caption, ()
    extras: list[Fix] = []
    if confirmed:
        extras.append((partial(without_hedges, confirmed=confirmed), HEDGE))
    if freely:
        extras += [(without_asides, FILLER), (without_inner_frames, FRAME)]
    is_json = json_strings(caption) is not None
    faults = [fault for fault in _FIXABLE if fault.in_json or not is_json]
    terms, reasons = tuple(keep), list[Reason]()

    def fixes(text: str) -> Iterator[Fix]:
        for fault in faults:
            if fault.fix and faults_of(text, terms, [fault]):
                yield fault.fix, fault.fixed_as or fault.reason
        yield from extras

    edited = edit_strings(caption, lambda text: _edit(text, terms, fixes, reasons))
    return edited, tuple(dict.fromkeys(reasons))


def _edit(
    text: str, keep: tuple[str, ...], fixes: Callable[[str], Iterator[Fix]], reasons: list[Reason]
) -> str:
    """Apply one fix at a time until none changes the text."""
    for _ in range(0 if is_empty(text) else _MOST_STEPS):
        for fix, reason in fixes(text):
            if faults_of(text, keep, _NO_CAPTION):
                return text
            hidden, literals = hide_literals(text.strip(), keep)
            fixed = fix(hidden)
            if fixed == hidden or not all(chr(stand_in) in fixed for stand_in in literals):
                continue
            if not is_empty(fixed := show_literals(fixed, literals)):
                text = fixed
                reasons.append(reason)
                break
        else:
            break
    return text
