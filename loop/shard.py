"""All that happens to one shard: caption, repair, audit, write."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import msgspec

from recap.audit.gallery import Curator
from recap.audit.judges.judged import JudgedText
from recap.captioning.fitting import fitter_of
from recap.data.samples import Sample as Stored
from recap.loop.control.controller import Controller
from recap.loop.control.writer import Writer
from recap.loop.edits.text import edit_text
from recap.loop.reporting import Reporter
from recap.loop.state.journal import Journal
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output, Result
from recap.loop.state.parts import Order
from recap.loop.state.records import ShardRecord, read_record
from recap.loop.state.tables import Row, read_rows, row_of, table_bytes
from recap.sample import Sample
from recap.settings.run import RunSettings


@dataclass
class Shard:
    order: Order
    samples: list[Stored]
    items: list[Sample]  # for the samples that are to be captioned
    journal: Journal
    input_samples: int
    closer: ExitStack
    result: Result | None = None  # of a run that was stopped while it wrote the files
    earlier: tuple[ShardRecord, list[Row]] | None = None  # what a retry builds on

    @property
    def partial(self) -> bool:
        return self.order.limit is not None and self.order.limit < self.input_samples


@dataclass
class Worker:
    """What every shard of a run shares."""

    settings: RunSettings
    frozen: Manifest
    output: Output
    writer: Writer
    controller: Controller
    reporter: Reporter
    peers: Mapping[str, Mapping[Sample, JudgedText]] = field(default_factory=dict)  # by shard

    def open(self, order: Order) -> Shard | None:
        """None if another run has done it meanwhile. This waits for storage."""
        output, name = self.output, order.name
        if not order.retry and output.is_done_now(name):
            return None
        with ExitStack() as stack:
            every = stack.enter_context(order.task.samples(self.settings))
            journal = Journal(output.journal(name), self.frozen.id)
            samples = output.wanted(every[: order.limit], journal)
            shard = Shard(
                order, samples, list(map(self._item, samples)), journal, len(every), stack
            )
            if order.draw:
                pick = random.Random(f"{self.settings.seed}/{name}")
                shard.items = pick.sample(shard.items, min(order.draw, len(samples)))
            elif order.retry:
                self._narrow_to_errors(shard)
            elif not shard.partial:
                shard.result = output.unpublished(name)
            shard.closer = stack.pop_all()
            return shard

    async def process(self, shard: Shard) -> None:
        """The one function that handles a shard, under every executor."""
        name, output = shard.order.name, self.output
        async with shard.journal.saving(keep=shard.partial):
            result = shard.result or await self._work(shard)
            if shard.partial:
                await asyncio.to_thread(output.publish_trial, name, result, shard.samples)
            else:
                again = shard.order.retry
                await asyncio.to_thread(output.publish, name, result, shard.samples, again)

    async def draw(self, shard: Shard) -> dict[str, str]:
        """Captions for the steering sample. They wait in the journal, so they cost nothing."""
        async with shard.journal.saving(keep=True):
            await self.writer.caption(shard.items, shard.journal)
        return {i.key: edit_text(i.caption, freely=True)[0] for i in shard.items if i.caption}

    def _narrow_to_errors(self, shard: Shard) -> None:
        name = shard.order.name
        self.output.forget_result(name)
        record = read_record(self.output.audit(name))
        rows = read_rows(self.output.table(name).read_bytes())
        failed = {row["key"] for row in rows if row["status"] != "ok"}
        shard.earlier, shard.items = (record, rows), [i for i in shard.items if i.key in failed]
        for item in shard.items:
            item.retry = record.retries + 1

    async def _work(self, shard: Shard) -> Result:
        name, journal = shard.order.name, shard.journal
        started = time.monotonic()
        await self.writer.caption(shard.items, journal)
        captioned = time.monotonic()
        items = [item for item in shard.items if not item.error]
        elsewhere = (some for other, some in self.peers.items() if other != name)
        peers = {item: reading for some in elsewhere for item, reading in some.items()}
        outcome = await self.controller.improve(items, journal, peers)
        repaired = time.monotonic()
        for item in items:
            dress = fitter_of(item, self.settings.encoder).caption
            item.caption, item.keep = dress(item.caption), (*item.lead, *item.keep)
            item.changes = tuple(
                replace(c, before=dress(c.before), after=dress(c.after)) for c in item.changes
            )
        tally = await self.controller.runner.measure(
            items, self.settings.budget, journal, steered=outcome.before is not None
        )
        files = {sample.key: sample.name for sample in shard.samples}
        errors = {files[item.key] or item.key: item.error for item in shard.items if item.error}
        record = ShardRecord(
            shard=name,
            source=shard.order.task.part.source,
            partial=shard.partial,
            samples=len(shard.items),
            input_samples=shard.input_samples,
            errors=Counter(error.partition(": ")[0] for error in errors.values()),
            error_examples=dict(list(errors.items())[:10]),
            stopped=outcome.stopped,
            rounds=outcome.rounds,
            trace=outcome.trace,
            seconds={
                "captioning": round(captioned - started, 2),
                "repairing": round(repaired - captioned, 2),
                "auditing": round(time.monotonic() - repaired, 2),
            },
            tally=tally,
            tally_before=outcome.before,
            tally_after=outcome.after,
        )
        return await asyncio.to_thread(self._result, shard, record, files)

    def _result(
        self,
        shard: Shard,
        record: ShardRecord,
        files: Mapping[str, str | None],
    ) -> Result:
        origin, settings = self.reporter.origin, self.settings
        rows = [row_of(i, origin) | {"file": files[i.key]} for i in shard.items]
        if shard.earlier:
            record.follow(shard.earlier[0])
            rows = list({row["key"]: row for row in (*shard.earlier[1], *rows)}.values())
        self.reporter.score_shard(record, [row for row in rows if row["status"] == "ok"])
        gallery = None
        if shard.order.cards:
            curator = Curator(
                settings.budget, self.reporter.lead, settings.encoder, shard.order.cards
            )
            curator.add([i for i in shard.items if not i.error])
            gallery = msgspec.json.encode(curator.gallery())
        return Result(table_bytes(rows), msgspec.json.encode(record), gallery)

    def _item(self, sample: Stored) -> Sample:
        settings = self.settings
        lead: Sequence[str] = (*settings.trigger, *settings.class_word)
        lead = tuple(lead if settings.trigger else (*self.output.lead(sample), *lead))
        return Sample(
            sample.key,
            image=sample.image,
            keep=settings.fuse,
            original=sample.caption,
            generated=True,
            lead=tuple(dict.fromkeys(lead)),
            error=sample.problem,
        )
