"""The claims part of `recap audit`: extract, judge and tally a whole set."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from recap.audit.claims.extractors import Extraction, Extractor
from recap.audit.claims.parser import parse_claims
from recap.audit.judges.extraction import open_extractor
from recap.audit.judges.figures import claims_object
from recap.audit.judges.fused import TermDiagnosis, TermSightings
from recap.audit.judges.judge import Judge, open_judges
from recap.audit.judges.panel import JudgeSpec, Panel, choose_panel
from recap.audit.judges.sampling import announce_cost, is_sampled
from recap.audit.judges.tally import ClaimTally
from recap.audit.judges.verdict import Verdict
from recap.blocking import run_blocking
from recap.engines.fleet import Fleet
from recap.errors import RunError, UsageError
from recap.limiter import Limiter
from recap.progress import Progress
from recap.sample import Sample
from recap.settings.judge import ClaimAuditSettings

if TYPE_CHECKING:
    from recap.audit.judges.table import ClaimTable

ROWS_A_TURN = 20_000  # each model sees this many before the next one takes over
_EXTRACTIONS_IN_FLIGHT = 128
_COST_SAMPLE = 100
_FAILURES_BEFORE_STOPPING = 50


@dataclass(frozen=True, slots=True)
class Captioned:
    key: str
    caption: str
    image: Callable[[], bytes] | None = None


@dataclass(slots=True)
class _Work:
    row: Captioned
    extraction: Extraction | None = None
    verdicts: dict[JudgeSpec, list[Verdict]] = field(default_factory=dict)

    def exhibit(self) -> Sample:
        claims, row = self.extraction and self.extraction.claims, self.row
        return Sample(row.key, row.caption, row.image, claims=claims, verdicts=self.verdicts)


@dataclass
class Judged:
    """What has been found of some rows' claims. Parts of a set merge."""

    tally: ClaimTally
    notes: list[str]
    without_image: int
    diagnoses: list[TermDiagnosis]

    def merge(self, other: "Judged") -> None:
        self.tally.merge(other.tally)
        self.notes = list(dict.fromkeys(self.notes + other.notes))
        self.without_image += other.without_image

    def report(self, captioner: str | None) -> dict[str, Any]:
        """The `claims` object."""
        notes = list(self.notes)
        if self.tally.judges and (count := self.without_image):
            notes.append(f"Captions with no image are counted but not judged: {count:,}.")
        fused = [msgspec.to_builtins(one.brief()) for one in self.diagnoses]
        return claims_object(self.tally, captioner) | {"notes": notes, "fused_terms": fused}


def judge_rows(
    rows: Iterable[Captioned],
    total: int,
    settings: ClaimAuditSettings,
    budget: int = 64,
    seed: int = 0,
    ignore: Collection[str] = (),
    terms: Mapping[str, Collection[str]] | None = None,
    show: Callable[[list[Sample]], None] | None = None,
) -> Judged:
    """`terms` gives the keys that name each fused term. `show` gets the rows for a gallery."""
    sightings = TermSightings(terms or {})
    with _table(settings.claims_out) as table, Progress() as progress:
        audit = _Audit(settings, budget, seed, tuple(ignore), sightings, table, progress, show)
        return run_blocking(audit.run(rows, total))


def _table(out: str | None) -> AbstractContextManager["ClaimTable | None"]:
    if out is None:
        return nullcontext()
    from recap.audit.judges.table import claim_table  # Polars is slow to import

    return claim_table(Path(out))


@dataclass
class _Audit:
    settings: ClaimAuditSettings
    budget: int
    seed: int
    ignore: tuple[str, ...]
    sightings: TermSightings
    table: "ClaimTable | None"
    progress: Progress
    show: Callable[[list[Sample]], None] | None
    without_image: int = 0
    rows_to_come: int = 0

    async def run(self, rows: Iterable[Captioned], total: int) -> Judged:
        async with Fleet(self.settings) as fleet:
            extractor = await open_extractor(self.settings, fleet)
            tally = ClaimTally(extractor.name, self.budget)
            sampled = self._sampled(rows, tally)
            turn = await asyncio.to_thread(list, islice(sampled, ROWS_A_TURN))
            panel = await self._panel(fleet, turn, total)
            judges = await open_judges(panel, fleet, self.settings)
            while turn:
                unread = total - tally.captions - tally.unsampled - len(turn)
                self.rows_to_come = round(max(unread, 0) * self.settings.judge_fraction)
                await self._extract(extractor, turn)
                for judge in judges:
                    await self._judge(judge, turn)
                for work in turn:
                    self._count(work, tally)
                if self.show:
                    self.show([work.exhibit() for work in turn])
                turn = await asyncio.to_thread(list, islice(sampled, ROWS_A_TURN))
        notes = list(panel.notes)
        if self.settings.protocol == "paper" and self.settings.extractor == "parser":
            notes.append(
                "The paper's figures come from a language model's claims: set --extractor too."
            )
        return Judged(
            tally, notes, self.without_image, self.sightings.diagnoses() if judges else []
        )

    def _sampled(self, rows: Iterable[Captioned], tally: ClaimTally) -> Iterator[_Work]:
        for row in rows:
            if is_sampled(row.key, self.settings.judge_fraction, self.seed):
                yield _Work(row)
            else:
                tally.skip()
                if self.table:
                    self.table.add(row.key, row.caption, [], {})

    async def _panel(self, fleet: Fleet, first: Sequence[_Work], total: int) -> Panel:
        if not first and total and self.settings.judge_fraction < 1:
            raise UsageError(
                f"--judge-fraction {self.settings.judge_fraction:g} picks none of the "
                f"{total:,} captions: raise it."
            )
        if not (self.settings.judges_claims and (first or total)):
            return Panel()
        if not any(work.row.image for work in first):
            raise UsageError(
                "A judge needs the images, and none was found: "
                "give --images-dir, or use --claims to count claims without judging them."
            )
        panel = await choose_panel(self.settings, fleet)
        captions = [work.row.caption for work in first[:_COST_SAMPLE]]
        claims = sum(len(parse_claims(caption, self.budget, self.ignore)) for caption in captions)
        fraction = self.settings.judge_fraction
        images = len(first) if len(first) < ROWS_A_TURN and fraction < 1 else total * fraction
        on_cpu = fleet.kind == "transformers" and fleet.hardware.device == "cpu"
        per_caption = claims / len(captions) + len(self.sightings.claims)
        announce_cost(panel, round(images), total, per_caption, on_cpu)
        return panel

    async def _extract(self, extractor: Extractor, turn: Sequence[_Work]) -> None:
        guard = _FailureGuard(f"The extractor {extractor.name} gave no usable reply")

        async def extract(work: _Work) -> None:
            work.extraction = await extractor.extract(work.row.caption, self.budget, self.ignore)
            guard.note(work.extraction.failed)

        limiter = Limiter(lambda: _EXTRACTIONS_IN_FLIGHT, self.progress)
        await limiter.each(self._stage("Extracting claims"), turn, extract)

    async def _judge(self, judge: Judge, turn: Sequence[_Work]) -> None:
        guard = _FailureGuard(f"The judge {judge.spec.name} could read no image or gave no answer")

        async def check(work: _Work) -> None:
            assert work.extraction and work.row.image
            own = work.extraction.claims
            verdicts = await judge.check_file(work.row.image, [*own, *self.sightings.claims])
            work.verdicts[judge.spec] = verdicts[: len(own)]
            self.sightings.add(work.row.key, judge, verdicts[len(own) :])
            if answers := {verdict.answer for verdict in verdicts} - {"abstained"}:
                guard.note(answers == {"failed"})

        pictured = [work for work in turn if work.row.image]
        stage = self._stage(f"Judging with {judge.spec.name}")
        await judge.limiter(self.progress).each(stage, pictured, check)

    def _stage(self, name: str) -> str:
        self.progress.foresee(name, self.rows_to_come)
        return name

    def _count(self, work: _Work, tally: ClaimTally) -> None:
        row, extraction = work.row, work.extraction
        assert extraction
        self.without_image += row.image is None
        if extraction.failed:
            tally.failed_extractions += 1
            work.verdicts = {}
        else:
            tally.add(row.key, row.caption, extraction.claims, work.verdicts, extraction.discarded)
        if self.table:
            self.table.add(row.key, row.caption, extraction.claims, work.verdicts)


@dataclass
class _FailureGuard:
    """Stops early when nothing has worked from the start, in place of failing on a whole corpus."""

    problem: str
    failures: int = 0
    has_worked: bool = False

    def note(self, failed: bool) -> None:
        self.failures += failed
        self.has_worked |= not failed
        if self.failures >= _FAILURES_BEFORE_STOPPING and not self.has_worked:
            raise RunError(f"{self.problem} for its first {self.failures} captions.")
