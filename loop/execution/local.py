"""A worker and its engines in this process, with the shards that it has open."""

import asyncio
from collections.abc import Sequence

from recap.audit.surface.pools import Pool
from recap.data.files import write_whole
from recap.data.samples import as_text
from recap.engines.fleet import Fleet
from recap.errors import UsageError
from recap.loop.models import assemble
from recap.loop.shard import Shard, Worker
from recap.loop.state.heartbeat import Pulse
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output
from recap.loop.state.parts import Order
from recap.loop.state.steering import read_peers
from recap.progress import Progress
from recap.settings.run import RunSettings

FEWEST_OPEN = 3  # one being written, one with the model, one ready
MOST_OPEN = 128
SAMPLES_PER_TURN = 50_000  # for each replica, before a model gives the GPUs to the next
_POLL_SECONDS = 0.01


class LocalLane:
    def __init__(self, worker: Worker, fleet: Fleet, capacity: int, progress: Progress) -> None:
        self._worker, self._fleet, self._capacity = worker, fleet, capacity
        self._open: dict[str, Shard] = {}
        self._unstarted: dict[str, int] = {}
        self._pulse = Pulse(worker.output.workers, self._open, progress)
        self._knows_peers = False
        self._turn_size = 0
        if fleet.takes_turns:
            self._turn_size = SAMPLES_PER_TURN * len(fleet.hardware.cards)

    @classmethod
    async def start(
        cls,
        settings: RunSettings,
        frozen: Manifest,
        output: Output,
        fleet: Fleet,
        pools: Sequence[Pool],
        progress: Progress,
    ) -> "LocalLane":
        worker = await assemble(settings, frozen, output, fleet, pools, progress)
        return cls(worker, fleet, (await fleet.engine(frozen.model)).capacity, progress)

    async def aclose(self) -> None:
        for shard in self._open.values():
            shard.closer.close()
        await self._pulse.stop()

    async def load(self) -> None:
        await (await self._fleet.engine(self._worker.frozen.model)).load()

    async def wait_for_room(self) -> None:
        while not self._has_room():
            await asyncio.sleep(_POLL_SECONDS)

    async def open(self, order: Order) -> int:
        worker = self._worker
        if not (self._knows_peers or order.draw or order.limit):
            worker.peers = await asyncio.to_thread(read_peers, worker.output)
            self._knows_peers = True
        try:
            shard = await asyncio.to_thread(worker.open, order)
        except UsageError as error:
            why = as_text(str(error)).encode()
            await asyncio.to_thread(write_whole, worker.output.failures / order.name, why)
            raise
        if shard is None:
            return 0
        self._pulse.start()
        self._open[order.name], self._unstarted[order.name] = shard, len(shard.items)
        return len(shard.items)

    async def process(self, order: Order) -> dict[str, str]:
        if self._unstarted.pop(order.name, None) is None:
            return {}
        shard = self._open[order.name]
        try:
            with shard.closer:
                if order.draw:
                    return await self._worker.draw(shard)
                await self._worker.process(shard)
                self._pulse.finished += len(shard.items)
                return {}
        finally:
            del self._open[order.name]

    def _has_room(self) -> bool:
        """A shard that is taken too early is one that an idle worker cannot have."""
        samples = sum(len(shard.items) for shard in self._open.values())
        if len(self._open) >= MOST_OPEN:
            return False
        if self._turn_size:
            return samples < self._turn_size
        waiting = self._worker.writer.backlog + sum(self._unstarted.values())
        has_space = len(self._open) < FEWEST_OPEN or samples < 4 * self._capacity
        return has_space and waiting < 2 * self._capacity
