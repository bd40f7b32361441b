"""The stages in which the captioner works: first captions, and new ones after feedback."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from recap.captioning.captioner import Captioner, Feedback, Written
from recap.captioning.error_budget import ErrorBudget
from recap.captioning.fitting import fitter_of
from recap.errors import ImageError, SampleError
from recap.limiter import Limiter
from recap.loop.state.journal import Journal
from recap.progress import Progress
from recap.sample import Sample

CAPTIONING = "Captioning"


class Writer:
    def __init__(
        self,
        captioner: Captioner,
        progress: Progress,
        error_budget: float = 0.5,
        encoder: str | None = None,
    ) -> None:
        self._captioner = captioner
        self._encoder = encoder
        self._limiter = Limiter(lambda: captioner.engine.capacity, progress)
        self._budget = ErrorBudget(error_budget)
        self.backlog = 0  # first captions not yet asked for

    async def caption(self, samples: Sequence[Sample], journal: Journal) -> None:
        """Give each sample that has no caption one, or else an error."""
        model_failures = 0

        async def one(sample: Sample) -> None:
            nonlocal model_failures
            self.backlog -= 1
            try:
                written = await self._write(sample, journal, None)
            except ImageError as error:
                sample.error = str(error)
                self._budget.end(sample)
            except SampleError as error:
                sample.error = str(error)
                model_failures += not sample.retry  # one that fails again is no news
                self._budget.end(sample, *[sample.error] * (not sample.retry))
            else:
                sample.caption, sample.notes = written.body, written.notes
                self._budget.end(sample, None)

        wanting = []
        for sample in samples:
            if saved := journal.get("caption", sample.key, Written):
                sample.caption, sample.notes = saved.body, saved.notes
                self._budget.end(sample, None)  # or a resumed shard would seem to be all failures
            elif not (sample.caption or sample.error):
                self._budget.begin(sample)
                wanting.append(sample)
        self.backlog += len(wanting)
        await self._limiter.each(CAPTIONING, wanting, one)
        if model_failures > self._budget.share * len(samples):
            self._budget.check_all()

    async def recaption(
        self, wanted: Mapping[Sample, Feedback], journal: Journal
    ) -> dict[Sample, str]:
        """Candidates to replace captions. A sample whose every attempt fails gets none."""
        candidates: dict[Sample, str] = {}

        async def one(sample: Sample) -> None:
            try:
                candidates[sample] = (await self._write(sample, journal, wanted[sample])).body
            except SampleError:
                return

        await self._limiter.each("Recaptioning", list(wanted), one)
        return candidates

    async def inventories(self, samples: Sequence[Sample], journal: Journal) -> dict[Sample, str]:
        """None at all if the policy asks for none."""
        lists: dict[Sample, str] = {}

        async def one(sample: Sample) -> None:
            with suppress(SampleError):
                if sample.image and not journal.has("inventory", sample.key):
                    listed = await self._captioner.inventory(sample.key, sample.image())
                    journal.put("inventory", sample.key, listed)
                lists[sample] = journal.get("inventory", sample.key, str) or ""

        await self._limiter.each(
            "Listing things", samples if self._captioner.policy.inventory else (), one
        )
        return lists

    async def _write(self, sample: Sample, journal: Journal, feedback: Feedback | None) -> Written:
        stage = f"recaption{feedback.round}" if feedback else "caption"
        if saved := journal.get(stage, sample.key, Written):
            return saved
        if sample.image is None:
            raise ImageError("no image")
        image, draw = sample.image(), sample.key + f"/retry {sample.retry}" * bool(sample.retry)
        written = await self._captioner.write(
            draw, image, fitter_of(sample, self._encoder), sample.original, feedback
        )
        journal.put(stage, sample.key, written)
        return written
