"""Plans: a repair's changes and suggestions as a file to edit, and carrying out what is left."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from recap.data.files import write_whole
from recap.errors import UsageError
from recap.loop.repairing.changes import Change, Draft
from recap.text.diffs import carry_over

VERSION = 1
_HELP = (
    "Delete the entries that you do not want, edit any 'after', then use --apply. "
    "Every entry that is left is carried out, suggestions too."
)
_COMMA_LEFT_BEHIND = re.compile(r",(?=\s*\n\s*\])")  # by deleting a list's last entry


class Offer(msgspec.Struct, frozen=True):
    """What a caption was when the plan was made, and every reason that was given to change it."""

    caption: str | None
    reasons: tuple[str, ...]


class Plan(msgspec.Struct, kw_only=True):
    recap_plan: int
    help: str = ""
    changes: list[Change] = []
    suggestions: list[Change] = []
    offered: dict[str, Offer] = {}

    def within(self, prefix: str) -> "Plan":
        """What concerns one of several inputs, whose keys start with `prefix`."""

        def own(entries: list[Change]) -> list[Change]:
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
        )


def save_plan(path: Path, changes: Sequence[Change], suggestions: Sequence[Change]) -> None:
    offered: dict[str, Offer] = {}
    for entry in [*changes, *suggestions]:
        offer = offered.get(entry.key, Offer(entry.before, ()))
        offered[entry.key] = Offer(offer.caption, offer.reasons + entry.reasons)
    plan = Plan(
        recap_plan=VERSION,
        help=_HELP,
        changes=list(changes),
        suggestions=list(suggestions),
        offered=offered,
    )
    write_whole(path, msgspec.json.format(msgspec.json.encode(plan)) + b"\n")


def check_plan_path(path: Path) -> None:
    """A plan may replace an older plan, and no other file."""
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


def apply_plan(plan: Plan, draft: Draft, skipped: dict[str, str]) -> list[Change]:
    """Carry out the entries that are left, on captions that are still as the plan found them.

    Returns what the user struck from the plan, and adds to `skipped` what cannot be done.
    """
    left: dict[str, list[Change]] = {}
    for entry in [*plan.changes, *plan.suggestions]:
        if entry.key in draft.originals:
            left.setdefault(entry.key, []).append(entry)
        else:
            skipped.setdefault(entry.key, "the plan names it, but it is not here")
    if (plan.changes or plan.suggestions) and not left:
        raise UsageError("The plan names no caption of this input: give the input it was made for.")
    for key, entries in left.items():
        found = plan.offered[key].caption if key in plan.offered else entries[0].before
        if draft.captions[key] != (found or ""):
            if draft.captions[key] != entries[-1].after.strip():
                skipped[key] = "it has changed since the plan was made"
            continue
        for entry in entries:
            after = carry_over(entry.before or "", entry.after.strip(), draft.captions[key])
            if after:
                draft.change(key, after, *entry.reasons)
                draft.note(key, *entry.reasons or ["written into the plan"])
            else:
                why = "would be empty" if after == "" else "overlaps one that you edited or deleted"
                skipped[key] = f"an entry for it {why}"
    return _declined(plan, left, draft.originals)


def _declined(
    plan: Plan, left: Mapping[str, list[Change]], originals: Mapping[str, str | None]
) -> list[Change]:
    declined = []
    for key, offer in plan.offered.items():
        taken = {reason for entry in left.get(key, []) for reason in entry.reasons}
        if key in originals and (reasons := tuple(r for r in offer.reasons if r not in taken)):
            declined.append(Change(key, offer.caption, offer.caption or "", reasons))
    return declined
