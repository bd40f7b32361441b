"""A judge: a scorer of claims, with its thresholds and its cache."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from recap.audit.claims.claim import Claim, ClaimType
from recap.audit.judges.blind_spots import is_easily_misread
from recap.audit.judges.cache import VerdictCache, answer_keys, cache_file
from recap.audit.judges.kinds import kind_of, preset_of
from recap.audit.judges.panel import JudgeSpec, Panel
from recap.audit.judges.scorer import Scorer
from recap.audit.judges.verdict import ABSTAINED, UNREADABLE, Thresholds, Verdict
from recap.engines.fleet import Fleet
from recap.errors import ImageError, SampleError
from recap.limiter import Limiter
from recap.progress import Progress
from recap.settings.judge import JudgeSettings

Read = Callable[[], bytes]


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
        self.scorer = scorer
        self.last_error = ""  # why a request last failed, where that is known
        self._thresholds = thresholds
        self._cache = cache

    @property
    def capacity(self) -> int:
        """How many images in flight keep it busy. It may grow once the model has loaded."""
        return self.scorer.capacity

    def limiter(self, progress: Progress) -> Limiter:
        return Limiter(lambda: self.capacity, progress)

    def question(self, claim: Claim) -> str | None:
        """Give what the judge is asked, or None if it abstains."""
        return self.scorer.question(claim) if claim.type in self._thresholds else None

    async def check(self, image: bytes, claims: Sequence[Claim]) -> list[Verdict]:
        """Give one verdict for each claim. An image that cannot be read gives failed ones."""
        return await self.check_file(lambda: image, claims)

    async def check_file(self, read: Read, claims: Sequence[Claim]) -> list[Verdict]:
        """Do `check` on an image that is read only if there is something to ask."""
        if self.scorer.is_blind(claims):
            return [ABSTAINED] * len(claims)
        questions = [self.question(claim) for claim in claims]
        try:
            p_yes = await self.ask(read, [question for question in questions if question])
        except ImageError:
            return [UNREADABLE if question else ABSTAINED for question in questions]
        return [
            self._verdict(claim, p_yes[question]) if question else ABSTAINED
            for claim, question in zip(claims, questions, strict=True)
        ]

    async def ask(self, read: Read, questions: Sequence[str]) -> dict[str, float | None]:
        """Give P(yes) for each distinct question. Only those that are not cached reach the model.

        Raises `ImageError` if the image cannot be read.
        """
        if not (questions := list(dict.fromkeys(questions))):
            return {}
        try:
            image = await asyncio.to_thread(read)
        except (OSError, SampleError) as error:
            raise ImageError(str(error)) from None
        if self._cache is None:
            return await self.ask_afresh(image, questions)
        identity = await self.scorer.identity()
        hashed = await asyncio.to_thread(answer_keys, identity, image, questions)
        keys = dict(zip(questions, hashed, strict=True))
        cached = await self._cache.get(hashed)
        fresh = await self.ask_afresh(image, [q for q in questions if keys[q] not in cached])
        await self._cache.put({keys[q]: p for q, p in fresh.items() if p is not None})
        return {q: cached[keys[q]] for q in questions if q not in fresh} | fresh

    def _verdict(self, claim: Claim, p_yes: float | None) -> Verdict:
        verdict = self._thresholds[claim.type].verdict(p_yes)
        if verdict.firm and is_easily_misread(claim):
            return Verdict(verdict.answer, p_yes)
        return verdict

    async def ask_afresh(self, image: bytes, questions: list[str]) -> dict[str, float | None]:
        """Ask the model itself, whatever is cached."""
        if not questions:
            return {}
        try:
            return dict(zip(questions, await self.scorer.score(image, questions), strict=True))
        except ImageError:
            raise
        except SampleError as error:
            self.last_error = str(error)
            return dict.fromkeys(questions)


async def pin_judges(panel: Panel, fleet: Fleet) -> None:
    """Check that the models which the fleet runs exist, and settle their revisions."""
    for spec in panel.judges:
        await kind_of(spec).reserve(spec, fleet)
        await fleet.pin(spec.model)


async def open_judges(panel: Panel, fleet: Fleet, settings: JudgeSettings) -> list[Judge]:
    """Name every model to the fleet first, so that it can share out the GPU between them."""
    for spec in panel.judges:
        await kind_of(spec).reserve(spec, fleet)
    return [open_judge(spec, fleet, settings) for spec in panel.judges]


def open_judge(spec: JudgeSpec, fleet: Fleet, settings: JudgeSettings) -> Judge:
    """Make a judge that loads nothing until a question misses the cache."""
    cache = None if settings.no_cache else VerdictCache(cache_file())
    return Judge(spec, kind_of(spec).open(spec, fleet, settings), preset_of(spec).thresholds, cache)
