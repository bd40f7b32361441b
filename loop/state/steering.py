"""A seeded sample of the whole corpus, by which every shard sees what is overused elsewhere."""

import random
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from recap.data.files import Location, read_if_there, write_once
from recap.data.remote import Remote
from recap.loop.state.shard_plan import Shard

SAMPLE_SIZE = 1000
MOST_SHARDS, MOST_REMOTE_SHARDS = 32, 8  # a remote one is fetched again when its turn comes

Drawn = dict[str, dict[str, str]]  # captions, by shard and key


class _Stored(msgspec.Struct):
    captions: Drawn
    version: int = 1


def shards_to_draw(shards: Sequence[Shard], seed: int) -> list[Shard]:
    """Choose the shards that the sample comes from, and how much each gives."""
    most = MOST_REMOTE_SHARDS if isinstance(shards[0].source.path, Remote) else MOST_SHARDS
    in_order = sorted(shards, key=lambda shard: shard.name)
    chosen = random.Random(seed).sample(in_order, min(most, len(shards)))
    return [replace(shard, draw=SAMPLE_SIZE // len(chosen)) for shard in chosen]


def save_sample(path: Location, drawn: Drawn) -> None:
    """Store the sample. Of several ranks, the first to finish its own gives it."""
    write_once(path, msgspec.json.encode(_Stored(dict(sorted(drawn.items())))))


def read_sample(path: Location) -> Drawn:
    content = read_if_there(path)
    return msgspec.json.decode(content, type=_Stored).captions if content else {}
