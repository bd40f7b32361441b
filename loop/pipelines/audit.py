"""What `recap audit` does to a part: measure its text, and then, if asked, each sample."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recap.audit.surface.figures import plain_figures
from recap.audit.surface.stats import SurfaceStats
from recap.audit.surface.threads import in_threads
from recap.data.batches import Batch
from recap.data.source import Source
from recap.errors import UsageError
from recap.loop.part import Part
from recap.loop.pipeline import Pipeline, SettingsT, Work
from recap.loop.result import MOST_EXAMPLES, Result
from recap.loop.state.journal import Journal
from recap.sample import Reason, Sample
from recap.settings.audit import STATS_SUFFIX, AuditSettings
from recap.settings.filter import FilterSettings

if TYPE_CHECKING:
    from recap.loop.models import Models

SAMPLES_A_TURN = 20_000  # each judge sees this many before the next one takes over
_COST_SAMPLE = 100


def is_saved_stats(source: Source) -> bool:
    return bool(source.path and source.path.name.endswith(STATS_SUFFIX) and not source.folder)


@dataclass
class TextAudit(Pipeline[AuditSettings, Part]):
    """Takes the surface statistics, a columnar batch at a time."""

    blank: Sequence[SurfaceStats] = ()  # one for each budget, the main one first
    by_source: bool = False  # whether each source gets figures of its own
    expected: int = 0  # about how many captions there are, which picks the faster way to count

    @property
    def bytes_a_second(self) -> int:
        return 2**25

    @property
    def uses_models(self) -> bool:
        return False

    def open(self, part: Part) -> Work[Part]:
        return Work(part)

    async def process(self, work: Work[Part], models: "Models | None") -> Result:
        part, source = work.part, work.part.source
        result = Result(stats={stats.budget: stats.fresh() for stats in self.blank})
        if is_saved_stats(source):
            result.stats[self.budget].merge(await asyncio.to_thread(_saved_stats, source))
            result.formats.add("statistics")
        else:
            measured = in_threads(lambda b: self._measure(source, b), source.batches(part.span))
            while some := await asyncio.to_thread(next, measured, None):
                result.merge(some)
            result.formats.add(source.format)
            result.caption_fields.update(filter(None, [source.field]))
        if self.by_source and part.is_whole:
            await asyncio.to_thread(self.add_figures, source, result)
        return result

    def add_figures(self, source: Source, result: Result) -> None:
        """Give a whole source's result the source's own figures."""
        figures = plain_figures(result.stats[self.budget], self.pools)
        result.shards = [{"name": source.name, **figures, "bad_records": result.unreadable}]

    def _measure(self, source: Source, batch: Batch) -> Result:
        rows = batch.keys, batch.captions, self.expected
        return Result(
            samples=len(batch.keys),
            errors={"failed": batch.failed},
            unreadable=len(batch.bad),
            error_examples=[
                {"file": source.name, **b._asdict()} for b in batch.bad[:MOST_EXAMPLES]
            ],
            stats={stats.budget: stats.fresh().add(*rows) for stats in self.blank},
        )


@dataclass(frozen=True)
class WholeSet(Part):
    """Several sources as one part, for what is weighed over a whole set."""

    others: Sequence[Source] = ()

    def open(self) -> AbstractContextManager[list[Sample]]:
        return self._chained()

    @contextmanager
    def _chained(self) -> Iterator[list[Sample]]:
        with ExitStack() as stack:
            opened = [stack.enter_context(source.open()) for source in (self.source, *self.others)]
            yield [sample for samples in opened for sample in samples]


@dataclass
class SampleAudit(Pipeline[SettingsT, Part]):
    """Measures each sample: claims, verdicts, match, score columns and cards, as asked."""

    lead: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()  # of "scores" and "claims"
    total: int = 0  # captions in the whole set, where known
    first: str = ""  # the part that checks for images, and says what judging will cost
    terms: Mapping[str, Sequence[str]] = field(default_factory=dict)  # fused, with their keys
    findings: Mapping[str, Sequence[Reason]] = field(default_factory=dict)  # by key

    @property
    def asked(self) -> AuditSettings | FilterSettings:
        assert isinstance(self.settings, AuditSettings | FilterSettings)
        return self.settings

    @property
    def uses_models(self) -> bool:
        asked = self.asked
        by_a_model = asked.counts_claims and asked.extractor != "parser"
        return asked.judges_claims or asked.match or by_a_model

    @property
    def bytes_a_second(self) -> int:
        return 2**18 if self.asked.counts_claims else 2**24

    def open(self, part: Part) -> Work[Part]:
        work = self.read(part)
        for sample in work.samples:
            sample.keep, sample.findings = self.lead, tuple(self.findings.get(sample.key, ()))
        return work

    async def process(self, work: Work[Part], models: "Models | None") -> Result:
        asked = self.asked
        samples = [s for s in work.samples if s.original is not None and not s.error]
        if (asked.judges_claims or asked.match) and work.part.name == self.first:
            _check_images(samples, asked)
        async with work.journal.saving(keep=False):
            if asked.counts_claims:
                await self._measure_claims(work, samples, models)
            if asked.match and models:
                await self._match(work, samples, models)
        await asyncio.to_thread(self.describe, work, samples)
        return work.result

    def describe(self, work: Work[Part], measured: Sequence[Sample]) -> None:
        """Put the samples into the result, as rows and as cards."""
        if work.part.cards:
            from recap.audit.gallery import Curator

            curator = Curator(self.budget, self.lead, self.settings.encoder, work.part.cards)
            curator.add(measured)
            work.result.gallery = curator.gallery()
        if self.tables:
            from recap.loop.scores import as_parquet, claims_of, scores_of

            if "scores" in self.tables:
                scores = scores_of(work.samples, self.budget, self.lead)
                work.result.tables["scores"] = [as_parquet(scores)]
            if "claims" in self.tables:
                work.result.tables["claims"] = [as_parquet(claims_of(measured))]

    async def _measure_claims(
        self, work: Work[Part], samples: Sequence[Sample], models: "Models | None"
    ) -> None:
        from recap.audit.judges.fused import diagnose_terms
        from recap.audit.judges.panel import Panel
        from recap.loop.models import Models
        from recap.progress import Progress

        asked, result = self.asked, work.result
        models = models or Models(asked, Progress())  # the parser alone, which loads nothing
        if not asked.judges_claims:
            models.panel = Panel()
        runner = await models.runner()
        result.notes = set(models.panel.notes if models.panel else ())
        if runner.judges and work.part.name == self.first:
            self._announce_cost(samples, models)
        for start in range(0, len(samples) or 1, SAMPLES_A_TURN):
            work.journal = work.journal if self.state else Journal()
            turn = samples[start : start + SAMPLES_A_TURN]
            result.merge(
                Result(tally=await self.measure(work, turn, models, steered=False, count_all=True))
            )
        if self.terms and runner.judges:
            images = {s.key: s.image for s in samples if s.image and s.verdicts is not None}
            found = await diagnose_terms(runner.trusted, self.terms, images, models.progress)
            result.fused = {diagnosis.term: diagnosis.brief() for diagnosis in found}

    def _announce_cost(self, samples: Sequence[Sample], models: "Models") -> None:
        from recap.audit.claims.parser import parse_claims
        from recap.audit.judges.sampling import announce_cost, is_sampled

        asked, fleet, total = self.asked, models.fleet, max(self.total, len(samples))
        chosen = [s for s in samples if is_sampled(s.key, asked.judge_fraction, asked.seed)]
        if chosen and models.panel:
            some = chosen[:_COST_SAMPLE]
            claims = sum(len(parse_claims(s.caption, self.budget, self.lead)) for s in some)
            images = len(chosen) if total == len(samples) else round(total * asked.judge_fraction)
            on_cpu = fleet.kind == "transformers" and fleet.hardware.device == "cpu"
            announce_cost(models.panel, images, total, claims / len(some) + len(self.terms), on_cpu)

    async def _match(self, work: Work[Part], samples: Sequence[Sample], models: "Models") -> None:
        from recap.audit.judges.match import score_matches

        await asyncio.to_thread(score_matches, samples, models.progress)
        wrong = [
            {"key": sample.key, "fits": finding.subject}
            for sample in samples
            for finding in sample.findings
            if finding.kind == "mismatch"
        ]
        scored = sum(sample.match is not None for sample in samples)
        examples = wrong[:MOST_EXAMPLES]
        work.result.matches = {"captions": scored, "mismatched": len(wrong), "examples": examples}


def _check_images(samples: Sequence[Sample], asked: AuditSettings | FilterSettings) -> None:
    if samples and not any(sample.image for sample in samples):
        if asked.match:
            raise UsageError("--match needs the images, and none was found: give --images-dir.")
        raise UsageError(
            "A judge needs the images, and none was found: "
            "give --images-dir, or use --claims to count claims without judging them."
        )


def _saved_stats(source: Source) -> SurfaceStats:
    assert source.path
    try:
        return SurfaceStats.from_bytes(source.path.read_bytes())
    except UsageError as error:
        raise UsageError(f"{source.name}: {error}") from None
