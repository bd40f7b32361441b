"""Finds claims and has them judged, never asking a judge the same thing twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from recap.audit.claims.claim import Claim
from recap.audit.claims.extractors import Extraction, Extractor, ParserExtractor
from recap.audit.claims.parser import guessed_objects, parse_claims
from recap.audit.judges.judge import Judge
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.sampling import is_sampled
from recap.audit.judges.tally import ClaimTally
from recap.audit.judges.verdict import Verdict
from recap.limiter import Limiter
from recap.loop.items import Item, JudgedText
from recap.loop.state.journal import Journal
from recap.progress import Progress

UNJUDGED_FRACTION, FEWEST_COUNTED = 1 / 20, 50


@dataclass(frozen=True, slots=True)
class Finding:
    """One caption in the final audit: the claims of its window, and what each judge said."""

    claims: list[Claim]
    verdicts: dict[JudgeSpec, list[Verdict]]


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
        self._judges = judges
        self._fraction = fraction
        self._seed = seed
        self._limiters = {j.spec: Limiter(partial(getattr, j, "capacity"), progress) for j in judges}
        self._text_limiter = Limiter(lambda: 64, progress)
        self.steering_limiter = self._limiters[self.steering.spec] if self.steering else self._text_limiter

    async def read(self, item: Item, texts: Sequence[str], journal: Journal) -> list[JudgedText]:
        """Whole texts about one image, read by the parser and judged in one go."""
        claims = {text: parse_claims(text, None, item.keep) for text in dict.fromkeys(texts)}
        judged = item.image and is_sampled(item.key, self._fraction, self._seed)
        if not (self.steering and judged):
            return [JudgedText(text, claims[text]) for text in texts]
        guesses = {text: guessed_objects(text, item.keep) for text in claims}
        every = [claim for text in claims for claim in (*claims[text], *guesses[text])]
        given = await _verdicts(self.steering, item, every, journal)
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

    def tally(self, readings: Mapping[Item, JudgedText], budget: int) -> ClaimTally:
        """The claims in each reading's window, as the steering judge alone sees them."""
        tally = ClaimTally(ParserExtractor.name, budget)
        for item, whole in readings.items():
            reading = whole.within(budget)
            verdicts = {}
            if self.steering and reading.verdicts is not None:
                verdicts = {self.steering.spec: reading.verdicts}
            tally.add(item.key, reading.text, reading.claims, verdicts)
        return tally

    async def audit(
        self, items: Sequence[Item], budget: int, journal: Journal, steered: bool
    ) -> tuple[ClaimTally, dict[Item, Finding]]:
        """Every judge on each caption's window. After repairs, a part is sampled afresh."""
        tally = ClaimTally(self.extractor.name, budget)
        fraction = self._fraction
        if not (self._judges or steered):  # parsing every caption would halve the speed of the run
            fraction = min(fraction, max(UNJUDGED_FRACTION, FEWEST_COUNTED / max(1, len(items))))
        sampled = [item for item in items if is_sampled(item.key, fraction, self._seed, steered)]
        tally.unsampled = len(items) - len(sampled)
        found: dict[Item, Extraction] = {}

        async def extract(item: Item) -> None:
            found[item] = await self._extract(item, budget, journal)

        await self._text_limiter.each("Finding claims", sampled, extract)
        findings = {i: Finding(found[i].claims, {}) for i in sampled if not found[i].failed}
        tally.failed_extractions = len(sampled) - len(findings)

        async def check(judge: Judge, item: Item) -> None:
            finding = findings[item]
            finding.verdicts[judge.spec] = await _verdicts(judge, item, finding.claims, journal)

        with_images = [item for item in findings if item.image]
        for judge in self._judges:
            stage = f"Judge {judge.spec.model.rpartition('/')[2]}"
            await self._limiters[judge.spec].each(stage, with_images, partial(check, judge))
        for item, finding in findings.items():
            tally.add(
                item.key, item.caption, finding.claims, finding.verdicts, found[item].discarded
            )
        return tally, findings

    async def _extract(self, item: Item, budget: int, journal: Journal) -> Extraction:
        key = f"{budget}\t{item.caption}"
        extraction = journal.get("claims", key, Extraction)
        if extraction is None:
            extraction = await self.extractor.extract(item.caption, budget, item.keep)
            if not (extraction.failed or isinstance(self.extractor, ParserExtractor)):
                journal.put("claims", key, extraction)
        return extraction


async def _verdicts(
    judge: Judge, item: Item, claims: Sequence[Claim], journal: Journal
) -> list[Verdict]:
    assert item.image
    key = f"{judge.spec.name}\t{item.key}"
    known = journal.get("judge", key, dict[str, Verdict]) or {}
    if new := {_name(claim): claim for claim in claims if _name(claim) not in known}:
        fresh = await judge.check_file(item.image, list(new.values()))
        known = known | dict(zip(new, fresh, strict=True))
        journal.put("judge", key, known)
    return [known[_name(claim)] for claim in claims]


def _name(claim: Claim) -> str:
    return f"{claim.type}: {claim.phrase}"
