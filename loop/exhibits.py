"""The loop's captions as the report's gallery takes them."""

from recap.audit.gallery import Exhibit
from recap.loop.control.rounds import KINDS
from recap.audit.judges.runner import Finding
from recap.loop.items import Item


def exhibit_of(item: Item, finding: Finding | None) -> Exhibit:
    caption = item.fitter.caption(item.caption)
    exhibit = Exhibit(item.key, caption, item.image, shift=len(caption) - len(item.caption))
    if finding:
        exhibit.claims, exhibit.verdicts = finding.claims, list(finding.verdicts.values())
    if item.changes:
        exhibit.before = item.fitter.caption(item.first_caption)
        # What was done to a caption that was then replaced explains nothing.
        start = max((n for n, c in enumerate(item.changes) if c.kind == "recaption"), default=0)
        exhibit.reasons = list({why: None for c in item.changes[start:] for why in c.reasons})
        exhibit.repairs = list({KINDS[change.kind]: None for change in item.changes})
    return exhibit
