"""The stored record of one repair of a folder, and the migration of version 1."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec

from recap.errors import UsageError
from recap.sample import Reason, Sample

VERSION = 2

# Version 1 stored a reason as its wording. A pattern's group is the reason's subject.
_WORDINGS = {
    "describe-frame|opens with a frame": "frame",
    "Markdown, list or chat scaffolding": "scaffolding",
    "hedge": "hedge",
    "mood filler or guesswork": "filler",
    "repetition": "repeat",
    "cut-off ending|is cut off": "cut_off",
    "holds a list": "list",
    "holds Markdown": "markdown",
    "has a chat preamble": "preamble",
    "is a refusal": "refusal",
    "loops": "loop",
    "too few supported claims": "thin",
    'overused opening "(.*)"': "opening",
    "repeated or stock phrases": "stock",
    "the judge does not see (.*)": "unseen",
    "the judge is unsure of (.*)": "unsure",
    "the judge also sees (.*)": "seen",
    "recaptioned": "recaptioned",
    "--drop (.*)": "drop",
    "byte-order mark": "bom",
    "no caption": "no_caption",
    '"(.*)" is a misspelt trigger': "trigger_typo",
    'lacks the trigger "(.*)"': "trigger_missing",
    "the set puts the trigger (?:first|last)": "trigger_place",
    'fused "(.*)"(?:: this image shows .*| is not in this image)': "fused",
    "written into the plan": "plan",
}


class NetChange(msgspec.Struct, frozen=True):
    """All that a repair did to one caption."""

    key: str
    before: str | None  # None where the image had no caption
    after: str
    reasons: tuple[Reason, ...] = ()

    @classmethod
    def of(cls, sample: Sample) -> "NetChange":
        reasons = dict.fromkeys(reason for change in sample.changes for reason in change.reasons)
        return cls(sample.key, sample.original, sample.caption, tuple(reasons))


class SavedFile(msgspec.Struct, omit_defaults=True):
    path: str  # from the folder, with forward slashes
    before: str | None  # SHA-256 of the original; None if the repair created the file
    after: list[str]  # SHA-256 of each content that recap has given it
    keys: list[str]
    link: str | None = None  # where the original pointed, if it was a symbolic link
    state: Literal["changed", "undone", "edited"] = "changed"
    save: int = 1  # the save that kept the original
    added: list[str] = []  # keys that had no row in this index

    def leads_to(self, digest: str | None) -> bool:
        """Tell whether only recap has written to the file between its original and this content."""
        return self.state == "changed" and (digest == self.before or digest in self.after)


class Record(msgspec.Struct, kw_only=True):
    """One step for `undo`. Each later save of its job is a small record that is merged into it."""

    version: int = VERSION
    run: int
    job: str = ""
    save: int = 1  # the number of the last save that it holds
    time: str
    layout: dict[str, Any]  # the settings that found the captions
    settings: str  # a digest of those that decided the changes
    finished: bool = False  # no later save joins it
    files: list[SavedFile]
    changes: list[NetChange]
    pending: list[str] = []  # keys whose file a kill may have left unwritten
    undone: list[str] = []  # keys
    declined: list[NetChange] = []  # struck from a plan

    def merge(self, later: "list[Record]") -> None:
        """Take in later saves of the same job, oldest first."""
        files = {saved.path: saved for saved in self.files}
        changes = {change.key: change for change in self.changes}
        pending, undone = set(self.pending), set(self.undone)
        for record in later:
            for saved in record.files:
                if (earlier := files.get(saved.path)) and earlier.leads_to(saved.before):
                    earlier.after += saved.after
                    earlier.keys += saved.keys
                    earlier.added += saved.added
                else:
                    files[saved.path] = saved
                    self.files.append(saved)
            for change in record.changes:
                changes[change.key] = _joined(changes.get(change.key), change)
                pending.discard(change.key)
                undone.discard(change.key)
            pending.update(record.pending)
            self.declined += record.declined
            self.save = record.save
        self.changes = list(changes.values())
        self.pending, self.undone = sorted(pending), sorted(undone)


def read_record(path: Path) -> Record:
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if fields.get("version") == 1:
            fields = _from_version_1(fields)
        if fields.get("version") != VERSION:
            raise UsageError(f"{path} was written by another version of recap.")
        return msgspec.convert(fields, Record)
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is damaged ({error}): move its folder away.") from None


def reason_from_wording(wording: str) -> Reason:
    """Give the reason that a record or plan of version 1 stored in these words."""
    for pattern, kind in _WORDINGS.items():
        if found := re.fullmatch(pattern, wording, re.DOTALL):
            return Reason(kind, *found.groups(), text=wording)
    return Reason("other", wording, text=wording)


def _joined(earlier: NetChange | None, later: NetChange) -> NetChange:
    if earlier is None or earlier.after != later.before:
        return later
    reasons = tuple(dict.fromkeys(earlier.reasons + later.reasons))
    return NetChange(later.key, earlier.before, later.after, reasons)


class _WordedChange(msgspec.Struct):
    key: str
    before: str | None
    after: str
    reasons: list[str] = []


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    def migrated(name: str) -> list[NetChange]:
        return [
            NetChange(old.key, old.before, old.after, tuple(map(reason_from_wording, old.reasons)))
            for old in msgspec.convert(fields.get(name, []), list[_WordedChange])
        ]

    changes = migrated("changes")
    return fields | {
        "version": VERSION,
        "finished": True,
        "changes": changes,
        "pending": [] if fields.get("finished") else [change.key for change in changes],
        "declined": migrated("declined"),
    }
