"""The two cheap repairs of one caption: edit its text, then remove what the judge rejects."""

from dataclasses import dataclass, field

from recap.audit.claims.claim import Claim
from recap.loop.edits.claims import remove_claims
from recap.loop.edits.text import edit_text
from recap.audit.judges.runner import JudgeRunner
from recap.loop.items import Change, Item, JudgedText, Suggestion
from recap.loop.state.journal import Journal

MOST_REMOVALS = 3  # a removal can leave a new claim behind, which is judged in its turn


@dataclass
class Polished:
    first: JudgedText
    last: JudgedText
    changes: list[Change] = field(default_factory=list)


async def polish(
    item: Item, text: str, round: int, runner: JudgeRunner, journal: Journal
) -> Polished:
    """What `text` becomes as a caption for the item, which itself stays as it is."""
    edited, reasons = edit_text(text, item.keep, freely=not item.users)
    edited = item.fitter.fit(edited) or text
    first, last = await runner.read(item, [text, edited], journal)
    result = Polished(first, last)
    if edited != text:
        result.changes.append(Change(round, "text", reasons, text))
    for _ in range(MOST_REMOVALS):
        before = result.last
        rejected = before.rejected(only_firmly=item.users)
        doubted = [] if item.users else before.doubted_things()  # ours must earn their place
        shorter = _without(rejected + doubted, before.text, item)
        if not shorter:
            break
        [after] = await runner.read(item, [shorter], journal)
        if len(after.rejected(item.users)) > len(rejected) or not after.claims:
            break
        result.last = after
        unsure = (f"the judge is unsure of {claim.phrase}" for claim in doubted)
        result.changes.append(Change(round, "claims", (*_not_seen(rejected), *unsure), before.text))
    return result


def suggest(item: Item, reading: JudgedText) -> Suggestion | None:
    """For the user's own caption: the removals that the judge is less than firm about."""
    rejected = reading.rejected()
    shorter = _without(rejected, reading.text, item)
    return Suggestion(shorter, _not_seen(rejected)) if shorter else None


def _without(claims: list[Claim], text: str, item: Item) -> str | None:
    shorter = remove_claims(text, claims, item.keep) if claims else text
    if shorter in (text, ""):
        return None
    return item.fitter.fit(edit_text(shorter, item.keep, freely=not item.users)[0]) or None


def _not_seen(claims: list[Claim]) -> tuple[str, ...]:
    return tuple(f"the judge does not see {claim.phrase}" for claim in claims)
