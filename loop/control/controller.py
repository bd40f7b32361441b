"""Audit, flag, repair, audit again: the loop that `recap run` and `recap repair` share."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from recap.audit.claims.syntax import parse
from recap.audit.judges.figures import claims_object
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.runner import JudgeRunner
from recap.audit.judges.tally import ClaimTally
from recap.audit.surface.figures import measure
from recap.audit.surface.pools import Pool
from recap.audit.targets import missed, undecided, verdicts
from recap.captioning.captioner import Feedback
from recap.loop.control.doubts import omitted, unmended
from recap.loop.control.flagging import Faults, Flagger, fused_wording
from recap.loop.control.mending import Mending
from recap.loop.control.passages import without_doubts, without_terms
from recap.loop.control.revision import Revision, Tools
from recap.loop.control.rewriting import Rewriting
from recap.loop.control.rounds import Round, Trace
from recap.loop.control.selecting import Selecting
from recap.loop.control.writer import Writer
from recap.loop.state.journal import Journal
from recap.sample import ChangeKind, Sample

Stop = Literal["targets met", "none missed", "no judge", "no gain", "round limit"]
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
    revised: dict[Sample, Revision] = field(default_factory=dict)  # by `caption`, for `improve`

    async def caption(self, samples: Sequence[Sample], journal: Journal) -> None:
        """Caption the samples, and revise each caption while the model still has its image."""
        assert self.writer
        tools = Tools(self.runner, self.writer, journal, self.encoder)
        runner, on_trial = self.runner, self.runner.on_trial(samples)

        async def look_ahead(sample: Sample) -> None:
            await runner.ask_ahead(sample, on_trial, journal)
            await _revise(revision := Rewriting(tools, sample, sample.caption))
            if runner.trusts_all and not revision.has_gaps:
                self.revised[sample] = revision

        is_worth_it = self.rounds and self.in_bursts and runner.can_judge
        await self.writer.caption(samples, journal, look_ahead if is_worth_it else None)

    async def improve(
        self,
        samples: Sequence[Sample],
        journal: Journal | None = None,
        peers: Mapping[Sample, JudgedText] | None = None,
    ) -> Outcome:
        """Repair the samples in place. `peers` stand for the rest of the corpus, and only count."""
        samples = [sample for sample in samples if sample.caption]
        if self.rounds and samples:
            return await _Session(self, journal or Journal(), peers or {}).run(samples)
        if self.writer and self.writer.policy.omit:
            for sample in samples:
                if sample.generated:
                    _omit(sample, self.writer.policy.omit)
        return Outcome("round limit")

    @property
    def in_bursts(self) -> bool:
        """Tell whether an image's steps follow each other at once, so that it stays in the cache.

        Otherwise each step is done for all images: two models may have to take turns on a GPU,
        and a small one is fastest in large batches.
        """
        writer, judge = self.writer, self.runner.steering
        return not writer or not (
            writer.policy.small or (judge and judge.spec.model != writer.model)
        )

    @property
    def images_a_step(self) -> int | None:
        """Give how many images a model that writes and judges keeps at hand between the steps."""
        judge = self.runner.steering
        is_both = judge and self.writer and judge.spec.model == self.writer.model
        return judge.capacity if judge and is_both else None


class _Session:
    def __init__(
        self, rules: Controller, journal: Journal, peers: Mapping[Sample, JudgedText]
    ) -> None:
        self._rules = rules
        self._tools = Tools(rules.runner, rules.writer, journal, rules.encoder)
        self._peers = peers
        self._best: dict[Sample, Revision] = {}
        self._told: dict[Sample, Feedback] = {}  # all that was wrong with its earlier captions
        self._rounds: list[Round] = []
        self._trace = Trace()
        self._round_started = time.monotonic()
        self._gap = math.inf  # before the latest round of recaptioning

    async def run(self, samples: list[Sample]) -> Outcome:
        rules = self._rules
        await rules.runner.screen(samples, self._tools.journal)
        steps = [len(sample.changes) for sample in samples]
        ahead = rules.revised.items() if rules.runner.trusts_all else ()
        done = {s: revision for s, revision in ahead if revision.first.text == s.caption}
        self._best = {s: done.get(s) or self._first_revision(s) for s in samples}
        await self._in_steps("Repairing", self._best, [s for s in samples if s not in done])
        first = {sample: revision.first for sample, revision in self._best.items()}
        for sample, revision in self._best.items():
            revision.adopt()
            self._told[sample] = Feedback(1, tuple(c.phrase for c in revision.first.rejected()))
        if flagged := sum(len(s.changes) > n for s, n in zip(samples, steps, strict=True)):
            self._close_round(flagged)
            self._trace.add(await asyncio.to_thread(self._verdicts, first))
        stopped = None
        while not stopped:
            stopped = await self._recaption_round()
        for sample, revision in self._best.items():
            sample.findings += tuple(map(unmended, revision.unmended))
        before, after = (rules.runner.tally(r, rules.budget) for r in (first, self._readings))
        return Outcome(stopped, self._rounds, before, after, self._trace)

    @property
    def _readings(self) -> dict[Sample, JudgedText]:
        return {sample: revision.last for sample, revision in self._best.items()}

    def _first_revision(self, sample: Sample) -> Revision:
        tools = self._tools
        if not sample.generated:
            return Mending(tools, sample, sample.caption)
        drafts = tools.writer.drafts(sample, tools.journal) if tools.writer else [sample.caption]
        return self._revision(sample, drafts, Feedback(1))

    def _revision(self, sample: Sample, drafts: Sequence[str], feedback: Feedback) -> Revision:
        if len(drafts) > 1:
            return Selecting(self._tools, sample, drafts, feedback)
        return Rewriting(self._tools, sample, drafts[0], feedback.round)

    async def _recaption_round(self) -> Stop | None:
        rules, number = self._rules, len(self._rounds) + 1
        judged, blame = await asyncio.to_thread(self._audit)
        replaceable = {
            sample: revision
            for sample, revision in self._best.items()
            if rules.writer and sample.image and (rules.recaption_users or sample.generated)
        }
        faults = {s: found for s, found in blame.faults(replaceable).items() if found.reasons}
        gap = _gap(judged) + sum(found.is_flawed or bool(found.fused) for found in faults.values())
        self._gap, fruitless = gap, gap > (1 - LEAST_GAIN) * self._gap
        if fruitless or number > rules.rounds or not faults:
            if not missed(judged):
                return self._verdict(judged)
            return "no gain" if fruitless or number <= rules.rounds else "round limit"

        rivals: dict[Sample, Revision] = {}

        async def begin(sample: Sample) -> None:
            if rival := await self._rival(sample, faults[sample], number):
                rivals[sample] = rival

        await self._in_steps("Recaptioning", rivals, list(faults), begin)
        for sample, found in blame.faults(rivals).items():
            rival, reasons = rivals[sample], faults[sample].reasons
            is_rechosen = _has_same_drafts(rival, self._best[sample])
            kind: ChangeKind = "selection" if is_rechosen else "recaption"
            if faults[sample].gives_way_to(found) and sample.change(
                kind, rival.last.text, *reasons, round=number
            ):
                self._best[sample], sample.suggestions = rival, ()
        self._close_round(len(faults))
        return None

    async def _rival(self, sample: Sample, faults: Faults, number: int) -> Revision | None:
        """Begin another caption. A small model's drafts serve again if only wording is at fault."""
        writer, best = self._tools.writer, self._best[sample]
        assert writer
        feedback = self._told[sample] = faults.feedback(number, self._told[sample])
        drafts = tuple(best.drafts) if isinstance(best, Selecting) else ()
        if not drafts or faults.is_flawed or faults.shortfall:
            written = await writer.again(sample, feedback, self._tools.journal)
            if not written:
                return None
            drafts = (written.body, *written.others, *drafts)
        return self._revision(sample, drafts, feedback)

    async def _in_steps(
        self,
        stage: str,
        revisions: Mapping[Sample, Revision],
        samples: list[Sample],
        begin: Callable[[Sample], Awaitable[None]] | None = None,
    ) -> None:
        """Take each sample's revision through its steps. `begin` may add it to `revisions`."""
        rules = self._rules
        judging = rules.runner.steering_limiter
        writing = rules.writer.limiter if rules.writer else judging

        async def whole(sample: Sample) -> None:
            if begin:
                await begin(sample)
            if sample in revisions:
                await _revise(revisions[sample])

        if rules.in_bursts:
            await writing.each(stage, samples, whole)
            return
        if begin:
            await writing.each(stage, samples, begin)
        begun = [revisions[sample] for sample in samples if sample in revisions]
        size = rules.images_a_step or len(begun) or 1
        for some in (begun[start : start + size] for start in range(0, len(begun), size)):
            await judging.each("Checking claims", some, lambda revision: revision.review())
            await writing.each("Rewriting", some, lambda revision: revision.write())
            await judging.each("Choosing", some, lambda revision: revision.settle())

    def _verdict(self, judged: Sequence[dict[str, Any]]) -> Stop:
        runner = self._rules.runner
        if any(judge.spec.steers for judge in runner.judges) and not runner.can_judge:
            return "no judge"
        return "none missed" if undecided(judged) else "targets met"

    def _close_round(self, flagged: int) -> None:
        number, now = len(self._rounds) + 1, time.monotonic()
        kinds = ({c.kind for c in sample.changes if c.round == number} for sample in self._best)
        changed = Counter[str](kind for some in kinds for kind in sorted(some))
        self._rounds.append(Round(number, flagged, changed, round(now - self._round_started, 2)))
        self._round_started = now

    def _audit(self) -> tuple[list[dict[str, Any]], Flagger]:
        rules, own = self._rules, self._readings
        readings = {**self._peers, **own}
        judged = self._verdicts(readings)
        self._trace.add(self._verdicts(own) if self._peers else judged)
        captions = [reading.text for reading in readings.values()]
        is_ours = rules.profile == "lora" and any(sample.generated for sample in own)
        fused = fused_wording(captions, _lead(readings)) if is_ours else {}
        return judged, Flagger(
            captions, judged, rules.budget, _lead(readings), rules.profile, fused
        )

    def _verdicts(self, readings: Mapping[Sample, JudgedText]) -> list[dict[str, Any]]:
        rules = self._rules
        keys, captions = [sample.key for sample in readings], [r.text for r in readings.values()]
        surface = measure(keys, captions, rules.pools, rules.budget, _lead(readings))
        claims = claims_object(rules.runner.tally(readings, rules.budget))
        return verdicts(surface, claims, rules.profile)


async def _revise(revision: Revision) -> None:
    await revision.review()
    await revision.write()
    await revision.settle()


def _has_same_drafts(one: Revision, other: Revision) -> bool:
    return (
        isinstance(one, Selecting) and isinstance(other, Selecting) and one.drafts == other.drafts
    )


def _omit(sample: Sample, terms: Sequence[str]) -> None:
    """Take --omit terms out with no model, since no round will."""
    text, reasons = without_terms(sample.caption, terms, sample.keep)
    doubts = list(omitted(text, terms))
    text = without_doubts(parse(text, sample.keep), doubts)
    sample.change("text", text, *dict.fromkeys([*reasons, *(doubt.reason for doubt in doubts)]))
    left = dict.fromkeys(doubt.reason for doubt in omitted(sample.caption, terms))
    sample.findings += tuple(map(unmended, left))


def _lead(samples: Iterable[Sample]) -> tuple[str, ...]:
    return tuple({term: None for sample in samples for term in sample.keep})


def _gap(judged: Sequence[Mapping[str, Any]]) -> float:
    """Sum how far the missed figures lie from their targets, each as a share of its target."""
    misses = (verdict for verdict in judged if verdict["status"] == "missed")
    return sum(abs(miss["value"] / miss["target"] - 1) for miss in misses)
