"""A seeded sample of the whole corpus, by which every shard sees what is overused elsewhere."""

import asyncio
import random
from collections.abc import Sequence

import msgspec

from recap.audit.claims.parser import parse_claims
from recap.audit.judges.judged import JudgedText
from recap.data.files import read_if_there, write_once
from recap.data.remote import Remote
from recap.loop.execution.scheduler import Lane, process_all
from recap.loop.state.output import Output
from recap.loop.state.parts import Order
from recap.sample import Sample

SAMPLE_SIZE = 1000
MOST_SHARDS, MOST_REMOTE_SHARDS = 32, 8  # a remote one is fetched again when its turn comes


class _Stored(msgspec.Struct):
    captions: dict[str, dict[str, str]]  # by shard and key
    version: int = 1


async def draw_sample(
    lanes: Sequence[Lane], orders: Sequence[Order], output: Output, seed: int
) -> None:
    """Unless the output has one. Of several ranks, the first to finish its own gives it."""
    if await asyncio.to_thread(output.steering.exists):
        return
    tasks = sorted((order.task for order in orders), key=lambda task: task.part.name)
    most = MOST_REMOTE_SHARDS if isinstance(tasks[0].path, Remote) else MOST_SHARDS
    chosen = random.Random(seed).sample(tasks, min(most, len(tasks)))
    draws = [Order(task, draw=SAMPLE_SIZE // len(chosen)) for task in chosen]
    stored = _Stored(dict(sorted((await process_all(lanes, draws)).drawn.items())))
    await asyncio.to_thread(write_once, output.steering, msgspec.json.encode(stored))


def read_peers(output: Output) -> dict[str, dict[Sample, JudgedText]]:
    content = read_if_there(output.steering)
    captions = msgspec.json.decode(content, type=_Stored).captions if content else {}
    return {
        name: {
            Sample(key): JudgedText(text, parse_claims(text, None)) for key, text in some.items()
        }
        for name, some in captions.items()
    }
