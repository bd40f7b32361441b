"""The repairs that need models: new captions, fused terms, and the controller's rounds."""

import logging
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from recap.audit.claims.parser import parse_claims
from recap.audit.judges.extraction import open_extractor
from recap.audit.judges.judge import open_judges
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.panel import choose_panel
from recap.audit.judges.runner import JudgeRunner
from recap.captioning.captioner import Captioner
from recap.captioning.policy import Policy
from recap.engines.fleet import Fleet
from recap.engines.models import model_preset
from recap.loop.control.controller import Controller
from recap.loop.control.fused import diversify
from recap.loop.control.house_style import HouseStyle
from recap.loop.control.writer import Writer
from recap.loop.repairing.account import Account
from recap.loop.repairing.changes import NO_CAPTION
from recap.loop.repairing.parts import Job
from recap.loop.state.journal import Journal
from recap.progress import Progress
from recap.sample import Change, Sample, Suggestion
from recap.settings.repair import RepairSettings

log = logging.getLogger(__name__)

MOST_PEERS = 1000  # captions of earlier parts, by which a later one sees what is overused


async def work_with_models(
    jobs: Iterable[Job], settings: RepairSettings, account: Account, pools: Any
) -> None:
    with Progress() as progress:
        async with Fleet(settings) as fleet:
            workshop = _Workshop(settings, account, pools, fleet, progress)
            for job in jobs:
                if job.needs_models(settings):
                    await workshop.work(job)


class _Workshop:
    def __init__(
        self, settings: RepairSettings, account: Account, pools: Any, fleet: Fleet, bars: Progress
    ) -> None:
        self._settings, self._account, self._pools = settings, account, pools
        self._fleet, self._progress = fleet, bars
        self._runner: JudgeRunner | None = None
        self._peers: dict[Sample, JudgedText] = {}

    async def work(self, job: Job) -> None:
        settings, draft, journal = self._settings, job.draft, Journal()
        house_style = HouseStyle(job, settings)
        writer = await self._writer(house_style) if job.needs_writer(settings) else None
        runner = self._runner = self._runner or await self._open_runner()
        rounds = 3 if settings.rounds is None else settings.rounds
        if rounds:
            await self._diversify(job, runner)
        items = [
            Sample(
                key,
                caption,
                job.part.images.get(key),
                caption or None,
                generated=not caption,
                keep=job.keep,
            )
            for key, caption in draft.captions.items()
            if caption or (key in job.part.images and draft.allows(key, [NO_CAPTION]))
        ]
        if writer:
            for item in items:
                item.lead = house_style.lead(item.key) if item.generated else ()
            await writer.caption(items, journal)
            job.part.skipped |= {item.key: item.error for item in items if item.error}
        controller = Controller(
            runner,
            writer,
            self._pools,
            self._account.profile,
            rounds,
            settings.budget,
            settings.recaption,
            settings.encoder,
        )
        started = time.monotonic()
        outcome = await controller.improve(items, journal, self._peers)
        self._account.trace.merge(outcome.trace)
        self._account.stops[outcome.stopped] += 1
        for done in outcome.rounds:
            self._account.add_work(done.round, done.flagged * (done.round > 1), {}, done.seconds)
        if rounds and not outcome.rounds:  # the judge looked, and found nothing to change
            self._account.add_work(1, 0, {}, time.monotonic() - started)
        for item in items:
            was_flagged = item.key in draft
            for number, kind in {
                (step.round, step.kind) for step in _adopt(item, job, house_style)
            }:
                self._account.add_work(number, int(number == 1 and not was_flagged), {kind: 1}, 0)
                was_flagged = was_flagged or number == 1
        await self._measure(job, runner, journal)
        for item in items[: MOST_PEERS - len(self._peers)] if settings.recaption else ():
            self._peers[item] = JudgedText(item.caption, parse_claims(item.caption, None, job.keep))

    async def _writer(self, house_style: HouseStyle) -> Writer:
        model = self._settings.model or await self._fleet.default_model()
        policy = Policy.load(house_style.caption_settings, model_preset(model).small)
        if self._account.captioner is None:
            log.info("Captioner: %s. Policy: %s.", model, policy.name)
        self._account.captioner = model
        captioner = Captioner(await self._fleet.engine(model), policy, self._settings.seed)
        return Writer(captioner, self._progress, encoder=self._settings.encoder)

    async def _open_runner(self) -> JudgeRunner:
        settings, fleet = self._settings, self._fleet
        panel = await choose_panel(settings, fleet, self._account.captioner or settings.model)
        log.info("Judges: %s.", ", ".join(judge.name for judge in panel.judges) or "none")
        self._account.steering = panel.steering.name if panel.steering else None
        judges = await open_judges(panel, fleet, settings)
        extractor = await open_extractor(settings, fleet)
        return JudgeRunner(
            judges, self._progress, extractor, settings.judge_fraction, settings.seed
        )

    async def _diversify(self, job: Job, runner: JudgeRunner) -> None:
        if not (job.lora and runner.steering):
            return
        started, draft = time.monotonic(), job.draft
        terms = job.lora.flagged_terms()
        before, touched = dict(draft.captions), len(draft)
        findings, doubts = await diversify(
            draft, terms, job.part.images, job.keep, runner.steering, self._progress
        )
        self._account.findings |= findings
        job.proposals += [(d.key, partial(d.applied_to, keep=job.keep)) for d in doubts]
        changed = sum(draft.captions[key] != caption for key, caption in before.items())
        self._account.add_work(
            1, len(draft) - touched, {"claims": changed}, time.monotonic() - started
        )

    async def _measure(self, job: Job, runner: JudgeRunner, journal: Journal) -> None:
        """Every judge on the captions as they were, and as they are."""
        if self._settings.no_judge:
            return
        for side, captions in (("before", job.draft.originals), ("after", job.draft.captions)):
            items = [
                Sample(key, caption, job.part.images.get(key), keep=job.keep)
                for key, caption in captions.items()
                if caption
            ]
            tally = await runner.measure(items, self._settings.budget, journal, steered=True)
            self._account.add_claims(side, tally)
            for item in items:
                job.judged[item.key, item.caption] = item.claims, item.verdicts


def _adopt(item: Sample, job: Job, house_style: HouseStyle) -> Sequence[Change]:
    """Bring the controller's work into the draft, up to the first step that the user took back."""
    draft, key = job.draft, item.key
    if item.generated:
        if item.caption:
            draft.change(key, house_style.dressed(key, item.caption), NO_CAPTION)
        return item.changes
    if key in job.part.settled and item.changes:
        return []
    afters = [*(change.before for change in item.changes[1:]), item.caption]
    rewritten = False
    for done, (change, after) in enumerate(zip(item.changes, afters, strict=False)):
        rewritten = rewritten or change.kind == "recaption"
        reasons = tuple(map(str, change.reasons))
        if change.kind == "recaption":
            reasons = ("recaptioned", *reasons)
        if not draft.change(key, house_style.dressed(key, after) if rewritten else after, *reasons):
            return item.changes[:done]
    job.proposals += [(key, partial(_suggested, one)) for one in item.suggestions]
    return item.changes


def _suggested(suggestion: Suggestion, caption: str) -> tuple[str, Sequence[str]]:
    return suggestion.edit(caption), [str(suggestion.reason)]
