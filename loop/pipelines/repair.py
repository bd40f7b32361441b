"""What `recap repair` does to a part: improve, measure, write."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from recap.audit.gallery import Curator
from recap.audit.lora.checks import LoraAudit
from recap.audit.surface.stats import SurfaceStats
from recap.data.files import Location, as_text
from recap.data.folders.copies import copied_folder
from recap.data.inputs import is_folder
from recap.loop.control.rounds import Round
from recap.loop.part import Part
from recap.loop.pipeline import Pipeline, Work
from recap.loop.pipelines import text_repairs
from recap.loop.result import Result
from recap.loop.state.copies import write_copy
from recap.loop.state.history import History
from recap.loop.state.job import JobState, check_unchanged
from recap.loop.state.layouts import layout_of
from recap.loop.state.plans import Plan, apply_plan
from recap.loop.state.repair_records import NetChange
from recap.sample import NO_CAPTION, Change, Reason, Sample
from recap.settings.repair import RepairSettings

if TYPE_CHECKING:
    from recap.loop.control.house_style import HouseStyle
    from recap.loop.models import Models

MOST_LISTED = 1000  # changes in the report of a written repair; its record has them all
DEFAULT_ROUNDS = 3
RECAPTIONED = Reason("recaptioned")


@dataclass(frozen=True)
class RepairPart(Part):
    target: Location | None = None  # its copy; the folder itself in place; None in a dry run
    prefix: str = ""  # among several inputs, a key in the report starts with its input's name

    @property
    def folder_path(self) -> Path | None:
        """The folder whose history it belongs to. An index that is named directly has none."""
        path = self.source.path
        return path if self.source.folder and isinstance(path, Path) and is_folder(path) else None


@dataclass
class RepairPipeline(Pipeline[RepairSettings, RepairPart]):
    state: JobState | None = None
    digest: str = ""  # of the settings
    plan: Plan | None = None
    has_images: bool = True  # whether any source may
    peers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # captions, by part

    @property
    def uses_models(self) -> bool:
        return self.settings.uses_models and self.has_images

    def open(self, part: RepairPart) -> Work[RepairPart]:
        work = self.read(part)
        work.result.skipped = {s.key: s.error for s in work.samples if s.error}
        work.result.unreadable = 0 if part.source.folder else len(work.result.skipped)
        work.samples = [sample for sample in work.samples if not sample.error]
        return work

    async def process(self, work: Work[RepairPart], models: "Models | None") -> Result:
        part, settings, samples, result = work.part, self.settings, work.samples, work.result
        folder, started = part.source.folder, time.monotonic()
        settled = await asyncio.to_thread(self._recall, work)
        lora = text_repairs.lora_audit(samples, folder, part.source.name, settings)
        lead = text_repairs.protect(samples, folder, lora, settings)
        result.first_stats = self._stats(samples, lead)
        declined: dict[str, list[Reason]] = {}
        if self.plan:
            by_key = {sample.key: sample for sample in samples}
            declined = apply_plan(self.plan.within(part.prefix), by_key, result.skipped)
        elif settings.rounds != 0:
            dropped = await asyncio.to_thread(text_repairs.tidy, samples, folder, lora, settings)
            result.dropped |= dropped
        is_judged = any(sample.image for sample in samples) and not settings.no_judge
        async with work.journal.saving(keep=models is not None):
            if models and (is_judged or self._needs_writer(samples)):
                await self.use_models(work, models, lora, settled)
            if not self.plan:
                result.questions = text_repairs.finish(samples, lora, settings)
                _count_first_round(work, time.monotonic() - started, settings)
            if models and is_judged:
                await self._measure_both_sides(work, models)
                if lora and folder and self.profile == "lora":
                    from recap.audit.lora.pictures import look_at_pictures

                    look = look_at_pictures(samples, settings, models.progress)
                    lora.add_pictures(await look)
        await asyncio.to_thread(self._write, work, lora, lead, declined)
        return result

    async def use_models(
        self,
        work: Work[RepairPart],
        models: "Models",
        lora: LoraAudit | None,
        settled: frozenset[str] = frozenset(),
    ) -> None:
        """Caption images that lack one, diversify fused terms, and run the controller.

        A caption that is `settled`, as a repair with these settings left it, keeps its wording.
        """
        from recap.loop.control.fused import diversify
        from recap.loop.control.house_style import HouseStyle

        settings, samples, result = self.settings, work.samples, work.result
        style, writer = HouseStyle(samples, work.part.source.folder, lora, settings), None
        if self._needs_writer(samples):
            writer = await models.writer(await models.policy(style.caption_settings))
            result.captioner = models.captioner
        elif settings.judge in ((), ("auto",)) and (await models.runner()).steering:
            writer = await models.writer(await models.policy(settings))  # to offer rewrites
        rounds = DEFAULT_ROUNDS if settings.rounds is None else settings.rounds
        controller = await self.controller(models, writer, rounds)
        if (steering := controller.runner.steering) and models.panel:
            result.steering, result.notes = steering.spec.name, set(models.panel.notes)
        if rounds and lora and steering:
            await controller.runner.screen(work.captioned, work.journal)
        if rounds and lora and controller.runner.can_judge:
            result.fused = await diversify(
                samples, lora.flagged_terms(), controller.runner.trusted, models.progress
            )
        lacking = [s for s in samples if s.image and not s.caption and s.allows(NO_CAPTION)]
        if writer:
            for sample in lacking:
                sample.generated, sample.lead = True, style.lead(sample.key)
            await self.caption(work, lacking, controller)
            failed = {sample.key: sample.error for sample in lacking if sample.error}
            result.skipped |= failed
            result.errors = Counter(error.partition(": ")[0] for error in failed.values())
        before = {sample: (sample.caption, sample.changes) for sample in work.captioned}
        others = (some for name, some in self.peers.items() if name != work.part.name)
        await self.improve(work, controller, {k: c for some in others for k, c in some.items()})
        for sample, earlier in before.items():
            if not _adopt(sample, style, sample.key in settled):
                sample.caption, sample.changes = earlier

    def _needs_writer(self, samples: Sequence[Sample]) -> bool:
        return any(s.image and (self.settings.recaption or not s.caption) for s in samples)

    def _recall(self, work: Work[RepairPart]) -> frozenset[str]:
        """Mark what the user took back before, and give the keys that are settled."""
        if not (path := work.part.folder_path):
            return frozenset()
        settings = self.settings
        settled, dropped = History(path).recall(work.samples, self.digest)
        work.result.dropped = {term: {"from": 0, "still_in": 0} for term in dropped}
        if settings.redo or settings.apply:  # what is left in a plan is what the user wants now
            for sample in work.samples:
                sample.declined = frozenset()
        return frozenset(() if settings.redo else settled)

    async def _measure_both_sides(self, work: Work[RepairPart], models: "Models") -> None:
        originals = [
            Sample(s.key, s.original, s.image, keep=s.keep) for s in work.samples if s.original
        ]
        work.result.first_tally = await self.measure(work, originals, models, steered=True)
        work.result.tally = await self.measure(work, work.captioned, models, steered=True)

    def _stats(self, samples: Sequence[Sample], lead: Sequence[str]) -> SurfaceStats:
        settings = self.settings
        declared = (
            *settings.trigger,
            *settings.class_word,
        )  # alike in all parts, which merge
        stats = SurfaceStats(
            self.budget, declared, settings.encoder, () if settings.trigger else lead
        )
        written = [sample for sample in samples if sample.caption]
        return stats.add([s.key for s in written], [s.caption for s in written])

    def _write(
        self,
        work: Work[RepairPart],
        lora: LoraAudit | None,
        lead: Sequence[str],
        declined: Mapping[str, Sequence[Reason]],
    ) -> None:
        """Store the changed captions where they belong, and then the part's result."""
        part, result = work.part, work.result
        path, target = part.folder_path, part.target
        if path and isinstance(target, Path) and target != path:
            with copied_folder(path, target) as unfinished:
                self._save(work, unfinished, declined)
                self._describe(work, lora, lead)
                for record in result.records:  # where it is about to be
                    record["path"] = record["path"].replace(unfinished.name, target.name)
                self._store(work)
        else:
            if path and target:
                self._save(work, path, declined)
            elif target and part.is_whole:
                changes = [NetChange.of(sample) for sample in work.samples if sample.changes]
                if self.state:
                    check_unchanged(part, target)
                record_path = write_copy(part.source, target, [part.span], lambda _: changes)
                result.records.append({"path": record_path, "run": None})
            self._describe(work, lora, lead)
            if target != path:
                self._store(work)
        if target and part.source.path:
            del result.changes[MOST_LISTED:]

    def _store(self, work: Work[RepairPart]) -> None:
        if self.state:
            self.state.store(work.part.name, work.result)

    def _save(
        self, work: Work[RepairPart], folder: Path, declined: Mapping[str, Sequence[Reason]]
    ) -> None:
        """Save into the folder or its copy, with a record for undo."""
        settings, path, history = self.settings, work.part.folder_path, History(folder)
        assert path and work.part.source.folder
        layout = layout_of(History(path), settings, settings.recursive)
        changed = [sample for sample in work.samples if sample.changes]
        saved = history.save_captions(
            changed, layout, job=self.digest, settings=self.digest, declined=declined
        )
        if folder != path:  # in place, the step for undo ends only with the command
            history.finish(self.digest)
        work.result.skipped |= saved.skipped
        for sample in changed:
            if sample.key in saved.skipped:
                sample.caption, sample.changes, sample.claims = sample.original or "", (), None
                sample.verdicts = None
        if saved.record:
            work.result.records.append({"path": as_text(saved.record), "run": saved.run})
        if folder == path:
            stale = work.part.source.folder.text_caches(s.key for s in changed if s.changes)
            work.result.stale_caches += map(as_text, stale)

    def _describe(
        self, work: Work[RepairPart], lora: LoraAudit | None, lead: Sequence[str]
    ) -> None:
        """Fill the result with the captions as they now are, and what was done to them."""
        part, settings, samples, result = work.part, self.settings, work.samples, work.result
        changes = [NetChange.of(sample) for sample in samples if sample.changes]
        result.stats = {self.budget: self._stats(samples, lead)}
        after = lora
        if changes:
            after = text_repairs.lora_audit(samples, part.source.folder, part.source.name, settings)
        if lora and after and after is not lora:
            if lora.pictures:
                after.add_pictures(lora.pictures)
            if result.fused:
                from recap.loop.control.fused import hidden_terms

                after.add(hidden_terms(lora, after, result.fused, settings))
        if lora:
            result.first_lora = text_repairs.lora_figures(lora)
            result.remembered = lora.report["meta"]["remembered"]
        result.lora = text_repairs.lora_figures(after) if after else None
        result.changed = len(changes)
        result.reasons = Counter(str(reason) for change in changes for reason in change.reasons)
        suggestions = [offer for s in samples if s.suggestions for offer in text_repairs.offers(s)]
        result.changes, result.suggestions = _named(changes, part), _named(suggestions, part)
        result.withheld = [part.prefix + sample.key for sample in samples if sample.withheld]
        result.skipped = {part.prefix + key: why for key, why in result.skipped.items()}
        if part.cards or settings.scores_out:
            findings = after.reasons_by_key() if after else {}
            for sample in samples if findings or part.prefix else ():
                sample.findings += tuple(findings.get(sample.key, ()))
                sample.key = part.prefix + sample.key
        if part.cards:
            curator = Curator(self.budget, lead, settings.encoder, part.cards)
            curator.add(samples)
            result.gallery = curator.gallery()
        if settings.scores_out:
            from recap.loop.scores import as_parquet, scores_of

            result.tables["scores"] = [as_parquet(scores_of(samples, self.budget, lead))]


def _adopt(sample: Sample, style: "HouseStyle", is_settled: bool) -> bool:
    """Put a caption that the model wrote into the set's style. False if it is not wanted."""
    if sample.generated:
        sample.caption = style.dressed(sample)
        sample.changes = (Change("recaption", "", sample.caption, (NO_CAPTION,)),)
        return True
    if is_settled:
        return False
    places = [n for n, change in enumerate(sample.changes) if change.kind == "recaption"]
    if places:
        changes, sample.caption = list(sample.changes), style.dressed(sample)
        first = changes[places[0]]
        changes[places[0]] = replace(first, reasons=(RECAPTIONED, *first.reasons))
        sample.changes = (*changes[:-1], replace(changes[-1], after=sample.caption))
    return sample.allows(*(reason for change in sample.changes for reason in change.reasons))


def _count_first_round(work: Work[RepairPart], seconds: float, settings: RepairSettings) -> None:
    """Count the text repairs, which come before the controller's, into its first round."""
    if settings.rounds != 0:
        later = work.result.rounds[1:]
        kinds = [{c.kind for c in s.changes if c.round == 1} for s in work.samples if s.changes]
        changed = Counter[str](kind for some in kinds for kind in sorted(some))
        seconds = round(seconds - sum(one.seconds for one in later), 2)
        work.result.rounds = [Round(1, sum(map(bool, kinds)), changed, seconds), *later]


def _named(changes: list[NetChange], part: RepairPart) -> list[NetChange]:
    if not part.prefix:
        return changes
    return [msgspec.structs.replace(change, key=part.prefix + change.key) for change in changes]
