"""Audit, flag, repair, audit again: the loop that `recap run` and `recap repair` share."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from recap.audit.judges.figures import claims_object
from recap.audit.judges.tally import ClaimTally
from recap.audit.surface.figures import measure
from recap.audit.surface.pools import Pool
from recap.audit.targets import missed, verdicts
from recap.loop.control.rounds import Round, Trace
from recap.loop.control.additions import add_things, has_room
from recap.loop.control.flagging import Flagger
from recap.audit.judges.runner import JudgeRunner
from recap.loop.items import Change, Item, JudgedText
from recap.loop.state.journal import Journal
from recap.loop.control.polishing import Polished, polish, suggest
from recap.loop.control.writer import Writer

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

    async def improve(
        self,
        items: Sequence[Item],
        journal: Journal | None = None,
        peers: Mapping[Item, JudgedText] | None = None,
    ) -> Outcome:
        """Repair the items in place. `peers` stand for the rest of the corpus, and only count."""
        items = [item for item in items if item.caption]
        if not (self.rounds and items):
            return Outcome("round limit")
        return await _Session(self, journal or Journal(), peers or {}).run(items)


class _Session:
    def __init__(self, rules: Controller, journal: Journal, peers: Mapping[Item, JudgedText]) -> None:
        self._rules = rules
        self._journal = journal
        self._peers = peers
        self._readings: dict[Item, JudgedText] = {}
        self._rejected: dict[Item, list[str]] = {}  # in any caption that the item has had
        self._rounds: list[Round] = []
        self._trace = Trace()
        self._round_started = time.monotonic()
        self._gap = math.inf  # before the latest round of recaptioning

    async def run(self, items: list[Item]) -> Outcome:
        rules = self._rules
        polished = await self._polish({item: item.caption for item in items}, 1)
        first = {item: result.first for item, result in polished.items()}
        before = rules.runner.tally(first, rules.budget)
        for item, result in polished.items():
            self._adopt(item, result.last, result.changes)
        if flagged := sum(bool(result.changes) for result in polished.values()):
            self._close_round(flagged)
            self._trace.add(await asyncio.to_thread(self._verdicts, first))
        stopped = None
        while not stopped:
            stopped = await self._recaption_round()
        for item, reading in self._readings.items():
            item.suggestion = suggest(item, reading) if item.users else None
        after = rules.runner.tally(self._readings, rules.budget)
        return Outcome(stopped, self._rounds, before, after, self._trace)

    async def _recaption_round(self) -> Stop | None:
        rules, number = self._rules, len(self._rounds) + 1
        judged, blame = await asyncio.to_thread(self._audit)
        replaceable = {
            item: reading
            for item, reading in self._readings.items()
            if rules.writer and item.image and (rules.recaption_users or not item.users)
        }
        faults = {item: found for item, found in blame.faults(replaceable).items() if found.reasons}
        gap, last_gap = _gap(judged) + sum(f.is_flawed for f in faults.values()), self._gap
        self._gap, fruitless = gap, gap > (1 - LEAST_GAIN) * last_gap
        if fruitless or number > rules.rounds or not (faults and rules.writer):
            if not missed(judged):
                return "targets met"
            return "no gain" if fruitless or number <= rules.rounds else "round limit"

        feedback = {item: f.feedback(number, self._rejected[item]) for item, f in faults.items()}
        written = await rules.writer.recaption(feedback, self._journal)
        candidates = await self._polish({i: written[i] for i in faults if i in written}, number)
        rivals = blame.faults({item: result.last for item, result in candidates.items()})
        for item, result in candidates.items():
            if faults[item].gives_way_to(rivals[item]):
                change = Change(number, "recaption", faults[item].reasons, item.caption)
                self._adopt(item, result.last, [change, *result.changes])
        self._close_round(len(faults))
        return None

    async def _polish(self, texts: Mapping[Item, str], number: int) -> dict[Item, Polished]:
        runner, results = self._rules.runner, {}

        async def one(item: Item) -> None:
            results[item] = await polish(item, texts[item], number, runner, self._journal)
            rejected = [claim.phrase for claim in results[item].first.rejected()]
            self._rejected[item] = self._rejected.get(item, []) + rejected

        await runner.steering_limiter.each("Repairing", list(texts), one)
        await self._fill(results, number)
        return {item: results[item] for item in texts}

    async def _fill(self, results: Mapping[Item, Polished], number: int) -> None:
        """A LoRA's captions are short on purpose."""
        rules, journal = self._rules, self._journal
        if not rules.writer or rules.profile != "corpus":
            return
        roomy = [item for item, got in results.items() if has_room(item, got.last, rules.budget)]
        lists = await rules.writer.inventories(roomy, journal)

        async def one(item: Item) -> None:
            await add_things(item, results[item], lists[item], number, rules.runner, journal)

        await rules.runner.steering_limiter.each("Adding things", list(lists), one)

    def _adopt(self, item: Item, reading: JudgedText, changes: list[Change]) -> None:
        item.caption = reading.text
        item.changes += changes
        self._readings[item] = reading

    def _close_round(self, flagged: int) -> None:
        number, now = len(self._rounds) + 1, time.monotonic()
        kinds = ({c.kind for c in item.changes if c.round == number} for item in self._readings)
        changed = Counter[str](kind for some in kinds for kind in sorted(some))
        self._rounds.append(Round(number, flagged, changed, round(now - self._round_started, 2)))
        self._round_started = now

    def _audit(self) -> tuple[list[dict[str, Any]], Flagger]:
        readings = {**self._peers, **self._readings}
        judged = self._verdicts(readings)
        self._trace.add(self._verdicts(self._readings) if self._peers else judged)
        captions = [reading.text for reading in readings.values()]
        return judged, Flagger(captions, judged, self._rules.budget, _lead(readings))

    def _verdicts(self, readings: Mapping[Item, JudgedText]) -> list[dict[str, Any]]:
        rules = self._rules
        keys, captions = [item.key for item in readings], [r.text for r in readings.values()]
        surface = measure(keys, captions, rules.pools, rules.budget, _lead(readings))
        claims = claims_object(rules.runner.tally(readings, rules.budget))
        return verdicts(surface, claims, rules.profile)


def _lead(items: Iterable[Item]) -> tuple[str, ...]:
    return tuple({term: None for item in items for term in item.keep})


def _gap(judged: Sequence[Mapping[str, Any]]) -> float:
    """How far the missed figures lie from their targets, each as a share of its target."""
    misses = (verdict for verdict in judged if verdict["status"] == "missed")
    return sum(abs(miss["value"] / miss["target"] - 1) for miss in misses)
