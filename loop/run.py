"""`recap run`: caption, audit and repair, doing only what the output still lacks."""

import logging
from collections.abc import Sequence
from typing import Any

import msgspec

from recap.audit.surface.pools import Pool, load_pools
from recap.blocking import run_blocking
from recap.captioning.policy import Policy
from recap.data.inputs import Inputs
from recap.engines.fleet import Fleet
from recap.loop.crew import assemble, freeze
from recap.loop.frozen import Frozen
from recap.loop.preparation import Work, prepare
from recap.loop.reporting import Reporter
from recap.loop.schedule import process_all
from recap.loop.steering import steering_sample
from recap.progress import Progress
from recap.settings.base import load_settings
from recap.settings.run import RunSettings

log = logging.getLogger(__name__)

SAMPLES_PER_TURN = 50_000  # how many a model gets before it gives the GPU to the next


def run(inputs: Inputs, **options: Any) -> dict[str, Any]:
    """Caption shards or folders, and return the report that `audit.json` holds.

    `options` are the flags of `recap run`, with underscores: `run("photos", out="shards")`.
    """
    settings = load_settings(RunSettings, options)
    Policy.load(settings)
    pools = load_pools(settings.pool)
    work = prepare(inputs, settings)
    if not work.pending and work.output.report.exists():
        log.info("Nothing to do: %s is finished.", work.output.root)
        return dict(msgspec.json.decode(work.output.report.read_bytes()))
    if not (work.pending or work.frozen):
        log.info("Nothing to do: every image has a caption.")
        return {}
    frozen, unreadable = work.frozen, dict[str, str]()
    if work.pending or not frozen:
        frozen, unreadable = run_blocking(_process(work, settings, pools))
    return Reporter(settings, frozen, pools, work.output).finish(work.plan, unreadable)


async def _process(
    work: Work, settings: RunSettings, pools: Sequence[Pool]
) -> tuple[Frozen, dict[str, str]]:
    with Progress() as progress:
        async with Fleet(settings, work.frozen.revisions if work.frozen else None) as fleet:
            frozen = work.frozen or await freeze(settings, fleet)
            worker = await assemble(settings, frozen, work.output, fleet, pools, progress)
            if not work.frozen:
                frozen.write(work.output.frozen)
            work.plan.save()
            work.output.report.unlink(missing_ok=True)
            if frozen.policy.rounds and not settings.limit:
                worker.peers = await steering_sample(worker, work.pending)
            capacity = (await fleet.engine(frozen.model)).capacity
            window = SAMPLES_PER_TURN if fleet.takes_turns else 3 * capacity
            return frozen, await process_all(worker, work.pending, work.limits, window, progress)
