"""The difference between two captions, as styled text."""

from collections.abc import Iterator

from recap.audit.reports.blocks import Span
from recap.text.diffs import word_diff


def diff_spans(before: str | None, after: str | None, context: int = 6) -> Iterator[Span]:
    """Mark the words removed and added, amid `context` others. Line breaks count as spaces."""
    pieces = word_diff(*(" " + " ".join((side or "").split()) for side in (before, after)))
    for place, (kind, text) in enumerate(pieces):
        replaces = kind == "added" and place > 0 and pieces[place - 1][0] == "removed"
        if place and text.startswith(" ") and not replaces:
            yield Span(" ")
        if kind != "same":
            yield Span(text.strip(), kind)
            continue
        words = text.split()
        head = words[:context] if place else []
        tail = words[-context:] if place < len(pieces) - 1 else []
        is_long = len(words) > len(head) + len(tail) + context
        yield Span(" ".join([*head, "...", *tail] if is_long else words))
