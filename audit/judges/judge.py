"""A judge: a scorer of claims, with its thresholds and its cache."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from recap.audit.claims.claim import CLAIM_TYPES, Claim, ClaimType
from recap.audit.judges.blind_spots import is_easily_misread, names_an_artwork
from recap.audit.judges.cache import VerdictCache, answer_keys, cache_file
from recap.audit.judges.detector import Detector
from recap.audit.judges.models import PAPER_THRESHOLDS, LogitScorer, PaperScorer
from recap.audit.judges.ocr import TextReader
from recap.audit.judges.panel import JudgeSpec, Panel
from recap.audit.judges.presets import judge_preset
from recap.audit.judges.verdict import ABSTAINED, FAILED, Thresholds, Verdict
from recap.engines.fleet import Fleet
from recap.errors import SampleError
from recap.limiter import Limiter
from recap.progress import Progress
from recap.settings.judge import JudgeSettings


class Scorer(Protocol):
    capacity: int  # how many images in flight keep it busy

    async def identity(self) -> str:
        """All that an answer depends on, besides the image and the question."""
        ...

    def question(self, claim: Claim) -> str | None:
        """The claim as this scorer takes it, or None if it lies outside what the scorer knows."""
        ...

    async def score(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        """P(yes) for each question, or None for one that failed."""
        ...


class Judge:
    """Sees an image and its claims one by one, never the caption. Call it from many tasks."""

    def __init__(
        self,
        spec: JudgeSpec,
        scorer: Scorer,
        thresholds: Mapping[ClaimType, Thresholds],
        cache: VerdictCache | None,
    ) -> None:
        self.spec = spec
        self._scorer = scorer
        self._thresholds = thresholds
        self._cache = cache

    @property
    def capacity(self) -> int:
        """How many images in flight keep it busy. It may grow once the model has loaded."""
        return self._scorer.capacity

    def limiter(self, progress: Progress) -> Limiter:
        return Limiter(lambda: self.capacity, progress)

    def question(self, claim: Claim) -> str | None:
        """What the judge is asked, or None if it abstains."""
        return self._scorer.question(claim) if claim.type in self._thresholds else None

    async def check(self, image: bytes, claims: Sequence[Claim]) -> list[Verdict]:
        """One verdict for each claim. An image that cannot be read gives failed ones."""
        if self.spec.kind == "detector" and names_an_artwork(claims):
            return [ABSTAINED] * len(claims)
        questions = [self.question(claim) for claim in claims]
        p_yes = await self.ask(image, [question for question in questions if question])
        return [
            self._verdict(claim, p_yes[question]) if question else ABSTAINED
            for claim, question in zip(claims, questions, strict=True)
        ]

    def _verdict(self, claim: Claim, p_yes: float | None) -> Verdict:
        verdict = self._thresholds[claim.type].verdict(p_yes)
        if verdict.firm and is_easily_misread(claim):
            return Verdict(verdict.answer, p_yes)
        return verdict

    def evidence(self, claim: Claim, verdict: Verdict) -> float:
        """How strongly a verdict speaks for the claim (above 0) or against it, in log-odds."""
        return (
            0.0 if verdict.p_yes is None else self._thresholds[claim.type].evidence(verdict.p_yes)
        )

    async def check_file(self, read: Callable[[], bytes], claims: Sequence[Claim]) -> list[Verdict]:
        """`check`, for an image that is read only if there is something to ask."""
        asked = [self.question(claim) is not None for claim in claims]
        try:
            image = await asyncio.to_thread(read) if any(asked) else b""
        except (OSError, SampleError):
            return [FAILED if one else ABSTAINED for one in asked]
        return await self.check(image, claims)

    async def ask(self, image: bytes, questions: Sequence[str]) -> dict[str, float | None]:
        """P(yes) for each distinct question. Only those that are not cached reach the model."""
        questions = list(dict.fromkeys(questions))
        if not questions or self._cache is None:
            return await self._score(image, questions)
        identity = await self._scorer.identity()
        hashed = await asyncio.to_thread(answer_keys, identity, image, questions)
        keys = dict(zip(questions, hashed, strict=True))
        cached = await self._cache.get(hashed)
        fresh = await self._score(image, [q for q in questions if keys[q] not in cached])
        await self._cache.put({keys[q]: p for q, p in fresh.items() if p is not None})
        return {q: cached[keys[q]] for q in questions if q not in fresh} | fresh

    async def _score(self, image: bytes, questions: list[str]) -> dict[str, float | None]:
        if not questions:
            return {}
        try:
            return dict(zip(questions, await self._scorer.score(image, questions), strict=True))
        except SampleError:
            return dict.fromkeys(questions)


async def open_judges(panel: Panel, fleet: Fleet, settings: JudgeSettings) -> list[Judge]:
    """Names every model to the fleet first, so that it can share out the GPU between them."""
    for spec in panel.judges:
        if spec.kind == "vlm":
            await fleet.engine(spec.model, spec.url)
    return [open_judge(spec, fleet, settings) for spec in panel.judges]


def open_judge(spec: JudgeSpec, fleet: Fleet, settings: JudgeSettings) -> Judge:
    """Nothing is loaded until a question misses the cache."""
    cache = None if settings.no_cache else VerdictCache(cache_file())
    thresholds = judge_preset(spec.model).thresholds
    if spec.protocol == "paper":
        thresholds = dict.fromkeys(CLAIM_TYPES, PAPER_THRESHOLDS)
    return Judge(spec, open_scorer(spec, fleet, settings), thresholds, cache)


def open_scorer(spec: JudgeSpec, fleet: Fleet, settings: JudgeSettings) -> Scorer:
    if spec.kind == "detector":
        return Detector()
    if spec.kind == "ocr":
        return TextReader()
    return (PaperScorer if spec.protocol == "paper" else LogitScorer)(spec, fleet, settings)
