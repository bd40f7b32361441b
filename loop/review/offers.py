"""Changes that a review offers: a repair's changes and suggestions alike wait for the user."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from recap.sample import Reason, Sample, Suggestion
from recap.text.diffs import carry_over

NEW_CAPTION = Reason("recaptioned", text="a new caption")
BOM = Reason("bom", text="a byte-order mark, which would become part of the first word")

# Offers are accepted or rejected together by these titles. Any other kind is a text edit.
_TITLES = {
    "trigger_typo": "Correct the trigger",
    "trigger_missing": "Add the trigger",
    "trigger_place": "Move the trigger",
    "unseen": "Remove what is not seen",
    "unsure": "Remove what is in doubt",
    "fused": "Correct a common term",
    "drop": "Drop a term",
    "omit": "Drop a term",
    "replace": "Replace a term",
    "recaptioned": "Use the new caption",
    "no_caption": "Use the new caption",
    "bom": "Remove the byte-order mark",
    "plan": "Follow the plan",
}
_TEXT_EDIT = "Tidy the wording"


class Offer(NamedTuple):
    """A suggestion, and what it would make of the caption as it now stands."""

    suggestion: Suggestion
    after: str

    @property
    def reason(self) -> Reason:
        return self.suggestion.reason

    @property
    def title(self) -> str:
        return _TITLES.get(self.reason.kind, _TEXT_EDIT)


def offers_for(sample: Sample, suggestions: Iterable[Suggestion]) -> list[Offer]:
    """The suggestions that the user has not rejected, and that would change something."""
    offers: dict[Reason, Offer] = {}
    for suggestion in suggestions:
        reason = suggestion.reason
        if reason not in offers and reason not in sample.declined:
            after = suggestion.edit(sample.caption).strip()
            if after and (after != sample.caption or reason == BOM):
                offers[reason] = Offer(suggestion, after)
    return list(offers.values())


def suggestions_of(repaired: Sample) -> list[Suggestion]:
    """All that a repair did to a copy of a sample, and all that it left to the user."""
    made = [as_suggestion(c.before, c.after, c.reasons) for c in repaired.changes]
    return [*made, *repaired.suggestions]


def as_suggestion(before: str, after: str, reasons: Sequence[Reason]) -> Suggestion:
    """Offer one edit. It goes by its first reason, and rejecting that holds all of it back."""
    first = NEW_CAPTION if NEW_CAPTION in reasons else next(iter(reasons), Reason("plan"))
    said = "; ".join(dict.fromkeys(map(str, reasons))) or "written into the plan"
    return Suggestion(Reason(first.kind, first.subject, text=said), partial(_edit, before, after))


def _edit(before: str, after: str, caption: str) -> str:
    return carry_over(before, after, caption) or caption
