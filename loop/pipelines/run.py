"""What `recap run` does to a shard: caption, improve, measure, write."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from recap import __version__
from recap.audit.gallery import Curator
from recap.audit.judges.figures import claims_object
from recap.audit.judges.tally import ClaimTally
from recap.audit.surface.figures import plain_figures
from recap.audit.surface.stats import SurfaceStats
from recap.captioning.fitting import fitter_of
from recap.data.images import open_image
from recap.errors import SampleError, UsageError
from recap.loop.control.writer import Writer
from recap.loop.edits.text import edit_text
from recap.loop.models import Models
from recap.loop.pipeline import Pipeline, Work
from recap.loop.result import Result, busy_seconds
from recap.loop.scores import scores_of
from recap.loop.state.identity import content_hashes
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output, ShardFiles
from recap.loop.state.records import ShardRecord, read_record
from recap.loop.state.shard_plan import Shard
from recap.loop.state.steering import Drawn, read_sample
from recap.loop.state.tables import read_column, shard_table, table_bytes, with_retried
from recap.sample import Sample
from recap.settings.run import RunSettings

MOST_UNANSWERED = 0.01  # of a shard's questions; with more, the next run asks them again
_ERROR_EXAMPLES = 10


@dataclass(kw_only=True)
class RunPipeline(Pipeline[RunSettings, Shard]):
    state: Output
    manifest: Manifest

    skips_unreadable = True

    @property
    def uses_models(self) -> bool:
        return True

    @property
    def origin(self) -> dict[str, Any]:
        """What writes the captions."""
        manifest = self.manifest
        return {
            "recap": __version__,
            "model": manifest.model,
            "revision": manifest.revisions.get(manifest.model),
            "policy": manifest.policy.name,
            "seed": self.settings.seed,
        }

    @property
    def lead(self) -> list[str]:
        """Every term that may stand before a caption, which the measures set aside."""
        return sorted({*self.settings.trigger, *self.settings.class_word, *self.state.lead_words})

    def blank_stats(self) -> SurfaceStats:
        return SurfaceStats(self.settings.budget, self.lead, self.settings.encoder)

    def claims_figures(self, tally: ClaimTally) -> dict[str, Any]:
        manifest, judges = self.manifest, tally.judges.items()
        steered = [name for name, judge in judges if judge.spec.steers and manifest.policy.rounds]
        figures = claims_object(tally, manifest.model, steered)
        return figures | {"notes": [*manifest.panel.notes, *figures["notes"]]}

    async def start(self, models: Models) -> None:
        manifest = self.manifest
        models.adopt(manifest.model, manifest.panel, manifest.revisions)
        await self.writer(models)
        await models.runner()
        if self.settings.limit:  # so that the trial's time is without the start
            await models.fleet.preflight(await models.fleet.engine(manifest.model))

    async def writer(self, models: Models) -> Writer:
        return await models.writer(self.manifest.policy, self.state.underscores)

    def open(self, part: Shard) -> Work[Shard] | None:
        output, name = self.state, part.name
        if not (part.retry or part.again) and output.is_done_now(name):
            return None
        if part.draw:
            with suppress(UsageError):  # it is reported when its turn comes
                return self._choose_samples(self.read(part))
            return None
        return self._choose_samples(self.read(part))

    async def process(self, work: Work[Shard], models: Models | None) -> Result:
        assert models
        shard, output, writer = work.part, self.state, await self.writer(models)
        partial = shard.limit is not None and shard.limit < work.result.input_samples[shard.name]
        async with work.journal.saving(keep=partial or bool(shard.draw)):
            hashes = await asyncio.to_thread(note_inputs, work)
            if shard.draw:  # these captions wait in the journal, so they cost nothing
                await self.caption(work, work.samples, writer)
                drawn = {s.key: edit_text(s.caption, freely=True)[0] for s in work.captioned}
                return Result(drawn={shard.name: drawn})
            files = None if partial else await asyncio.to_thread(output.unpublished, shard)
            if not files:
                await self._stages(work, models, writer)
                files = await asyncio.to_thread(self._files, work, hashes, partial)
            if files.unanswered:
                await asyncio.to_thread(work.journal.save)
            await asyncio.to_thread(output.publish, shard, files, work.samples, partial)
        return Result(samples=len(work.samples))

    def _choose_samples(self, work: Work[Shard]) -> Work[Shard]:
        shard, settings, output = work.part, self.settings, self.state
        work.result.input_samples = {shard.name: len(work.samples)}
        work.samples = output.wanted(shard, work.samples[: shard.limit], work.journal)
        if shard.draw:
            pick = random.Random(f"{settings.seed}/{shard.name}")
            work.samples = pick.sample(work.samples, min(shard.draw, len(work.samples)))
        for sample in work.samples:
            lead = (*(settings.trigger or sample.lead), *settings.class_word)
            sample.caption, sample.generated = "", True
            sample.lead, sample.keep = tuple(dict.fromkeys(lead)), settings.fuse
        return work

    async def _stages(self, work: Work[Shard], models: Models, writer: Writer) -> None:
        shard, every = work.part, work.samples
        if shard.retry:
            work.samples = await asyncio.to_thread(self._failed_before, shard, every)
        controller = await self.controller(models, writer, self.manifest.policy.rounds)
        await self.caption(work, work.samples, controller)
        others = (some for name, some in self._peers(shard).items() if name != shard.name)
        peers = {key: caption for some in others for key, caption in some.items()}
        outcome = await self.improve(work, controller, peers)
        work.result.first_tally, work.result.steered_tally = outcome.before, outcome.after
        for sample in work.captioned:
            _add_lead(sample, self.settings.encoder)
        work.result.tally = await self.measure(work, work.captioned, models, bool(outcome.before))
        work.samples = every

    def _failed_before(self, shard: Shard, samples: list[Sample]) -> list[Sample]:
        statuses = read_column(self.state.table(shard.name).read_bytes(), "status")
        failed = [sample for sample in samples if statuses.get(sample.key) == "error"]
        retries = read_record(self.state.audit(shard.name)).retries
        for sample in failed:
            sample.retry = retries + 1
        return failed

    def _peers(self, shard: Shard) -> Drawn:
        return {} if shard.limit else self._steering_sample

    @cached_property
    def _steering_sample(self) -> Drawn:
        return read_sample(self.state.steering)

    def _files(self, work: Work[Shard], hashes: dict[str, str], partial: bool) -> ShardFiles:
        shard, settings, output = work.part, self.settings, self.state
        samples = [sample for sample in work.samples if sample.retry or not shard.retry]
        scores = scores_of(samples, settings.budget, self.lead)
        table = shard_table(samples, scores, self.origin, hashes)
        if shard.retry:
            table = with_retried(output.table(shard.name).read_bytes(), table)
        record = self._record(work, samples, partial)
        record.samples, written = len(table), table.drop_nulls("caption")
        stats = self.blank_stats().add(written["key"].to_list(), written["caption"].to_list())
        record.surface = plain_figures(stats, self.pools)
        record.claims = self.claims_figures(record.tally)
        gallery = None
        if shard.cards:
            curator = Curator(settings.budget, self.lead, settings.encoder, shard.cards)
            curator.add(work.captioned)
            gallery = msgspec.json.encode(curator.gallery())
        asked, failed = (record.claims.get(name, 0) for name in ("questions", "failed_questions"))
        unanswered = failed > MOST_UNANSWERED * asked and not (partial or shard.retry)
        return ShardFiles(table_bytes(table), msgspec.json.encode(record), gallery, unanswered)

    def _record(self, work: Work[Shard], samples: list[Sample], partial: bool) -> ShardRecord:
        shard, result, retries = work.part, work.result, 0
        input_samples = result.input_samples[shard.name]
        if shard.retry:
            earlier = read_record(self.state.audit(shard.name))
            result, retries = earlier.result().merge(result), earlier.retries + 1
        failed = {sample.file or sample.key: sample.error for sample in samples if sample.error}
        assert result.tally
        return ShardRecord(
            shard=shard.name,
            source=shard.origin,
            partial=partial,
            samples=len(samples),
            input_samples=input_samples,
            retries=retries,
            unreadable=sum(not _has_an_image(sample) for sample in samples if sample.error),
            errors=Counter(error.partition(": ")[0] for error in failed.values()),
            error_examples=dict(list(failed.items())[:_ERROR_EXAMPLES]),
            stopped=next(iter(result.stopped), "round limit"),
            rounds=result.rounds,
            trace=result.trace,
            seconds={name: round(busy_seconds(spent), 2) for name, spent in result.stages.items()},
            stages=result.stages,
            fields=tuple(sorted({name for s in work.captioned for name in s.fields or ()})),
            unmended=result.unmended[:_ERROR_EXAMPLES],
            tally=result.tally,
            tally_before=result.first_tally,
            tally_after=result.steered_tally,
        )


def note_inputs(work: Work[Shard]) -> dict[str, str]:
    """Hash the samples, and drop the journal if its answers were about other pictures."""
    hashes, journal = content_hashes(work.samples), work.journal
    if any(journal.get("input", key, str) not in (None, now) for key, now in hashes.items()):
        journal.forget()
    for key, now in hashes.items():
        if not journal.has("input", key):
            journal.put("input", key, now)
    return hashes


def _add_lead(sample: Sample, encoder: str | None) -> None:
    if sample.lead:
        led = fitter_of(sample, encoder).caption
        sample.caption, sample.keep = led(sample.caption), (*sample.lead, *sample.keep)
        changes = (replace(c, before=led(c.before), after=led(c.after)) for c in sample.changes)
        sample.changes = tuple(changes)


def _has_an_image(sample: Sample) -> bool:
    try:
        return bool(sample.image and open_image(sample.image(), 32))
    except SampleError:
        return False
