"""A seeded sample of the whole corpus, by which every shard sees what is overused elsewhere."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from recap.audit.claims.parser import parse_claims
from recap.data.files import write_whole
from recap.errors import UsageError
from recap.loop.edits.text import edit_text
from recap.loop.items import Item, Reading
from recap.loop.plan import Task
from recap.loop.shard import Worker

SAMPLE_SIZE = 1000
MOST_SHARDS = 32
OPEN_AT_ONCE = 8


class _Stored(msgspec.Struct):
    captions: dict[str, dict[str, str]]  # by shard and key
    version: int = 1


async def steering_sample(worker: Worker, tasks: Sequence[Task]) -> dict[str, dict[Item, Reading]]:
    """It costs nothing extra: its captions wait in their shards' journals."""
    path = worker.output.steering
    if not path.exists():
        if len(tasks) < 2:
            return {}
        ordered = sorted(tasks, key=lambda task: task.part.name)
        chosen = random.Random(worker.settings.seed).sample(ordered, min(MOST_SHARDS, len(tasks)))
        async with asyncio.TaskGroup() as group:
            size, slots = SAMPLE_SIZE // len(chosen), asyncio.Semaphore(OPEN_AT_ONCE)
            drawn = {t.part.name: group.create_task(_draw(worker, t, size, slots)) for t in chosen}
        stored = _Stored({name: captions.result() for name, captions in drawn.items()})
        write_whole(path, msgspec.json.encode(stored))
    return {
        name: {Item(key): Reading(text, parse_claims(text, None)) for key, text in some.items()}
        for name, some in msgspec.json.decode(path.read_bytes(), type=_Stored).captions.items()
    }


async def _draw(worker: Worker, task: Task, size: int, slots: asyncio.Semaphore) -> dict[str, str]:
    with suppress(UsageError):  # a broken shard is reported when its turn comes
        async with slots, worker.open(task) as shard, shard.journal.saving(keep=True):
            pick = random.Random(f"{worker.settings.seed}/{task.part.name}")
            items = pick.sample(shard.items, min(size, len(shard.items)))
            await worker.writer.caption(items, shard.journal)
            return {
                item.key: edit_text(item.caption, freely=True)[0] for item in items if item.caption
            }
    return {}
