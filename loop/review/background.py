"""The work behind a review's page: repair's stages on copies of the samples, a few at a time."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from recap.blocking import first_error
from recap.data.remote import without_secrets
from recap.errors import UsageError
from recap.loop.pipelines import text_repairs
from recap.loop.review.groups import groups_of, worst_first
from recap.loop.review.offers import BOM, as_suggestion, suggestions_of
from recap.loop.review.workbench import Workbench
from recap.loop.state.plans import load_plan
from recap.sample import Sample, Suggestion
from recap.text.faults import faults_of, unusable_faults

if TYPE_CHECKING:
    from recap.audit.judges.fused import TermDiagnosis
    from recap.loop.review.model_work import ModelWork

log = logging.getLogger(__name__)

_TIDIED_AT_ONCE = 16
_SECONDS_A_BATCH = 3.0  # batches for a model grow until they take this long
_IDLE_SECONDS = 0.1


class Background:
    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.diagnoses: dict[str, TermDiagnosis] = {}
        self.problem = ""  # why a model cannot work
        settings = bench.settings
        has_images = any(sample.image for sample in bench.samples.values())
        self._judges = has_images and not (settings.no_judge or settings.text_only or settings.plan)
        self._judging = "Starting the judges…" if self._judges else "No judge is looking."
        self._looked_at: set[Sample] = set()
        self._looked_for: set[str] = set()
        if settings.plan:
            self._offer_plan(Path(settings.plan))
        for sample in bench.samples.values() if settings.recaption else ():
            is_junk = not sample.caption or unusable_faults(sample.caption, "lora", bench.lead)
            if is_junk and sample.image and not sample.error:
                bench.uncaptioned[sample] = None
        self.tidy_some()

    @property
    def activity(self) -> str:
        bench = self.bench
        if bench.untidied:
            return f"Reading the captions: {len(bench.untidied):,} to go…"
        if bench.uncaptioned:
            return f"Writing captions: {len(bench.uncaptioned):,} to go…"
        return self._judging

    async def run(self, finished: threading.Event) -> None:
        """Keep up with the user until the review is finished."""
        async with asyncio.TaskGroup() as tasks:
            working = [tasks.create_task(job()) for job in (self._keep_tidying, self._use_models)]
            while not finished.is_set():
                await asyncio.sleep(_IDLE_SECONDS)
            for task in working:
                task.cancel()

    def tidy_some(self) -> None:
        """Find the text faults and the text repairs of the captions that changed last."""
        with (bench := self.bench).lock:
            count = min(_TIDIED_AT_ONCE, len(bench.untidied))
            samples = [bench.untidied.popitem()[0] for _ in range(count)]
            copies = self.copies(s for s in samples if s.caption and not s.error)
            if copies and not bench.settings.plan and bench.settings.rounds != 0:
                settings = replace(bench.settings, accept=False)
                text_repairs.tidy(list(copies.values()), None, bench.lora, settings)
                text_repairs.finish(list(copies.values()), bench.lora, settings)
            for sample in samples:
                faults = faults_of(sample.caption, bench.lead) if sample.caption else []
                sample.findings = tuple(f.reason for f in faults if "lora" in f.counts_for)
                made = suggestions_of(copies[sample]) if sample in copies else []
                bench.suggest(sample, "rules", made)

    def copies(self, samples: Iterable[Sample]) -> dict[Sample, Sample]:
        """Make a copy of each sample for a stage to change."""
        bench = self.bench
        copies = {s: Sample(s.key, s.caption, s.image, s.original, s.file) for s in samples}
        text_repairs.protect(list(copies.values()), bench.folder, bench.lora, bench.settings)
        return copies

    def _offer_plan(self, path: Path) -> None:
        plan, offered = load_plan(path), dict[Sample, list[Suggestion]]()
        entries = [*plan.changes, *plan.suggestions]
        for entry in entries:
            if sample := self.bench.samples.get(entry.key):
                reasons = [why for why in map(plan.reason, entry.reasons) if why != BOM]
                suggestion = as_suggestion(entry.before or "", entry.after, reasons)
                offered.setdefault(sample, []).append(suggestion)
        if entries and not any(entry.key in self.bench.samples for entry in entries):
            raise UsageError(f"{path} names no caption of this folder: give the plan's own.")
        for sample, suggestions in offered.items():
            self.bench.suggest(sample, "plan", suggestions)

    async def _keep_tidying(self) -> None:
        while True:
            self.tidy_some()
            await asyncio.sleep(0.002 if self.bench.untidied else _IDLE_SECONDS)

    async def _use_models(self) -> None:
        bench = self.bench
        while bench.untidied or not (self._judges or bench.uncaptioned):
            await asyncio.sleep(_IDLE_SECONDS)
        from recap.loop.review.model_work import ModelWork

        with bench.lock:
            order = worst_first(bench.unjudged, groups_of(bench).values())
            bench.unjudged = dict.fromkeys(reversed(order))
        async with ModelWork.opened(bench) as work, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_doing(self._write, work))
            tasks.create_task(self._keep_doing(self._judge, work))

    async def _keep_doing(
        self, job: Callable[["ModelWork", int], Awaitable[bool]], work: "ModelWork"
    ) -> None:
        size = 1
        while True:
            started = time.monotonic()
            if not await job(work, size):
                await asyncio.sleep(_IDLE_SECONDS)
            elif time.monotonic() - started < _SECONDS_A_BATCH:
                size = min(2 * size, 256)
            else:
                size = max(size // 2, 1)

    async def _write(self, work: "ModelWork", size: int) -> bool:
        """Write the new captions that were asked for last. False if none is wanted."""
        with (bench := self.bench).lock:
            copies = self.copies(list(bench.uncaptioned)[-size:])
        if not copies:
            return False
        self.problem = ""
        with self._survived("No new caption"):
            await work.recaption(list(copies.values()))
        with bench.lock:
            for sample, copy in copies.items():
                bench.uncaptioned.pop(sample, None)
                bench.suggest(sample, "new", copy.suggestions)
                if copy.error:
                    self.problem = f"No new caption for {sample.key}: {copy.error}."
        return True

    async def _judge(self, work: "ModelWork", size: int) -> bool:
        """Judge the captions that are next in line, and after them look at the set as a whole."""
        bench = self.bench
        if not self._judges:
            return False
        with bench.lock:
            samples = [bench.unjudged.popitem()[0] for _ in range(min(size, len(bench.unjudged)))]
            copies = self.copies(s for s in samples if s.caption and s.image and not s.error)
        self._judges = False  # unless they get through this batch
        with self._survived("The judges have stopped"):
            await (self._judge_captions(work, copies) if samples else self._judge_set(work))
            self._judges = True
        if not self._judges:
            self._judging = "No judge is looking."
        return bool(samples)

    async def _judge_captions(self, work: "ModelWork", copies: dict[Sample, Sample]) -> None:
        await work.judge(list(copies.values()))
        with (bench := self.bench).lock:
            for sample, copy in copies.items():
                if sample.caption == copy.original:
                    sample.claims, sample.verdicts = copy.claims, copy.verdicts
                    sample.left_out = copy.left_out
                    bench.suggest(sample, "judges", suggestions_of(copy))
            self._judging = f"Judging: {len(bench.unjudged):,} to go…"

    async def _judge_set(self, work: "ModelWork") -> None:
        """Look at the pictures and for the fused terms, and again when there are new ones."""
        with (bench := self.bench).lock:
            pictured = [sample for sample in bench.samples.values() if sample.image]
            terms = [t.thing for t in bench.lora.terms if t.needs_fixing] if bench.lora else []
            has_new_pictures = not self._looked_at.issuperset(pictured)
            has_new_terms = not self._looked_for.issuperset(terms)
            copies = self.copies(pictured) if has_new_pictures or has_new_terms else {}
        if copies:
            self._judging = "Looking at the set as a whole…"
            self._looked_at, self._looked_for = set(pictured), self._looked_for.union(terms)
            if has_new_pictures:
                seen = await work.look(list(copies.values()))
                with bench.lock:
                    bench.take_in(seen)
            self.diagnoses |= await work.diversify(list(copies.values()), terms)
            with bench.lock:
                for sample, copy in copies.items():
                    bench.suggest(sample, "set", suggestions_of(copy))
        self._judging = await work.judged_by()

    @contextmanager
    def _survived(self, what: str) -> Iterator[None]:
        """A model that fails is named on the page, and the user's editing goes on."""
        try:
            yield
        except Exception as error:
            self.problem = without_secrets(f"{what}: {first_error(error)}")
            log.warning("%s", self.problem)
