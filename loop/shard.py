"""All that happens to one shard: caption, repair, audit, write."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field

import msgspec

from recap.captioning.fitting import Fitter
from recap.data.samples import Sample
from recap.loop.controller import Controller
from recap.loop.examining import Finding
from recap.loop.frozen import Frozen
from recap.loop.items import Item, Reading
from recap.loop.journal import Journal
from recap.loop.output import Output
from recap.loop.plan import Task
from recap.loop.records import ShardRecord
from recap.loop.reporting import Reporter
from recap.loop.tables import write_table
from recap.loop.writing import Writer
from recap.settings.run import RunSettings
from recap.text.encoders import Encoder


@dataclass
class Shard:
    task: Task
    samples: list[Sample]
    items: list[Item]
    journal: Journal
    partial: bool  # a trial took only its first samples


@dataclass
class Worker:
    """What every shard of a run shares."""

    settings: RunSettings
    frozen: Frozen
    output: Output
    writer: Writer
    controller: Controller
    reporter: Reporter
    encoder: Encoder | None
    peers: Mapping[str, Mapping[Item, Reading]] = field(default_factory=dict)  # by shard
    _fitters: dict[tuple[str, ...], Fitter] = field(default_factory=dict)

    @asynccontextmanager
    async def open(self, task: Task, limit: int | None = None) -> AsyncIterator[Shard]:
        with ExitStack() as stack:
            samples = await asyncio.to_thread(stack.enter_context, task.samples(self.settings))
            folder = self.output.journal(task.part.name)
            journal = await asyncio.to_thread(Journal, folder, self.frozen.id)
            partial = limit is not None and limit < len(samples)
            samples = self.output.wanted(samples[:limit], journal)
            yield Shard(task, samples, list(map(self._item, samples)), journal, partial)

    async def process(self, shard: Shard) -> None:
        name, journal = shard.task.part.name, shard.journal
        async with journal.saving(keep=shard.partial):
            started = time.monotonic()
            await self.writer.caption(shard.items, journal)
            captioned = time.monotonic()
            items = [item for item in shard.items if not item.error]
            elsewhere = (some for other, some in self.peers.items() if other != name)
            peers = {item: reading for some in elsewhere for item, reading in some.items()}
            outcome = await self.controller.improve(items, journal, peers)
            repaired = time.monotonic()
            tally, findings = await self.controller.examiner.audit(
                items, self.settings.budget, journal, steered=outcome.before is not None
            )
            pairs = zip(shard.samples, shard.items, strict=True)
            errors = {sample.name or item.key: item.error for sample, item in pairs if item.error}
            record = ShardRecord(
                shard=name,
                source=shard.task.part.source,
                partial=shard.partial,
                samples=len(shard.items),
                errors=Counter(error.partition(": ")[0] for error in errors.values()),
                error_examples=dict(list(errors.items())[:10]),
                stopped=outcome.stopped,
                rounds=outcome.rounds,
                seconds={
                    "captioning": round(captioned - started, 2),
                    "repairing": round(repaired - captioned, 2),
                    "auditing": round(time.monotonic() - repaired, 2),
                },
                tally=tally,
                tally_before=outcome.before,
                tally_after=outcome.after,
            )
            await asyncio.to_thread(self._write, shard, record, findings)
        if not shard.partial:
            self.output.mark_whole(name)

    def _write(self, shard: Shard, record: ShardRecord, findings: Mapping[Item, Finding]) -> None:
        name = shard.task.part.name
        if shard.partial:
            self.output.mark_partial(name)
        files = [sample.name for sample in shard.samples]
        write_table(self.output.table(name), shard.items, files, findings)
        pairs = [(s, i) for s, i in zip(shard.samples, shard.items, strict=True) if not i.error]
        self.reporter.score_shard(record, [item for _, item in pairs])
        self.output.store(name, pairs, msgspec.json.encode(record), self.reporter.origin)

    def _item(self, sample: Sample) -> Item:
        settings = self.settings
        lead: Sequence[str] = (*settings.trigger, *settings.class_word)
        lead = tuple(lead if settings.trigger else (*self.output.lead(sample), *lead))
        if lead not in self._fitters:
            self._fitters[lead] = Fitter(list(dict.fromkeys(lead)), self.encoder)
        return Item(
            sample.key,
            image=sample.image,
            keep=settings.fuse,
            hint=sample.caption,
            fitter=self._fitters[lead],
            error=sample.problem,
        )
