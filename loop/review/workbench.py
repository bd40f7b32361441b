"""The state of a review: a folder's samples, their audit, the offers, and the steps to undo."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from recap.audit.lora.checks import LoraAudit, audit_lora
from recap.audit.lora.decisions import save_decisions, with_decisions
from recap.data.fields import tidy
from recap.data.folders import read_folder
from recap.data.folders.source import FolderSource
from recap.errors import UsageError
from recap.loop.commands.undo import undo
from recap.loop.review.offers import BOM, NEW_CAPTION, Offer, offers_for
from recap.loop.state.history import History
from recap.loop.state.layouts import layout_of
from recap.sample import Change, Reason, Sample, Suggestion
from recap.settings.review import ReviewSettings

if TYPE_CHECKING:
    from recap.audit.lora.pictures import Pictures

Origin = Literal["new", "plan", "rules", "judges", "set"]  # of suggestions, in the page's order
Suggested = dict[Origin, list[Suggestion]]
Edits = Mapping[Sample, tuple[str, Sequence[Reason]]]

_ORIGINS: tuple[Origin, ...] = ("new", "plan", "rules", "judges", "set")


@dataclass
class Step:
    """One thing that the user did, and what it takes to undo it."""

    label: str
    run: int | None = None  # of its record in the folder's history
    suggested: dict[Sample, Suggested] = field(default_factory=dict)
    declined: dict[Sample, frozenset[Reason]] = field(default_factory=dict)
    settings: ReviewSettings | None = None


class Workbench:
    """Each sample's caption is the one on disk. Hold `lock` to use it from several threads."""

    def __init__(self, path: Path, settings: ReviewSettings) -> None:
        self.path, self.settings = path, with_decisions(settings, path)
        self.settings.check()
        self.lock = threading.RLock()
        self.samples: dict[str, Sample] = {}
        self.offers: dict[Sample, list[Offer]] = defaultdict(list)
        self.steps: list[Step] = []
        self.version = 0
        self.changed_in: dict[Sample, int] = {}  # the version that last changed each sample
        self.reworded_in: dict[Sample, int] = {}  # the same for its caption
        # Waiting for the text rules, the judges and the captioner. The last is taken first.
        self.untidied: dict[Sample, None] = {}
        self.unjudged: dict[Sample, None] = {}
        self.uncaptioned: dict[Sample, None] = {}
        self._suggested: dict[Sample, Suggested] = defaultdict(dict)
        self._pictures: Pictures | None = None
        self._history = History(path)
        self._layout = layout_of(self._history, settings, settings.recursive)
        self.reload()
        if not settings.redo:
            self._history.recall(self.samples.values(), "")
        save_decisions(path, self.settings)

    @property
    def lead(self) -> tuple[str, ...]:
        """The triggers and class words, declared or inferred."""
        declared = self.settings.trigger + self.settings.class_word
        return self.lora.lead_words if self.lora else declared

    def is_stray_row(self, sample: Sample) -> bool:
        """Tell whether it is a row of an index whose image is gone. Saving "" removes that."""
        entry = self.folder.by_key[sample.key]
        return bool(sample.error) and entry.writable and entry.row is not None and not entry.image

    def reload(self) -> None:
        """Read the folder again, and take in whatever has changed on disk."""
        settings, known = self.settings, self.samples
        folder = read_folder(self.path, settings, settings.recursive)
        if not folder.entries:
            hint = ": read its subfolders with --recursive" if folder.unread else ""
            raise UsageError(f"{self.path} holds no images or captions{hint}.")
        with FolderSource(self.path, settings, folder).open() as found:
            self.folder, self.samples = folder, {s.key: known.get(s.key, s) for s in found}
        for fresh in found:
            sample = self.samples[fresh.key]
            sample.image, sample.file, sample.error = fresh.image, fresh.file, fresh.error
            if sample is fresh or sample.original != fresh.original:
                self._set_caption(sample, fresh.original)
        for key in known.keys() - self.samples.keys():
            for table in (self.offers, self.untidied, self.unjudged, self.uncaptioned):
                table.pop(known[key], None)
        self._audit()

    def suggest(self, sample: Sample, origin: Origin, suggestions: Iterable[Suggestion]) -> None:
        """Replace what one origin suggests for a sample."""
        self._suggested[sample] = self._suggested[sample] | {origin: list(suggestions)}
        self._offer(sample)

    def take_in(self, seen: "Pictures") -> None:
        """Add what was seen in the images to this audit, and to every later one."""
        self._pictures = seen
        self._audit()
        self.touch(*self.samples.values())

    def touch(self, *samples: Sample) -> None:
        """Note that the page must show these samples, and its summary, again."""
        self.version += 1
        self.changed_in |= dict.fromkeys(samples, self.version)

    def save(self, edits: Edits, label: str) -> dict[str, str]:
        """Store new captions as one step. Returns why each of the others was not stored."""
        skipped = {s.key: s.error for s in edits if s.error and not self.is_stray_row(s)}
        drafts = [
            replace(
                s, caption=tidy(text), changes=(Change("text", s.caption, text, tuple(reasons)),)
            )
            for s, (text, reasons) in edits.items()
            if s.key not in skipped
        ]
        if not all(draft.caption or self.is_stray_row(draft) for draft in drafts):
            raise UsageError("A caption cannot be empty.")
        job = secrets.token_hex(8)
        saved = self._history.save_captions(drafts, self._layout, job=job)
        self._history.finish(job)
        step = Step(label, saved.run)
        is_stale = bool(saved.skipped)
        for draft in drafts:
            if draft.key not in saved.skipped:
                sample, entry = self.samples[draft.key], self.folder.by_key[draft.key]
                is_stale |= entry.source is None or bool(entry.problems) or not draft.caption
                step.suggested[sample] = self._suggested[sample]
                self._withdraw(sample, edits[sample][1])
                entry.caption = draft.caption
                self._set_caption(sample, draft.caption)
        if saved.run:
            self.steps.append(step)
        self.reload() if is_stale else self._audit()
        return skipped | saved.skipped

    def reject(self, reasons: Mapping[Sample, Sequence[Reason]], label: str) -> None:
        """Turn offers down, here and in later reviews and repairs. A new caption is just let go."""
        lasting = {s: [why for why in reasons[s] if why != NEW_CAPTION] for s in reasons}
        declined = {sample.key: why for sample, why in lasting.items() if why}
        job = secrets.token_hex(8)
        saved = self._history.save_captions([], self._layout, job=job, declined=declined)
        self._history.finish(job)
        step = Step(label, saved.run)
        for sample in reasons:
            step.suggested[sample], step.declined[sample] = self._suggested[sample], sample.declined
            sample.declined = sample.declined.union(lasting[sample])
            self._withdraw(sample, reasons[sample])
            self._offer(sample)
        self.steps.append(step)

    def decide(self, settings: ReviewSettings, label: str) -> None:
        """Change the triggers, class words or fused terms, and remember them for the folder."""
        before = self.settings
        self._adopt(settings)
        self.steps.append(Step(label, settings=before))

    def undo(self) -> str:
        """Take back the last step, and say what became of it."""
        if not self.steps:
            return "Nothing is left to undo here. `recap undo` goes further back."
        step, kept = self.steps[-1], list[str]()
        if step.settings:
            self._adopt(step.settings)
        elif step.run and step.declined:
            with self._history.writing():
                record = self._history.read(step.run)
                record.declined = []
                self._history.save(record)
        elif step.run:
            kept = list(undo(self.path, run=step.run).kept)
            self.reload()
        for sample, suggested in step.suggested.items():
            self._suggested[sample] = suggested
            sample.declined = step.declined.get(sample, sample.declined)
            self._offer(sample)
        self.steps.pop()
        since = f" Kept {', '.join(kept[:3])}, which changed on disk since." if kept else ""
        return f"Undone: {step.label}.{since}"

    def _adopt(self, settings: ReviewSettings) -> None:
        settings.check()
        save_decisions(self.path, settings)
        self.settings = settings
        self._audit()
        self.untidied = dict.fromkeys(self.samples.values())

    def _set_caption(self, sample: Sample, caption: str | None) -> None:
        """What was found out about the old wording goes. This one is looked at next."""
        sample.caption, sample.original = caption or "", caption
        sample.claims = sample.verdicts = None
        for waiting in (self.untidied, self.unjudged):
            waiting[sample] = waiting.pop(sample, None)
        self.suggest(sample, "rules", [])
        self.reworded_in[sample] = self.version

    def _withdraw(self, sample: Sample, reasons: Sequence[Reason]) -> None:
        self._suggested[sample] = {
            origin: [each for each in suggestions if each.reason not in reasons]
            for origin, suggestions in self._suggested[sample].items()
        }

    def _offer(self, sample: Sample) -> None:
        if self.samples.get(sample.key) is sample and not sample.error:
            suggested = self._suggested[sample]
            every = [each for origin in _ORIGINS for each in suggested.get(origin, ())]
            if self.folder.by_key[sample.key].has("bom"):
                every.append(Suggestion(BOM, str))
            self.offers[sample] = offers_for(sample, every)
        self.touch(sample)

    def _audit(self) -> None:
        settings, folder = self.settings, self.folder
        self.lora: LoraAudit | None = None
        if any(entry.caption is not None for entry in folder.entries):
            self.lora = audit_lora(folder, settings, str(self.path), settings.encoder)
            if self._pictures:
                self.lora.add_pictures(self._pictures)
        self.touch()
