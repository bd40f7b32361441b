"""Repair's model stages, as a review asks for them. They change only the samples they are given."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Self

from recap.audit.judges.fused import TermDiagnosis
from recap.audit.lora.pictures import Pictures, look_at_pictures
from recap.audit.surface.pools import load_pools
from recap.audit.wording import model_name
from recap.errors import RunError
from recap.loop.control.fused import diversify
from recap.loop.control.house_style import HouseStyle
from recap.loop.models import Models
from recap.loop.pipelines.repair import DEFAULT_ROUNDS, RepairPipeline
from recap.loop.review.offers import NEW_CAPTION
from recap.loop.review.workbench import Workbench
from recap.loop.state.journal import Journal
from recap.progress import Progress
from recap.sample import Sample, Suggestion

_EVERY_WORD = 100_000  # a window that takes in the whole caption


class ModelWork:
    def __init__(self, bench: Workbench, models: Models) -> None:
        self._bench, self._models = bench, models
        settings = replace(bench.settings, recaption=False)  # whole captions come only on request
        self._pipeline = RepairPipeline(settings, load_pools(settings.pool), "lora")
        self._asked = Counter[str]()  # new captions by key, so that each gets another seed
        self._journal = Journal()  # so that an edit costs only its new claims

    @classmethod
    @asynccontextmanager
    async def opened(cls, bench: Workbench) -> AsyncIterator[Self]:
        async with Models(bench.settings, Progress()) as models:
            yield cls(bench, models)

    async def judge(self, samples: Sequence[Sample]) -> None:
        """Give the samples verdicts on their whole captions, and the controller's repairs."""
        runner, settings = await self._models.runner(), self._bench.settings
        await runner.measure(samples, _EVERY_WORD, self._journal, steered=False)
        if settings.rounds != 0 and runner.can_judge:
            models, writer = self._models, None
            if settings.judge in ((), ("auto",)):  # the captioner is at hand, to offer rewrites
                writer = await models.writer(await models.policy(settings))
            controller = await self._pipeline.controller(models, writer, 1)
            await controller.improve(samples, self._journal, {})

    async def look(self, samples: Sequence[Sample]) -> Pictures:
        return await look_at_pictures(samples, self._bench.settings, self._models.progress)

    async def diversify(
        self, samples: Sequence[Sample], terms: Collection[str]
    ) -> dict[str, TermDiagnosis]:
        runner = await self._models.runner()
        return await diversify(samples, terms, runner.trusted, self._models.progress)

    async def recaption(self, samples: Sequence[Sample]) -> None:
        """Give each sample the suggestion of a new caption in the set's style, or else an error."""
        models = self._models
        with (bench := self._bench).lock:
            style = HouseStyle(
                list(bench.samples.values()), bench.folder, bench.lora, bench.settings
            )
        writer = await models.writer(await models.policy(style.caption_settings))
        for sample in samples:
            sample.caption, sample.generated, sample.lead = "", True, style.lead(sample.key)
            sample.retry = self._asked[sample.key]
            self._asked[sample.key] += 1
        rounds = DEFAULT_ROUNDS if bench.settings.rounds is None else bench.settings.rounds
        controller, journal = await self._pipeline.controller(models, writer, rounds), Journal()
        await controller.caption(samples, journal)
        await controller.improve([sample for sample in samples if not sample.error], journal)
        for sample in samples:
            if not sample.error:
                sample.suggestions = (_whole(style.dressed(sample)),)

    async def judged_by(self) -> str:
        runner = await self._models.runner()
        names = ", ".join(dict.fromkeys(judge.spec.family for judge in runner.trusted))
        aside = " and ".join(
            model_name(j.spec.model) for j in runner.judges if j not in runner.trusted
        )
        if not names:
            raise RunError(f"{aside or 'none'} gave answers that cannot be trusted")
        return f"Judged by {names}." + f" Set aside: {aside}." * bool(aside)


def _whole(caption: str) -> Suggestion:
    return Suggestion(NEW_CAPTION, lambda _: caption)
