"""Chooses a run's models on its first start, and sets them to work on every start."""

import logging
from collections.abc import Sequence

import msgspec

from recap.audit.judges.extraction import open_extractor
from recap.audit.judges.judge import open_judges
from recap.audit.judges.panel import Panel, choose_panel, model_and_url
from recap.audit.judges.runner import JudgeRunner
from recap.audit.surface.pools import Pool
from recap.captioning.captioner import Captioner
from recap.captioning.policy import Policy
from recap.engines.fleet import Fleet
from recap.engines.models import model_preset
from recap.loop.control.controller import Controller
from recap.loop.control.writer import Writer
from recap.loop.reporting import Reporter
from recap.loop.shard import Worker
from recap.loop.state.manifest import Manifest, binding
from recap.loop.state.output import Output
from recap.progress import Progress
from recap.settings.run import RunSettings

log = logging.getLogger(__name__)


async def freeze(settings: RunSettings) -> Manifest:
    """This loads no model."""
    async with Fleet(settings) as fleet:
        return await _choose(settings, fleet)


async def _choose(settings: RunSettings, fleet: Fleet) -> Manifest:
    model = settings.model or await fleet.default_model()
    await fleet.engine(model)
    await fleet.pin(model)
    panel = await choose_panel(settings, fleet, model)
    for judge in panel.judges:
        if judge.kind == "vlm":
            await fleet.engine(judge.model, judge.url)
            await fleet.pin(judge.model)
    public = _at(panel, {judge.model: judge.public_url for judge in panel.judges})
    policy = Policy.load(settings, model_preset(model).small)
    return Manifest(binding(settings), model, policy, public, dict(fleet.revisions))


async def assemble(
    settings: RunSettings,
    frozen: Manifest,
    output: Output,
    fleet: Fleet,
    pools: Sequence[Pool],
    progress: Progress,
) -> Worker:
    urls = dict(model_and_url(choice, "--judge") for choice in settings.judge)
    engine = await fleet.engine(frozen.model)
    judges = await open_judges(_at(frozen.panel, urls), fleet, settings)
    extractor = await open_extractor(settings, fleet)
    names = ", ".join(judge.spec.name for judge in judges) or "none"
    log.info("Captioner: %s. Policy: %s. Judges: %s.", frozen.model, frozen.policy.name, names)
    for line in fleet.plan():
        log.info("%s.", line)
    writer = Writer(
        Captioner(engine, frozen.policy, settings.seed),
        progress,
        settings.error_budget,
        settings.encoder,
    )
    runner = JudgeRunner(judges, progress, extractor, settings.judge_fraction, settings.seed)
    reporter = Reporter(settings, frozen, pools, output)
    rounds = frozen.policy.rounds
    controller = Controller(
        runner, writer, pools, reporter.profile, rounds, settings.budget, encoder=settings.encoder
    )
    return Worker(settings, frozen, output, writer, controller, reporter)


def _at(panel: Panel, urls: dict[str, str | None]) -> Panel:
    """The same judges at the addresses given."""
    judges = (msgspec.structs.replace(j, url=urls.get(j.model, j.url)) for j in panel.judges)
    return Panel(tuple(judges), panel.notes)
