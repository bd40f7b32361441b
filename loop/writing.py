"""The stages in which the captioner works: first captions, and new ones after feedback."""

from collections.abc import Mapping, Sequence

from recap.captioning.captioner import Captioner, Feedback, Written
from recap.captioning.error_budget import ErrorBudget
from recap.errors import ImageError, SampleError
from recap.gate import Gate
from recap.loop.items import Item
from recap.loop.journal import Journal
from recap.progress import Progress

CAPTIONING = "Captioning"


class Writer:
    def __init__(self, captioner: Captioner, progress: Progress) -> None:
        self._captioner = captioner
        self._gate = Gate(lambda: captioner.engine.capacity, progress)
        self._budget = ErrorBudget()

    async def caption(self, items: Sequence[Item], journal: Journal) -> None:
        """Give each item that has no caption one, or else an error."""
        model_failures = 0

        async def one(item: Item) -> None:
            nonlocal model_failures
            try:
                written = await self._write(item, journal, None)
            except SampleError as error:
                item.error = str(error)
                if not isinstance(error, ImageError):
                    model_failures += 1
                    self._budget.record(item.error)
            else:
                item.caption, item.notes = written.body, written.notes
                self._budget.record(None)

        wanting = []
        for item in items:
            if saved := journal.get("caption", item.key, Written):
                item.caption, item.notes = saved.body, saved.notes
            elif not (item.caption or item.error):
                wanting.append(item)
        await self._gate.each(CAPTIONING, wanting, one)
        if 2 * model_failures > len(items):
            self._budget.check()

    async def recaption(self, wanted: Mapping[Item, Feedback], journal: Journal) -> dict[Item, str]:
        """Candidates to replace captions. An item whose every attempt fails gets none."""
        candidates: dict[Item, str] = {}

        async def one(item: Item) -> None:
            try:
                candidates[item] = (await self._write(item, journal, wanted[item])).body
            except SampleError:
                return

        await self._gate.each("Recaptioning", list(wanted), one)
        return candidates

    async def _write(self, item: Item, journal: Journal, feedback: Feedback | None) -> Written:
        stage = f"recaption{feedback.round}" if feedback else "caption"
        if saved := journal.get(stage, item.key, Written):
            return saved
        if item.image is None:
            raise ImageError("no image")
        image = item.image()
        written = await self._captioner.write(item.key, image, item.fitter, item.hint, feedback)
        journal.put(stage, item.key, written)
        return written
