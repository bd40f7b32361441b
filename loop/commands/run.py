"""`recap run`: caption, audit and repair, doing only what the output still lacks."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import msgspec

from recap.audit.headline import with_headline
from recap.audit.judges.judge import pin_judges
from recap.audit.judges.panel import Panel, choose_panel
from recap.audit.surface.pools import Pool, load_pools
from recap.audit.targets import choose_profile
from recap.blocking import run_blocking
from recap.captioning.policy import Policy
from recap.cluster import Cluster, Shape, cluster_of
from recap.data.files import as_text, read_if_there
from recap.data.inputs import Inputs
from recap.engines.workers import model_workers
from recap.errors import RunError, UsageError
from recap.loop.commands.run_preparation import Prepared, prepare
from recap.loop.commands.run_report import finish_run
from recap.loop.execution.local import local_worker
from recap.loop.execution.scheduler import Worker, schedule
from recap.loop.execution.workers import start_workers
from recap.loop.models import Models, at_addresses
from recap.loop.pipeline import Work
from recap.loop.pipelines.run import RunPipeline, note_inputs
from recap.loop.result import Result
from recap.loop.state.estimates import trial_estimate
from recap.loop.state.manifest import Manifest, binding
from recap.loop.state.shard_plan import Shard
from recap.loop.state.steering import save_sample, shards_to_draw
from recap.progress import CAPTIONING, Progress
from recap.settings.base import load_settings
from recap.settings.run import RunSettings

if TYPE_CHECKING:
    from recap.keywords import RunKeywords
    from recap.results import RunReport

log = logging.getLogger(__name__)

_TRIED_IMAGES = 8  # before a captioner that has written nothing is given up on


class _Overtaken(RunError):
    """Another run began the output, or added to its plan, while this one was starting."""


def run(inputs: Inputs, **options: "Unpack[RunKeywords]") -> "RunReport":
    """Caption shards, folders or Parquet with images, and return the report of `audit.json`.

    `options` are the flags of `recap run`, with underscores: `run("photos", out="shards")`.
    A rank that leaves shards to others returns only `{"rank": {...}}`.
    """
    settings = load_settings(RunSettings, options)
    settings.check()
    Policy.load(settings)
    pools = load_pools(settings.pool)
    inputs = list(inputs) if hasattr(inputs, "__next__") else inputs  # type: ignore[arg-type]
    while True:
        try:
            return cast("RunReport", _Run(prepare(inputs, settings), settings, pools).carry_out())
        except _Overtaken:
            log.info("Another run has begun this output, so this one starts again from its plan.")


@dataclass
class _Run:
    prepared: Prepared
    settings: RunSettings
    pools: Sequence[Pool]
    rate: float | None = None  # of a trial: samples a second, without the start

    def carry_out(self) -> dict[str, Any]:
        prepared, output, manifest = self.prepared, self.prepared.output, self.prepared.manifest
        if not prepared.shards:
            if share := self._share({}):
                return share
            if stored := read_if_there(output.report):
                log.info("Nothing to do: %s is finished.", output.root)
                return dict(msgspec.json.decode(stored))
            if not manifest:
                log.info("Nothing to do: every image has a caption. --overwrite replaces them.")
                return {}
        with cluster_of(self.settings) as cluster:
            unreadable: dict[str, str] = {}
            if prepared.shards or not manifest:
                manifest, unreadable = self._process(cluster)
                output.refresh()
            if share := self._share(unreadable):
                return share
            estimate = trial_estimate(prepared.plan, output, self.rate) if self.rate else None
            return finish_run(self._pipeline(manifest), prepared, unreadable, estimate, cluster)

    def _pipeline(self, manifest: Manifest) -> RunPipeline:
        settings, output = self.settings, self.prepared.output
        profile = choose_profile(
            settings.profile, trigger=bool(settings.trigger), folder_size=output.folder_size
        )
        return RunPipeline(settings, self.pools, profile, state=output, manifest=manifest)

    def _share(self, unreadable: dict[str, str]) -> dict[str, Any] | None:
        """Give what a rank reports while other ranks' shards are unfinished."""
        prepared, settings = self.prepared, self.settings
        unfinished = sum(not prepared.output.is_done(name) for name in prepared.plan.shards)
        if (settings.world_size or 1) == 1 or not unfinished:
            return None
        done = len(prepared.shards) - len(unreadable)
        share = settings.share_report(as_text(prepared.output.root), done, unfinished)
        why = {name: as_text(why) for name, why in unreadable.items()}
        return with_headline({"rank": share | {"unreadable_shards": why}})

    def _process(self, cluster: Cluster | None) -> tuple[Manifest, dict[str, str]]:
        settings, manifest, shape = self.settings, self.prepared.manifest, None
        if cluster:
            shape = model_workers(cluster, settings, manifest.model if manifest else settings.model)
            manifest = next(cluster.map(_begin_on_a_worker, [self], shape))
        with Progress() as progress:
            return run_blocking(self._work(manifest, cluster, shape, progress))

    async def _work(
        self,
        manifest: Manifest | None,
        cluster: Cluster | None,
        shape: Shape | None,
        progress: Progress,
    ) -> tuple[Manifest, dict[str, str]]:
        shards, enter = self.prepared.shards, (stack := AsyncExitStack()).enter_async_context
        async with stack:
            workers: Sequence[Worker]
            if cluster and manifest:
                pipeline = self._pipeline(manifest)
                workers = await enter(start_workers(pipeline, shards, cluster, shape, progress))
            else:
                models = await enter(Models(self.settings, progress))
                pipeline = self._pipeline(await self.begin(models))
                workers = [await enter(local_worker(pipeline, progress, models=models))]
            if self.settings.limit:
                await workers[0].wait_for_room()  # which it has once it has started
            started = time.monotonic()
            await self._draw_steering_sample(pipeline, workers, progress)
            unreadable = await schedule(pipeline, shards, workers, progress, lambda *_: None)
            if self.settings.limit:
                self.rate = progress.done(CAPTIONING) / (time.monotonic() - started)
        return pipeline.manifest, unreadable

    async def _draw_steering_sample(
        self, pipeline: RunPipeline, workers: Sequence[Worker], progress: Progress
    ) -> None:
        prepared, path = self.prepared, self.prepared.output.steering
        fresh = [shard for shard in prepared.shards if not (shard.retry or shard.limit)]
        is_needed = pipeline.manifest.policy.rounds and len(prepared.plan.shards) > 1 and fresh
        if is_needed and not await asyncio.to_thread(path.exists):
            total, draws = Result(), shards_to_draw(fresh, self.settings.seed)
            await schedule(pipeline, draws, workers, progress, lambda _, one: total.merge(one))
            await asyncio.to_thread(save_sample, path, total.drawn)

    async def begin(self, models: Models) -> Manifest:
        """Choose and try the models where they are new, and only then bind the output to them."""
        prepared, known, tried = self.prepared, self.prepared.manifest, None
        manifest = await self._choose(models)
        if manifest is not known:
            pipeline = self._pipeline(manifest)
            await pipeline.start(models)
            await models.fleet.preflight()
            tried = await _try_one_image(pipeline, prepared.shards, models)

        def bind() -> None:
            if self.settings.out and isinstance(root := prepared.output.root, Path):
                root.mkdir(parents=True, exist_ok=True)
            if not ((known or manifest.claim(prepared.output.manifest)) and prepared.plan.save()):
                raise _Overtaken
            prepared.output.report.unlink(missing_ok=True)
            if tried:
                tried.journal.save()

        await asyncio.to_thread(bind)
        return manifest

    async def _choose(self, models: Models) -> Manifest:
        """Give the output's manifest, with any judge that did not steer replaced as asked."""
        settings, known, fleet = self.settings, self.prepared.manifest, models.fleet
        if known and not known.difference(settings):
            return known
        if known:
            models.adopt(known.model, known.panel, known.revisions)
        policy = known.policy if known else await models.policy(settings)
        model = models.captioner
        assert model
        await fleet.engine(model)
        await fleet.pin(model)
        panel = await choose_panel(settings, fleet, model, in_a_run=True)
        if known and policy.rounds and _steering_models(known.panel) != _steering_models(panel):
            known.check(settings, self.prepared.output.root)
        await pin_judges(panel, fleet)
        public = at_addresses(panel, {judge.model: judge.public_url for judge in panel.judges})
        revisions, tables = dict(fleet.revisions), bool(self.prepared.tables)
        return Manifest(binding(settings), model, policy, public, revisions, tables)


def _steering_models(panel: Panel) -> set[str]:
    return {judge.model for judge in panel.judges if judge.steers}


def _begin_on_a_worker(run: _Run) -> Manifest:
    async def begin() -> Manifest:
        async with Models(run.settings, Progress()) as models:
            return await run.begin(models)

    return run_blocking(begin())


async def _try_one_image(
    pipeline: RunPipeline, shards: Sequence[Shard], models: Models
) -> Work[Shard] | None:
    """Caption one image and show it to each judge. The caption is kept in its shard's journal."""
    work = None
    with suppress(UsageError):  # an unreadable shard is reported when its turn comes
        work = await asyncio.to_thread(pipeline.open, shards[0]) if shards else None
    if work is None:
        return None
    with work.closer:
        writer, runner = await pipeline.writer(models), await models.runner()
        work.samples = [sample for sample in work.samples if not sample.error][:_TRIED_IMAGES]
        note_inputs(work)
        for sample in work.samples:
            await writer.caption([sample], work.journal)
            if sample.image and not sample.error:
                await runner.try_each(sample.image())
                break
    return work
