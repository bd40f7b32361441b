"""Has the captioner write first captions and new ones, and keeps each reply in the journal."""

import zlib
from collections.abc import Awaitable, Callable, Sequence

from recap.captioning.captioner import Captioner, Feedback, FollowUp, Written
from recap.captioning.error_budget import ErrorBudget
from recap.captioning.fitting import fitter_of
from recap.captioning.tags import respelt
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
        underscores: bool = False,
    ) -> None:
        self.policy = captioner.policy
        self.model = captioner.engine.model
        self.underscores = underscores  # whether tags are spelt `long_hair`
        self._captioner = captioner
        self._encoder = encoder
        self.limiter = Limiter(lambda: captioner.engine.capacity, progress)
        self._budget = ErrorBudget(error_budget)
        self.backlog = 0  # first captions not yet asked for

    async def caption(
        self,
        samples: Sequence[Sample],
        journal: Journal,
        then: Callable[[Sample], Awaitable[None]] | None = None,
    ) -> None:
        """Give each sample that has no caption one, or an error. `then` follows at once."""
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
                if then:
                    await then(sample)

        wanting = []
        for sample in samples:
            if saved := journal.get("caption", sample.key, Written):
                sample.caption, sample.notes = saved.body, saved.notes
                self._budget.end(sample, None)  # or a resumed shard would seem to be all failures
            elif not (sample.caption or sample.error):
                self._budget.begin(sample)
                wanting.append(sample)
        self.backlog += len(wanting)
        await self.limiter.each(CAPTIONING, wanting, one)
        if model_failures > self._budget.share * len(samples):
            self._budget.check_all()

    def drafts(self, sample: Sample, journal: Journal) -> tuple[str, ...]:
        """Give a sample's first caption, and the further drafts that came with it."""
        saved = journal.get("caption", sample.key, Written)
        return sample.caption, *(saved.others if saved else ())

    async def again(self, sample: Sample, feedback: Feedback, journal: Journal) -> Written | None:
        """Write a rival to the sample's caption; None if every attempt fails."""
        stage, key = _place(sample, feedback)
        if journal.has(stage, key):
            return journal.get(stage, key, Written | None)  # type: ignore[arg-type]
        try:
            return await self._write(sample, journal, feedback)
        except SampleError:
            journal.put(stage, key, None)
            return None

    async def correct(self, sample: Sample, claim: str, journal: Journal) -> str | None:
        """Write the user's caption again without one claim; None if the model fails."""
        key = f"{sample.key}\t{claim}\t{_digest(sample.caption)}"
        if sample.image and not journal.has("correction", key):
            try:
                text = await self._captioner.correct(key, sample.image(), sample.caption, claim)
            except SampleError:
                return None
            journal.put("correction", key, text)
        return journal.get("correction", key, str)

    async def follow_up(self, sample: Sample, question: FollowUp, journal: Journal) -> str:
        """Write a sentence about one thing; "" if the model fails."""
        key = f"{sample.key}\t{question.kind}\t{question.thing}"
        if sample.image and not journal.has("follow-up", key):
            text = await self._captioner.follow_up(key, sample.image(), question)
            journal.put("follow-up", key, text)
        return journal.get("follow-up", key, str) or ""

    async def _write(self, sample: Sample, journal: Journal, feedback: Feedback | None) -> Written:
        if sample.image is None:
            raise ImageError("no image")
        image, draw = sample.image(), sample.key + f"/retry {sample.retry}" * bool(sample.retry)
        fitter = fitter_of(sample, self._encoder)
        written = await self._captioner.write(draw, image, fitter, sample.original, feedback)
        if self.underscores and self.policy.tag_list:
            tags = respelt(written.body, underscores=True)
            written = Written(fitter.fit(tags) or tags, written.notes)
        journal.put(*_place(sample, feedback), written)
        return written


def _place(sample: Sample, feedback: Feedback | None) -> tuple[str, str]:
    """Give the journal's stage and key for a reply."""
    if feedback is None:
        return "caption", sample.key
    if feedback.draft:
        return "rewrite", f"{sample.key}\t{_digest(repr(feedback))}"
    return f"recaption{feedback.round}", sample.key


def _digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"))
