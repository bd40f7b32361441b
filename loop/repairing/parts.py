"""One folder or file of captions, whatever its format, and the repair that it is undergoing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from recap.data.folders import Folder
from recap.loop.repairing.changes import Change, Draft, Permission
from recap.settings.repair import RepairSettings

if TYPE_CHECKING:
    from recap.audit.lora.checks import LoraAudit

# Turns a caption into a suggestion, and gives the reasons.
Proposal = Callable[[str], tuple[str, Sequence[str]]]


@dataclass
class Stored:
    record: str | None = None  # the file that lists every change
    run: int | None = None  # the number to give `recap undo`
    skipped: dict[str, str] = field(default_factory=dict)


@dataclass
class Part:
    name: str
    captions: dict[str, str | None]  # all that may be changed; None for an image without one
    store: Callable[[Sequence[Change], Sequence[Change]], Stored]  # changes, and those declined
    images: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # key: why it is left alone
    folder: Folder | None = None
    permits: Permission = lambda key, reason: True
    settled: set[str] = field(default_factory=set)  # as a repair with these settings left them
    dropped: tuple[str, ...] = ()  # terms that earlier repairs took out


@dataclass
class Job:
    """A part whose text has been repaired, ready for the work that needs models."""

    part: Part
    draft: Draft
    lora: "LoraAudit | None"
    lead: tuple[str, ...]  # triggers and class words, which the measures set aside
    keep: tuple[str, ...]  # terms that survive every repair
    # Suggestions wait until the changes are known, so that each builds on them.
    proposals: list[tuple[str, Proposal]] = field(default_factory=list)
    # For the gallery: by key and caption, the claims and each judge's verdicts.
    judged: dict[tuple[str, str], Any] = field(default_factory=dict)

    def needs_models(self, settings: RepairSettings) -> bool:
        judged = bool(self.part.images) and not settings.no_judge
        return settings.uses_models and (judged or self.needs_writer(settings))

    def needs_writer(self, settings: RepairSettings) -> bool:
        return any(settings.recaption or not self.draft.captions[key] for key in self.part.images)
