"""Plans: a repair's changes and suggestions as a file to edit, and carrying out what is left."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from recap.data.files import write_whole
from recap.errors import UsageError
from recap.loop.state.repair_records import NetChange, reason_from_wording
from recap.sample import Change, Reason, Sample
from recap.text.diffs import carry_over

VERSION = 1
_HELP = (
    "Delete the entries that you do not want, edit any 'after', then use --apply. "
    "Every entry that is left is carried out, suggestions too."
)
_COMMA_LEFT_BEHIND = re.compile(r",(?=\s*\n\s*\])")  # by deleting a list's last entry
_EDITED = Reason("plan", text="written into the plan")


class PlanEntry(msgspec.Struct, frozen=True, gc=False):
    """A change as people read and edit it, with its reasons in words."""

    key: str
    before: str | None
    after: str
    reasons: tuple[str, ...] = ()


def worded(change: NetChange) -> PlanEntry:
    return PlanEntry(change.key, change.before, change.after, tuple(map(str, change.reasons)))


class Offer(msgspec.Struct, frozen=True):
    """What a caption was when the plan was made, and every reason that was given to change it."""

    caption: str | None
    reasons: tuple[str, ...]


class Plan(msgspec.Struct, kw_only=True):
    recap_plan: int
    help: str = ""
    changes: list[PlanEntry] = []
    suggestions: list[PlanEntry] = []
    offered: dict[str, Offer] = {}
    kinds: dict[str, tuple[str, str]] = {}  # each reason's kind and subject, by its wording

    def reason(self, wording: str) -> Reason:
        known = self.kinds.get(wording)
        return Reason(*known, text=wording) if known else reason_from_wording(wording)

    def within(self, prefix: str) -> "Plan":
        """Give what concerns one of several inputs, whose keys start with `prefix`."""

        def own(entries: list[PlanEntry]) -> list[PlanEntry]:
            mine = (entry for entry in entries if entry.key.startswith(prefix))
            return [msgspec.structs.replace(e, key=e.key.removeprefix(prefix)) for e in mine]

        offered = {
            k.removeprefix(prefix): o for k, o in self.offered.items() if k.startswith(prefix)
        }
        return Plan(
            recap_plan=VERSION,
            changes=own(self.changes),
            suggestions=own(self.suggestions),
            offered=offered,
            kinds=self.kinds,
        )


def save_plan(path: Path, changes: Sequence[NetChange], suggestions: Sequence[NetChange]) -> None:
    offered: dict[str, Offer] = {}
    for entry in map(worded, [*changes, *suggestions]):
        offer = offered.get(entry.key, Offer(entry.before, ()))
        offered[entry.key] = Offer(offer.caption, offer.reasons + entry.reasons)
    plan = Plan(
        recap_plan=VERSION,
        help=_HELP,
        changes=list(map(worded, changes)),
        suggestions=list(map(worded, suggestions)),
        offered=offered,
        kinds={str(r): (r.kind, r.subject) for c in (*changes, *suggestions) for r in c.reasons},
    )
    write_whole(path, msgspec.json.format(msgspec.json.encode(plan)) + b"\n")


def check_plan_path(path: Path) -> None:
    """Refuse to replace any file but an older plan."""
    if path.is_dir():
        raise UsageError(f"--plan takes a file name, and {path} is a folder.")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(200)
        if start and b'"recap_plan"' not in start:
            raise UsageError(f"{path} is not a plan, and --plan would overwrite it.")


def load_plan(path: Path) -> Plan:
    try:
        fields = json.loads(_COMMA_LEFT_BEHIND.sub("", path.read_text(encoding="utf-8-sig")))
        if not isinstance(fields, dict) or fields.get("recap_plan") != VERSION:
            raise UsageError(f"{path} is not a plan of version {VERSION}: make one with --plan.")
        return msgspec.convert(fields, Plan)
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read the plan {path}: {error}.") from None


def apply_plan(
    plan: Plan, samples: Mapping[str, Sample], skipped: dict[str, str]
) -> dict[str, list[Reason]]:
    """Carry out the entries that are left, on captions that are still as the plan found them.

    Returns what the user struck from the plan, and adds to `skipped` what cannot be done.
    """
    left: dict[str, list[PlanEntry]] = {}
    for entry in [*plan.changes, *plan.suggestions]:
        if entry.key in samples:
            left.setdefault(entry.key, []).append(entry)
        else:
            skipped.setdefault(entry.key, "the plan names it, but it is not here")
    if (plan.changes or plan.suggestions) and not left:
        raise UsageError("The plan names no caption of this input: give the input it was made for.")
    for key, entries in left.items():
        sample = samples[key]
        found = plan.offered[key].caption if key in plan.offered else entries[0].before
        if sample.caption != (found or ""):
            if sample.caption != entries[-1].after.strip():
                skipped[key] = "it has changed since the plan was made"
            continue
        for entry in entries:
            if after := carry_over(entry.before or "", entry.after.strip(), sample.caption):
                reasons = tuple(map(plan.reason, entry.reasons)) or (_EDITED,)
                sample.changes += (Change("text", sample.caption, after, reasons),)
                sample.caption = after
            else:
                why = "would be empty" if after == "" else "overlaps one that you edited or deleted"
                skipped[key] = f"an entry for it {why}"
    declined = {}
    for key, offer in plan.offered.items():
        taken = {reason for entry in left.get(key, []) for reason in entry.reasons}
        if key in samples and (struck := [r for r in offer.reasons if r not in taken]):
            declined[key] = list(map(plan.reason, struck))
    return declined
