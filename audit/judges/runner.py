"""Finds claims and has them judged, never asking a judge the same thing twice."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Protocol, TypeVar

from recap.audit.claims.claim import Claim
from recap.audit.claims.extractors import Extraction, Extractor, ParserExtractor
from recap.audit.claims.parser import guessed_objects, parse_claims
from recap.audit.judges.judge import Judge
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.sampling import is_sampled
from recap.audit.judges.tally import ClaimTally
from recap.audit.judges.verdict import Verdict
from recap.limiter import Limiter
from recap.progress import Progress
from recap.sample import Sample

UNJUDGED_FRACTION, FEWEST_COUNTED = 1 / 20, 50


ValueT = TypeVar("ValueT")


class Memory(Protocol):
    """Where answers are kept, so that they are not asked for again. A journal is one."""

    def get(self, stage: str, key: str, kind: type[ValueT]) -> ValueT | None: ...

    def put(self, stage: str, key: str, value: object) -> None: ...


class JudgeRunner:
    def __init__(
        self,
        judges: Sequence[Judge],
        progress: Progress,
        extractor: Extractor | None = None,
        fraction: float = 1.0,
        seed: int = 0,
    ) -> None:
        self.extractor = extractor or ParserExtractor()
        self.steering = next((judge for judge in judges if judge.spec.steers), None)
        self.judges = judges
        self._fraction = fraction
        self._seed = seed
        self._limiters = {
            j.spec: Limiter(partial(getattr, j, "capacity"), progress) for j in judges
        }
        self._text_limiter = Limiter(lambda: 64, progress)
        self.steering_limiter = (
            self._limiters[self.steering.spec] if self.steering else self._text_limiter
        )

    async def read(self, sample: Sample, texts: Sequence[str], journal: Memory) -> list[JudgedText]:
        """Whole texts about one image, read by the parser and judged in one go."""
        claims = {text: parse_claims(text, None, sample.keep) for text in dict.fromkeys(texts)}
        judged = sample.image and is_sampled(sample.key, self._fraction, self._seed)
        if not (self.steering and judged):
            return [JudgedText(text, claims[text]) for text in texts]
        guesses = {text: guessed_objects(text, sample.keep) for text in claims}
        every = [claim for text in claims for claim in (*claims[text], *guesses[text])]
        given = await _verdicts(self.steering, sample, every, journal)
        verdict = dict(zip(every, given, strict=True))
        return [
            JudgedText(
                text,
                claims[text],
                [verdict[claim] for claim in claims[text]],
                tuple(guess for guess in guesses[text] if verdict[guess].answer == "no"),
            )
            for text in texts
        ]

    def tally(self, readings: Mapping[Sample, JudgedText], budget: int) -> ClaimTally:
        """The claims in each reading's window, as the steering judge alone sees them."""
        tally = ClaimTally(ParserExtractor.name, budget)
        for sample, whole in readings.items():
            reading = whole.within(budget)
            verdicts = {}
            if self.steering and reading.verdicts is not None:
                verdicts = {self.steering.spec: reading.verdicts}
            tally.add(sample.key, reading.text, reading.claims, verdicts)
        return tally

    async def measure(
        self, samples: Sequence[Sample], budget: int, journal: Memory, steered: bool
    ) -> ClaimTally:
        """Give samples the claims of their window, and every judge's verdicts on them.

        After repairs, a part is sampled afresh."""
        tally = ClaimTally(self.extractor.name, budget)
        fraction = self._fraction
        if not (self.judges or steered):  # parsing every caption would halve the speed of the run
            fraction = min(fraction, max(UNJUDGED_FRACTION, FEWEST_COUNTED / max(1, len(samples))))
        sampled = [
            sample for sample in samples if is_sampled(sample.key, fraction, self._seed, steered)
        ]
        tally.unsampled = len(samples) - len(sampled)
        found: dict[Sample, Extraction] = {}

        async def extract(sample: Sample) -> None:
            found[sample] = await self._extract(sample, budget, journal)

        await self._text_limiter.each("Finding claims", sampled, extract)
        verdicts: dict[Sample, dict[JudgeSpec, list[Verdict]]]
        verdicts = {sample: {} for sample in sampled if not found[sample].failed}
        tally.failed_extractions = len(sampled) - len(verdicts)

        async def check(judge: Judge, sample: Sample) -> None:
            claims = found[sample].claims
            verdicts[sample][judge.spec] = await _verdicts(judge, sample, claims, journal)

        with_images = [sample for sample in verdicts if sample.image]
        for judge in self.judges:
            stage = f"Judge {judge.spec.model.rpartition('/')[2]}"
            await self._limiters[judge.spec].each(stage, with_images, partial(check, judge))
        for sample, given in verdicts.items():
            sample.claims, sample.verdicts = found[sample].claims, given
            tally.add(sample.key, sample.caption, sample.claims, given, found[sample].discarded)
        return tally

    async def _extract(self, sample: Sample, budget: int, journal: Memory) -> Extraction:
        key = f"{budget}\t{sample.caption}"
        extraction = journal.get("claims", key, Extraction)
        if extraction is None:
            extraction = await self.extractor.extract(sample.caption, budget, sample.keep)
            if not (extraction.failed or isinstance(self.extractor, ParserExtractor)):
                journal.put("claims", key, extraction)
        return extraction


async def _verdicts(
    judge: Judge, sample: Sample, claims: Sequence[Claim], journal: Memory
) -> list[Verdict]:
    assert sample.image
    key = f"{judge.spec.name}\t{sample.key}"
    known = journal.get("judge", key, dict[str, Verdict]) or {}
    if new := {_name(claim): claim for claim in claims if _name(claim) not in known}:
        fresh = await judge.check_file(sample.image, list(new.values()))
        known = known | dict(zip(new, fresh, strict=True))
        journal.put("judge", key, known)
    return [known[_name(claim)] for claim in claims]


def _name(claim: Claim) -> str:
    return f"{claim.type}: {claim.phrase}"
