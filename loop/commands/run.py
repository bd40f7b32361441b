"""`recap run`: caption, audit and repair, doing only what the output still lacks."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from recap.audit.surface.pools import Pool, load_pools
from recap.blocking import run_blocking
from recap.captioning.policy import Policy
from recap.cluster import Cluster, Shape, cluster_of
from recap.data.files import read_if_there
from recap.data.inputs import Inputs, names_of
from recap.data.samples import as_text
from recap.engines.fleet import Fleet
from recap.engines.workers import model_workers
from recap.loop.control.writer import CAPTIONING
from recap.loop.estimates import trial_estimate
from recap.loop.execution.local import LocalLane
from recap.loop.execution.scheduler import Lane, process_all
from recap.loop.models import freeze
from recap.loop.preparation import Work, prepare
from recap.loop.reporting import Reporter
from recap.loop.state.manifest import Manifest
from recap.loop.state.steering import draw_sample
from recap.progress import Progress
from recap.settings.base import load_settings
from recap.settings.run import RunSettings

log = logging.getLogger(__name__)


class _Overtaken(Exception):
    """Another run began the output, or added to its plan, while this one was starting."""


def run(inputs: Inputs, **options: Any) -> dict[str, Any]:
    """Caption shards or folders, and return the report that `audit.json` holds.

    `options` are the flags of `recap run`, with underscores: `run("photos", out="shards")`.
    A rank that leaves shards to others returns only `{"rank": {...}}`.
    """
    settings = load_settings(RunSettings, options)
    settings.check()
    Policy.load(settings)
    names, pools = names_of(inputs), load_pools(settings.pool)
    while True:
        try:
            return _Run(prepare(names, settings), settings, pools).carry_out()
        except _Overtaken:
            log.info("Another run has begun this output, so this one starts again from its plan.")


@dataclass
class _Run:
    work: Work
    settings: RunSettings
    pools: Sequence[Pool]
    rate: float | None = None  # samples a second, without the start

    def carry_out(self) -> dict[str, Any]:
        work, settings, output = self.work, self.settings, self.work.output
        if not work.orders:
            if share := self._share({}):
                return share
            if stored := read_if_there(output.report):
                log.info("Nothing to do: %s is finished.", output.root)
                return dict(msgspec.json.decode(stored))
            if not work.frozen:
                log.info("Nothing to do: every image has a caption.")
                return {}
        with cluster_of(settings) as cluster:
            frozen, unreadable = work.frozen, dict[str, str]()
            if work.orders or not frozen:
                frozen, unreadable = self._process(cluster)
                output.refresh()
            if share := self._share(unreadable):
                return share
            estimate = self.rate and trial_estimate(work.plan, output, self.rate)
            reporter = Reporter(settings, frozen, self.pools, output)
            return reporter.finish(work.plan, unreadable, estimate or None, cluster)

    def _share(self, unreadable: dict[str, str]) -> dict[str, Any] | None:
        """What a rank reports while other ranks' shards are unfinished."""
        work, settings = self.work, self.settings
        unfinished = sum(not work.output.is_done(name) for name in work.plan.parts)
        if (settings.world_size or 1) == 1 or not unfinished:
            return None
        share = {
            "rank": settings.rank,
            "world_size": settings.world_size,
            "output": as_text(work.output.root),
            "shards": len(work.orders) - len(unreadable),
            "unfinished_shards": unfinished,
            "unreadable_shards": {name: as_text(why) for name, why in unreadable.items()},
        }
        return {"rank": share}

    def _process(self, cluster: Cluster | None) -> tuple[Manifest, dict[str, str]]:
        settings, frozen, shape = self.settings, self.work.frozen, None
        if cluster:
            shape = model_workers(cluster, settings, frozen.model if frozen else settings.model)
            frozen = frozen or next(cluster.map(_freeze, [settings], shape))
        frozen = frozen or _freeze(settings)
        with Progress() as progress:
            return frozen, run_blocking(self._work_through(frozen, cluster, shape, progress))

    async def _work_through(
        self, frozen: Manifest, cluster: Cluster | None, shape: Shape | None, progress: Progress
    ) -> dict[str, str]:
        work, settings = self.work, self.settings
        async with self._lanes(frozen, cluster, shape, progress) as lanes:
            if not work.frozen or settings.limit:  # a start that comes to nothing binds nobody
                await _first_loaded(lanes)
            await asyncio.to_thread(self._begin, frozen)
            started = time.monotonic()
            fresh = [order for order in work.orders if not order.retry]
            if frozen.policy.rounds and len(work.plan.parts) > 1 and fresh and not settings.limit:
                await draw_sample(lanes, fresh, work.output, settings.seed)
            processed = await process_all(lanes, work.orders, progress)
            if settings.limit:
                self.rate = progress.done(CAPTIONING) / (time.monotonic() - started)
        return processed.unreadable

    def _begin(self, frozen: Manifest) -> None:
        work = self.work
        if not ((work.frozen or frozen.claim(work.output.frozen)) and work.plan.save()):
            raise _Overtaken
        work.output.report.unlink(missing_ok=True)

    @asynccontextmanager
    async def _lanes(
        self, frozen: Manifest, cluster: Cluster | None, shape: Shape | None, progress: Progress
    ) -> AsyncIterator[Sequence[Lane]]:
        settings, output, pools = self.settings, self.work.output, self.pools
        if cluster and shape:
            from recap.loop.execution.ray_actor import Briefing
            from recap.loop.execution.ray_driver import ray_lanes

            briefing = Briefing(settings, frozen, output, pools, cluster.surroundings)
            async with ray_lanes(cluster, shape, briefing, progress) as lanes:
                yield lanes
            return
        async with Fleet(settings, frozen.revisions) as fleet:
            lane = await LocalLane.start(settings, frozen, output, fleet, pools, progress)
            async with aclosing(lane):
                yield [lane]


def _freeze(settings: RunSettings) -> Manifest:
    return run_blocking(freeze(settings))


async def _first_loaded(lanes: Sequence[Lane]) -> None:
    loads = [asyncio.create_task(lane.load()) for lane in lanes]
    try:
        await next(asyncio.as_completed(loads))
    finally:
        for load in loads:
            load.cancel()
        await asyncio.gather(*loads, return_exceptions=True)
