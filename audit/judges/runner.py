"""The one judge runner: it steers repairs, measures captions, and checks the judges themselves."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence

from recap.audit.claims.claim import Claim
from recap.audit.claims.extractors import Extraction, Extractor, ParserExtractor
from recap.audit.claims.parser import guessed_objects, parse_claims
from recap.audit.judges.answers import Memory, candidates_of, matches_of, verdicts_of
from recap.audit.judges.decoys import DECOYS, decoys_for
from recap.audit.judges.joint import joint_verdict
from recap.audit.judges.judge import Judge
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.panel import JudgeSpec, Panel
from recap.audit.judges.sampling import draw, is_sampled
from recap.audit.judges.survey import unnamed
from recap.audit.judges.tally import ClaimTally, JudgeTally
from recap.audit.judges.trust import distrust
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.errors import RunError
from recap.limiter import Limiter
from recap.progress import Progress
from recap.sample import Sample

log = logging.getLogger(__name__)

UNJUDGED_FRACTION, FEWEST_COUNTED = 1 / 20, 50
_TRIAL_IMAGES = 16  # of each part
_TRIAL_DECOYS, _MOST_DECOYS_AN_IMAGE = 32, 8
_TRIALS_KEPT = 256  # images; a judge stands or falls by the latest
_TRIAL_WORDS = 64
_FAILURES_BEFORE_STOPPING = 50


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
        self.judges = judges
        self.trusted = list(judges)  # those that are not set aside
        self._leader = Panel(tuple(judge.spec for judge in judges)).steering
        self._fraction = fraction
        self._seed = seed
        self._limiters = {judge.spec: judge.limiter(progress) for judge in judges}
        self._text_limiter = Limiter(lambda: 128, progress)
        self.steering_limiter = self._limiters[self._leader] if self._leader else self._text_limiter
        self._trials: dict[JudgeSpec, dict[str, JudgeTally]] = {j.spec: {} for j in judges}
        self._confirmed: set[JudgeSpec] = set()  # their word helped to change a user's caption
        self._judging = _Watch()
        self._extracting = _Watch()

    @property
    def steering(self) -> Judge | None:
        """The model that leads the steering, unless it was set aside."""
        return next((judge for judge in self.trusted if judge.spec == self._leader), None)

    @property
    def can_judge(self) -> bool:
        return self.steering is not None

    @property
    def trusts_all(self) -> bool:
        return len(self.trusted) == len(self.judges)

    async def try_each(self, image: bytes) -> None:
        """Fetch and start every judge, and stop unless each answers a question on the image."""
        for judge in self.judges:
            question = next(filter(None, map(judge.question, DECOYS)))
            if (await judge.ask_afresh(image, [question]))[question] is None:
                raise RunError(_no_answer([judge], "on a trial image"))

    def on_trial(self, samples: Sequence[Sample]) -> list[Sample]:
        """Choose the few samples that `screen` tries the judges on."""
        return _for_trial([sample for sample in samples if self._is_judged(sample)])

    async def ask_ahead(self, sample: Sample, on_trial: Sequence[Sample], journal: Memory) -> None:
        """Ask the leading judge, in one go, what `read`, `left_out` and `screen` will ask."""
        if not ((judge := self.steering) and self._is_judged(sample)):
            return
        text, keep = sample.caption, sample.keep
        claims = [*parse_claims(text, None, keep), *guessed_objects(text, keep)]
        claims += await self.candidates(sample, journal)
        if sample in on_trial:
            own, each = parse_claims(text, _TRIAL_WORDS, keep), _decoys_each(len(on_trial))
            claims += [*own, *decoys_for(sample.key, text, own, each, judge.question)]
        await verdicts_of(judge, sample, claims, journal)

    async def screen(self, samples: Sequence[Sample], journal: Memory) -> None:
        """Try the judges that may steer on a few samples, and set aside those that fail."""
        pictured = [sample for sample in samples if self._is_judged(sample)]
        claims = {s: parse_claims(s.caption, _TRIAL_WORDS, s.keep) for s in _for_trial(pictured)}
        has_users = not all(sample.generated for sample in pictured)
        judges = [j for j in self.judges if self._leader and (j.spec.steers or has_users)]
        for judge in judges:
            await self._try(judge, claims, journal)
        self._stop_if_none_works(judges, len(pictured))

    async def read(
        self,
        sample: Sample,
        texts: Sequence[str],
        journal: Memory,
        wanted: Callable[[Claim], bool] | None = None,
    ) -> list[JudgedText]:
        """Parse whole texts about one image, and `check` their claims in one go.

        Claims that are not `wanted` come back abstained.
        """
        claims = {text: parse_claims(text, None, sample.keep) for text in dict.fromkeys(texts)}
        if not (self.steering and self._is_judged(sample)):
            return [JudgedText(text, claims[text]) for text in texts]
        guesses = {text: guessed_objects(text, sample.keep) for text in claims}
        every = [claim for text in claims for claim in (*claims[text], *guesses[text])]
        asked = list(filter(wanted, every))
        verdict = dict.fromkeys(every, ABSTAINED)
        verdict |= zip(asked, await self.check(sample, asked, journal), strict=True)
        return [
            JudgedText(
                text,
                claims[text],
                [verdict[claim] for claim in claims[text]],
                tuple(guess for guess in guesses[text] if verdict[guess].answer == "no"),
            )
            for text in texts
        ]

    async def check(
        self, sample: Sample, claims: Sequence[Claim], journal: Memory
    ) -> list[Verdict]:
        """Give the steering judges' joint verdict on each claim.

        What they doubt in a caption that the user wrote is put to the other judges too.
        """
        if not (self.steering and self._is_judged(sample)):
            return [ABSTAINED] * len(claims)
        votes: dict[Claim, dict[JudgeSpec, Verdict]] = {claim: {} for claim in claims}

        async def ask(steers: bool, some: list[Claim], context: Sequence[Claim] = ()) -> None:
            for judge in [judge for judge in self.trusted if judge.spec.steers == steers]:
                given = await verdicts_of(judge, sample, some, journal, context)
                for claim, verdict in zip(some, given, strict=True):
                    votes[claim][judge.spec] = verdict

        await ask(True, list(votes))
        if not sample.generated:
            doubts = ("no", "uncertain")
            if doubted := [c for c in votes if joint_verdict(c, votes[c]).answer in doubts]:
                await ask(False, doubted, parse_claims(sample.caption, None, sample.keep))
        joint = {claim: joint_verdict(claim, votes[claim]) for claim in votes}
        for claim in votes:
            if joint[claim].firm:
                self._confirmed |= {spec for spec, one in votes[claim].items() if one.firm}
        return [joint[claim] for claim in claims]

    async def match(
        self, sample: Sample, texts: Sequence[str], journal: Memory
    ) -> list[float] | None:
        """Score how well each text fits the image; None without an embedding judge."""
        if not (self._surveyor and sample.image):
            return None
        return await matches_of(self._surveyor, sample, texts, journal)

    async def candidates(self, sample: Sample, journal: Memory) -> list[Claim]:
        """List what seems prominent in the image, before the leading judge has confirmed it."""
        if not (self._surveyor and self._is_judged(sample)):
            return []
        return await candidates_of(self._surveyor, sample, journal)

    async def left_out(self, sample: Sample, text: str, journal: Memory) -> tuple[str, ...]:
        """List the image's prominent things that `text` does not name, most prominent first."""
        if not (candidates := await self.candidates(sample, journal)):
            return ()
        return unnamed(await self._confirm(sample, candidates, journal), _whole(sample, text))

    def tally(self, readings: Mapping[Sample, JudgedText], budget: int) -> ClaimTally:
        """Count the claims in each reading's window, under the name of the leading judge."""
        tally = ClaimTally(ParserExtractor.name, budget)
        for sample, whole in readings.items():
            reading = whole.within(budget)
            verdicts = {}
            if self._leader and reading.verdicts is not None:
                verdicts = {self._leader: reading.verdicts}
            tally.add(sample.key, reading.text, reading.claims, verdicts)
        return tally

    async def measure(
        self,
        samples: Sequence[Sample],
        budget: int,
        journal: Memory,
        steered: bool,
        count_all: bool = False,
    ) -> ClaimTally:
        """Give samples their window's claims, the trusted judges' verdicts, match and coverage.

        After repairs (`steered`), the samples to judge are drawn afresh. With neither repairs nor
        judges, claims are counted on a small sample unless `count_all`.
        """
        tally = ClaimTally(self.extractor.name, budget)
        fraction = self._fraction
        if not (self.judges or steered or count_all):  # parsing all would halve a run's speed
            fraction = min(fraction, max(UNJUDGED_FRACTION, FEWEST_COUNTED / max(1, len(samples))))
        sampled = [s for s in samples if is_sampled(s.key, fraction, self._seed, steered)]
        tally.unsampled = len(samples) - len(sampled)
        found = await self._extract(sampled, budget, journal)
        tally.failed_extractions = len(sampled) - len(found)
        claims = {sample: found[sample].claims for sample in found if sample.image}
        tally.without_image = len(found) - len(claims) if self.judges else 0
        candidates: dict[Sample, list[Claim]] = {}
        judges = self.judges if claims else ()
        given: dict[JudgeSpec, dict[Sample, list[Verdict]]] = {judge.spec: {} for judge in judges}
        for judge in judges:
            tally.judge(judge.spec).steered = judge.spec in self._confirmed and steered
        for judge in sorted(judges, key=lambda judge: not judge.scorer.surveys):
            given[judge.spec] = await self._judge_all(judge, claims, candidates, journal, tally)
        self._stop_if_none_works(judges, len(claims))
        for sample, extraction in found.items():
            said = {spec: given[spec][sample] for spec in given if sample in given[spec]}
            sample.claims, sample.verdicts = extraction.claims, said
            tally.add(sample.key, sample.caption, sample.claims, said, extraction.discarded)
            if sample in candidates:
                prominent = await self._confirm(sample, candidates[sample], journal)
                sample.left_out = unnamed(prominent, _whole(sample, sample.caption))
                sample.coverage = 1 - len(sample.left_out) / len(prominent) if prominent else None
                tally.add_survey(sample.match, len(prominent), sample.left_out)
        return tally

    @property
    def _surveyor(self) -> Judge | None:
        return next((judge for judge in self.trusted if judge.scorer.surveys), None)

    def _is_judged(self, sample: Sample) -> bool:
        return bool(sample.image) and is_sampled(sample.key, self._fraction, self._seed)

    async def _confirm(self, sample: Sample, things: list[Claim], journal: Memory) -> list[Claim]:
        """Keep the things that the leading judge and the surveying one together accept."""
        judges = filter(None, (self.steering, self._surveyor))
        given = {j.spec: await verdicts_of(j, sample, things, journal) for j in judges}
        return [
            thing
            for row, thing in enumerate(things)
            if joint_verdict(thing, {spec: given[spec][row] for spec in given}).answer == "yes"
        ]

    async def _extract(
        self, samples: Sequence[Sample], budget: int, journal: Memory
    ) -> dict[Sample, Extraction]:
        found: dict[Sample, Extraction] = {}

        async def extract(sample: Sample) -> None:
            key = f"{budget}\t{sample.caption}"
            extraction = journal.get("claims", key, Extraction)
            if extraction is None:
                extraction = await self.extractor.extract(sample.caption, budget, sample.keep)
                if not (extraction.failed or isinstance(self.extractor, ParserExtractor)):
                    journal.put("claims", key, extraction)
            found[sample] = extraction
            if sample.caption and self._extracting.is_hopeless(not extraction.failed):
                raise RunError(
                    f"The extractor {self.extractor.name} gave no usable reply for its first "
                    f"{_FAILURES_BEFORE_STOPPING} captions."
                )

        await self._text_limiter.each("Finding claims", samples, extract)
        return {sample: found[sample] for sample in samples if not found[sample].failed}

    async def _judge_all(
        self,
        judge: Judge,
        claims: Mapping[Sample, list[Claim]],
        candidates: dict[Sample, list[Claim]],
        journal: Memory,
        tally: ClaimTally,
    ) -> dict[Sample, list[Verdict]]:
        """Try a judge, and if it passes have it check every sample."""
        # The leader sees an image's candidates with its claims, so that it looks only once.
        extras = candidates if judge.spec == self._leader else {}
        few = {sample: claims[sample] for sample in _for_trial(list(claims))}
        given, trial = await self._try(judge, few, journal, extras)
        if judge not in self.trusted:
            tally.judge(judge.spec).merge(trial)
            return {}
        counts = tally.judge(judge.spec)
        counts.decoys, counts.decoys_caught = trial.decoys, trial.decoys_caught

        async def check(sample: Sample) -> None:
            if sample not in given:
                asked = [*claims[sample], *extras.get(sample, ())]
                verdicts = await verdicts_of(judge, sample, asked, journal)
                given[sample] = verdicts[: len(claims[sample])]
            if judge.scorer.surveys and (
                match := await matches_of(judge, sample, [sample.caption], journal)
            ):
                sample.match = round(match[0], 4)
                candidates[sample] = await candidates_of(judge, sample, journal)
                await verdicts_of(judge, sample, candidates[sample], journal)  # while it is at hand

        await self._limiters[judge.spec].each(f"Judge {_short(judge)}", list(claims), check)
        return given

    async def _try(
        self,
        judge: Judge,
        claims: Mapping[Sample, list[Claim]],
        journal: Memory,
        extras: Mapping[Sample, list[Claim]] | None = None,
    ) -> tuple[dict[Sample, list[Verdict]], JudgeTally]:
        """Mix decoys into a few samples' claims, and decide anew whether the judge is trusted."""
        each = _decoys_each(len(claims))
        if self._record(judge).decoys >= 2 * _TRIAL_DECOYS and len(claims) < _TRIAL_IMAGES:
            each = 1  # a caller that brings a few samples at a time has tried it enough
        given: dict[Sample, list[Verdict]] = {}
        trial, history = JudgeTally(judge.spec), self._trials[judge.spec]

        async def check(sample: Sample) -> None:
            own = claims[sample]
            decoys = decoys_for(sample.key, sample.caption, own, each, judge.question)
            asked = [*own, *decoys, *(extras or {}).get(sample, ())]
            verdicts = await verdicts_of(judge, sample, asked, journal)
            given[sample] = verdicts[: len(own)]
            history.pop(sample.key, None)
            one = history[sample.key] = JudgeTally(judge.spec)
            one.add(own, given[sample])
            one.add_decoys(verdicts[len(own) :][: len(decoys)])
            trial.merge(one)

        await self._limiters[judge.spec].each(f"Testing {_short(judge)}", list(claims), check)
        for key in list(history)[:-_TRIALS_KEPT]:
            del history[key]
        fault = distrust(self._record(judge))
        if fault and judge in self.trusted:
            log.warning("Setting aside the judge %s: it %s.", judge.spec.name, fault.reason)
        self.trusted = [j for j in self.judges if (not fault if j is judge else j in self.trusted)]
        return given, trial

    def _record(self, judge: Judge) -> JudgeTally:
        record = JudgeTally(judge.spec)
        for trial in self._trials[judge.spec].values():
            record.merge(trial)
        return record

    def _stop_if_none_works(self, judges: Sequence[Judge], captions: int) -> None:
        records = {judge: self._record(judge) for judge in judges}
        failing = [judge for judge, one in records.items() if one.count("failed") > one.unreadable]
        works = any(one.count("yes", "no", "uncertain") for one in records.values())
        if (failing or works) and self._judging.is_hopeless(works, captions):
            raise RunError(_no_answer(failing, "on any image that it was shown"))


class _Watch:
    """Notices that nothing has worked from the start, so that a corpus is not spent on failures."""

    def __init__(self) -> None:
        self._tried = 0
        self._has_worked = False

    def is_hopeless(self, worked: bool, captions: int = 1) -> bool:
        self._tried += captions
        self._has_worked |= worked
        return self._tried >= _FAILURES_BEFORE_STOPPING and not self._has_worked


def _for_trial(samples: Sequence[Sample]) -> list[Sample]:
    return sorted(samples, key=lambda sample: draw(sample.key, "trial"))[:_TRIAL_IMAGES]


def _decoys_each(images: int) -> int:
    return min(_MOST_DECOYS_AN_IMAGE, math.ceil(_TRIAL_DECOYS / max(1, images)))


def _whole(sample: Sample, text: str) -> str:
    """Add the terms that the caption will carry, since "sks dog" names the dog."""
    return " ".join((*sample.lead, *sample.keep, text))


def _short(judge: Judge) -> str:
    return judge.spec.model.rpartition("/")[2]


def _no_answer(judges: Sequence[Judge], where: str) -> str:
    cause = next((judge.last_error for judge in judges if judge.last_error), "")
    return (
        f"The judge {', '.join(judge.spec.name for judge in judges)} gave no answer {where}: "
        f"{cause or 'its requests failed, or its replies did not begin with yes or no'}. "
        "Choose another with --judge, or go without by --no-judge."
    )
