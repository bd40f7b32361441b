"""Audit, flag, repair, audit again: the loop that `recap run` and `recap repair` share."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from recap.audit.judges.figures import claims_object
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.runner import JudgeRunner
from recap.audit.judges.tally import ClaimTally
from recap.audit.surface.figures import measure
from recap.audit.surface.pools import Pool
from recap.audit.targets import missed, verdicts
from recap.captioning.fitting import fitter_of
from recap.loop.control.additions import add_things, has_room
from recap.loop.control.flagging import Flagger
from recap.loop.control.polishing import Polished, polish, suggest
from recap.loop.control.rounds import Round, Trace
from recap.loop.control.writer import Writer
from recap.loop.state.journal import Journal
from recap.sample import Change, Sample

Stop = Literal["targets met", "no gain", "round limit"]
LEAST_GAIN = 0.1  # of what was still wrong; a round that gains less is the last


@dataclass
class Outcome:
    stopped: Stop
    rounds: list[Round] = field(default_factory=list)
    before: ClaimTally | None = None  # as the steering judge saw the captions; None with no round
    after: ClaimTally | None = None
    trace: Trace = field(default_factory=Trace)


@dataclass(frozen=True)
class Controller:
    runner: JudgeRunner
    writer: Writer | None  # None where nothing may be recaptioned
    pools: Sequence[Pool]
    profile: str = "corpus"
    rounds: int = 3
    budget: int = 64
    recaption_users: bool = False  # whether a caption that the user brought may be replaced
    encoder: str | None = None

    async def improve(
        self,
        samples: Sequence[Sample],
        journal: Journal | None = None,
        peers: Mapping[Sample, JudgedText] | None = None,
    ) -> Outcome:
        """Repair the samples in place. `peers` stand for the rest of the corpus, and only count."""
        samples = [sample for sample in samples if sample.caption]
        if not (self.rounds and samples):
            return Outcome("round limit")
        return await _Session(self, journal or Journal(), peers or {}).run(samples)


class _Session:
    def __init__(
        self, rules: Controller, journal: Journal, peers: Mapping[Sample, JudgedText]
    ) -> None:
        self._rules = rules
        self._journal = journal
        self._peers = peers
        self._readings: dict[Sample, JudgedText] = {}
        self._rejected: dict[Sample, list[str]] = {}  # in any caption that the sample has had
        self._rounds: list[Round] = []
        self._trace = Trace()
        self._round_started = time.monotonic()
        self._gap = math.inf  # before the latest round of recaptioning

    async def run(self, samples: list[Sample]) -> Outcome:
        rules = self._rules
        polished = await self._polish({sample: sample.caption for sample in samples}, 1)
        first = {sample: result.first for sample, result in polished.items()}
        before = rules.runner.tally(first, rules.budget)
        for sample, result in polished.items():
            self._adopt(sample, result.last, result.changes)
        if flagged := sum(bool(result.changes) for result in polished.values()):
            self._close_round(flagged)
            self._trace.add(await asyncio.to_thread(self._verdicts, first))
        stopped = None
        while not stopped:
            stopped = await self._recaption_round()
        for sample, reading in self._readings.items():
            if not sample.generated:
                suggest(sample, reading)
        after = rules.runner.tally(self._readings, rules.budget)
        return Outcome(stopped, self._rounds, before, after, self._trace)

    async def _recaption_round(self) -> Stop | None:
        rules, number = self._rules, len(self._rounds) + 1
        judged, blame = await asyncio.to_thread(self._audit)
        replaceable = {
            sample: reading
            for sample, reading in self._readings.items()
            if rules.writer and sample.image and (rules.recaption_users or sample.generated)
        }
        faults = {
            sample: found for sample, found in blame.faults(replaceable).items() if found.reasons
        }
        gap, last_gap = _gap(judged) + sum(f.is_flawed for f in faults.values()), self._gap
        self._gap, fruitless = gap, gap > (1 - LEAST_GAIN) * last_gap
        if fruitless or number > rules.rounds or not (faults and rules.writer):
            if not missed(judged):
                return "targets met"
            return "no gain" if fruitless or number <= rules.rounds else "round limit"

        feedback = {
            sample: f.feedback(number, self._rejected[sample]) for sample, f in faults.items()
        }
        written = await rules.writer.recaption(feedback, self._journal)
        candidates = await self._polish({i: written[i] for i in faults if i in written}, number)
        rivals = blame.faults({sample: result.last for sample, result in candidates.items()})
        for sample, result in candidates.items():
            if faults[sample].gives_way_to(rivals[sample]):
                change = Change(
                    "recaption", sample.caption, result.first.text, faults[sample].reasons, number
                )
                self._adopt(sample, result.last, [change, *result.changes])
        self._close_round(len(faults))
        return None

    async def _polish(self, texts: Mapping[Sample, str], number: int) -> dict[Sample, Polished]:
        runner, results = self._rules.runner, {}

        async def one(sample: Sample) -> None:
            results[sample] = await polish(
                sample,
                texts[sample],
                number,
                runner,
                self._journal,
                fitter_of(sample, self._rules.encoder),
            )
            rejected = [claim.phrase for claim in results[sample].first.rejected()]
            self._rejected[sample] = self._rejected.get(sample, []) + rejected

        await runner.steering_limiter.each("Repairing", list(texts), one)
        await self._fill(results, number)
        return {sample: results[sample] for sample in texts}

    async def _fill(self, results: Mapping[Sample, Polished], number: int) -> None:
        """A LoRA's captions are short on purpose."""
        rules, journal = self._rules, self._journal
        if not rules.writer or rules.profile != "corpus":
            return
        roomy = [
            sample for sample, got in results.items() if has_room(sample, got.last, rules.budget)
        ]
        lists = await rules.writer.inventories(roomy, journal)

        async def one(sample: Sample) -> None:
            await add_things(
                sample,
                results[sample],
                lists[sample],
                number,
                rules.runner,
                journal,
                fitter_of(sample, rules.encoder),
            )

        await rules.runner.steering_limiter.each("Adding things", list(lists), one)

    def _adopt(self, sample: Sample, reading: JudgedText, changes: list[Change]) -> None:
        sample.caption = reading.text
        sample.changes += tuple(changes)
        self._readings[sample] = reading

    def _close_round(self, flagged: int) -> None:
        number, now = len(self._rounds) + 1, time.monotonic()
        kinds = ({c.kind for c in sample.changes if c.round == number} for sample in self._readings)
        changed = Counter[str](kind for some in kinds for kind in sorted(some))
        self._rounds.append(Round(number, flagged, changed, round(now - self._round_started, 2)))
        self._round_started = now

    def _audit(self) -> tuple[list[dict[str, Any]], Flagger]:
        readings = {**self._peers, **self._readings}
        judged = self._verdicts(readings)
        self._trace.add(self._verdicts(self._readings) if self._peers else judged)
        captions = [reading.text for reading in readings.values()]
        return judged, Flagger(captions, judged, self._rules.budget, _lead(readings))

    def _verdicts(self, readings: Mapping[Sample, JudgedText]) -> list[dict[str, Any]]:
        rules = self._rules
        keys, captions = [sample.key for sample in readings], [r.text for r in readings.values()]
        surface = measure(keys, captions, rules.pools, rules.budget, _lead(readings))
        claims = claims_object(rules.runner.tally(readings, rules.budget))
        return verdicts(surface, claims, rules.profile)


def _lead(samples: Iterable[Sample]) -> tuple[str, ...]:
    return tuple({term: None for sample in samples for term in sample.keep})


def _gap(judged: Sequence[Mapping[str, Any]]) -> float:
    """How far the missed figures lie from their targets, each as a share of its target."""
    misses = (verdict for verdict in judged if verdict["status"] == "missed")
    return sum(abs(miss["value"] / miss["target"] - 1) for miss in misses)
