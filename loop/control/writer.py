"""The stages in which the captioner works: first captions, and new ones after feedback."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from recap.captioning.captioner import Captioner, Feedback, Written
from recap.captioning.error_budget import ErrorBudget
from recap.errors import ImageError, SampleError
from recap.limiter import Limiter
from recap.loop.items import Item
from recap.loop.state.journal import Journal
from recap.progress import Progress

CAPTIONING = "Captioning"


class Writer:
    def __init__(self, captioner: Captioner, progress: Progress, error_budget: float = 0.5) -> None:
        self._captioner = captioner
        self._limiter = Limiter(lambda: captioner.engine.capacity, progress)
        self._budget = ErrorBudget(error_budget)
        self.backlog = 0  # first captions not yet asked for

    async def caption(self, items: Sequence[Item], journal: Journal) -> None:
        """Give each item that has no caption one, or else an error."""
        model_failures = 0

        async def one(item: Item) -> None:
            nonlocal model_failures
            self.backlog -= 1
            try:
                written = await self._write(item, journal, None)
            except ImageError as error:
                item.error = str(error)
                self._budget.end(item)
            except SampleError as error:
                item.error = str(error)
                model_failures += not item.retry  # one that fails again is no news
                self._budget.end(item, *[item.error] * (not item.retry))
            else:
                item.caption, item.notes = written.body, written.notes
                self._budget.end(item, None)

        wanting = []
        for item in items:
            if saved := journal.get("caption", item.key, Written):
                item.caption, item.notes = saved.body, saved.notes
                self._budget.end(item, None)  # or a resumed shard would seem to be all failures
            elif not (item.caption or item.error):
                self._budget.begin(item)
                wanting.append(item)
        self.backlog += len(wanting)
        await self._limiter.each(CAPTIONING, wanting, one)
        if model_failures > self._budget.share * len(items):
            self._budget.check_all()

    async def recaption(self, wanted: Mapping[Item, Feedback], journal: Journal) -> dict[Item, str]:
        """Candidates to replace captions. An item whose every attempt fails gets none."""
        candidates: dict[Item, str] = {}

        async def one(item: Item) -> None:
            try:
                candidates[item] = (await self._write(item, journal, wanted[item])).body
            except SampleError:
                return

        await self._limiter.each("Recaptioning", list(wanted), one)
        return candidates

    async def inventories(self, items: Sequence[Item], journal: Journal) -> dict[Item, str]:
        """None at all if the policy asks for none."""
        lists: dict[Item, str] = {}

        async def one(item: Item) -> None:
            with suppress(SampleError):
                if item.image and not journal.has("inventory", item.key):
                    listed = await self._captioner.inventory(item.key, item.image())
                    journal.put("inventory", item.key, listed)
                lists[item] = journal.get("inventory", item.key, str) or ""

        await self._limiter.each(
            "Listing things", items if self._captioner.policy.inventory else (), one
        )
        return lists

    async def _write(self, item: Item, journal: Journal, feedback: Feedback | None) -> Written:
        stage = f"recaption{feedback.round}" if feedback else "caption"
        if saved := journal.get(stage, item.key, Written):
            return saved
        if item.image is None:
            raise ImageError("no image")
        image, draw = item.image(), item.key + f"/retry {item.retry}" * bool(item.retry)
        written = await self._captioner.write(draw, image, item.fitter, item.hint, feedback)
        journal.put(stage, item.key, written)
        return written
