"""Prompt pools: the bigrams of prompts that people wrote, as counts in hashed buckets."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from recap import configs
from recap.audit.surface.bigrams import BUCKETS, Shares, bigram_buckets, divergence
from recap.audit.surface.windows import Indices, Units
from recap.data.files import Location, is_same, write_whole
from recap.data.inputs import Inputs, expand
from recap.errors import UsageError
from recap.settings.base import load_settings, nearest
from recap.settings.pool import PoolSettings

FORMAT = 1
_BUILT_IN = Path(configs.__file__).with_name("pools")


@dataclass(frozen=True, eq=False)
class Pool:
    name: str
    prompts: int
    bigrams: int
    shares: Shares  # of each bucket
    digest: str  # tells pools of one name apart in a signature

    @classmethod
    def of(cls, name: str, prompts: int, buckets: Indices, counts: Indices) -> "Pool":
        """From the buckets that hold any bigram, and their counts."""
        shares, bigrams = np.zeros(BUCKETS), int(counts.sum())
        shares[buckets] = counts / max(bigrams, 1)
        digest = zlib.crc32(np.stack([buckets, counts]).astype("<i8").tobytes())
        return cls(name, prompts, bigrams, shares, f"{digest:08x}"[:6])

    def distance(self, buckets: Indices, counts: Indices) -> tuple[float, float] | None:
        """JSD and support of captions with these counts, none of them 0, in these buckets."""
        if not (self.bigrams and len(buckets)):
            return None
        return divergence(counts / counts.sum(), self.shares[buckets])


def load_pools(names: Sequence[str] = ()) -> list[Pool]:
    """The pools that are named (files, or built-in ones), or else all the built-in ones."""
    built_in = sorted(path.stem for path in _BUILT_IN.glob("*.npz"))
    pools: dict[str, Pool] = {}
    for name in dict.fromkeys(names or built_in):
        path = Path(name).expanduser()
        if name in built_in and not (names and path.is_file()):
            pool = built_in_pool(name)
        elif not path.is_file():
            raise UsageError(
                f"There is no pool {name!r}{nearest(name, built_in)}: give a file, "
                f"or one of {', '.join(built_in)}."
            )
        elif zipfile.is_zipfile(path):
            pool = _read_pool(path)
        else:
            pool = Pool.of(path.stem, *_count([path], PoolSettings()))
        if pools.setdefault(pool.name, pool) is not pool:
            raise UsageError(f"Two pools are named {pool.name!r}: rename one of the files.")
    return list(pools.values())


@cache
def built_in_pool(name: str) -> Pool:
    return _read_pool(_BUILT_IN / f"{name}.npz")


def build_pool(prompts: Inputs, out: str | os.PathLike[str], **options: Any) -> Pool:
    """Count the prompts of text, JSONL, CSV or Parquet files, and save the table for `--pool`.

    The table holds counts of hashed word pairs, and none of the text.
    """
    paths, target = expand(prompts), Path(out).expanduser()
    if target.is_dir() or any(target.exists() and is_same(target, path) for path in paths):
        raise UsageError(f"--out {target} is a folder or an input: name a new file.")
    count, buckets, counts = _count(paths, load_settings(PoolSettings, options))
    if not len(buckets):
        raise UsageError("No prompt has two words or more, so the pool would be empty.")
    table = io.BytesIO()
    gaps = np.diff(buckets, prepend=0).astype(np.uint32)
    small = counts.astype(np.min_scalar_type(counts.max()))
    np.savez_compressed(table, format=FORMAT, prompts=count, gaps=gaps, counts=small)
    write_whole(target, table.getvalue())
    return Pool.of(target.stem, count, buckets, counts)


def occupied(buckets: Indices) -> tuple[Indices, Indices]:
    """The different buckets, and how often each is there."""
    counts = np.bincount(buckets)
    hit = np.flatnonzero(counts > 0)
    return hit, counts[hit]


def _count(paths: Iterable[Location], settings: PoolSettings) -> tuple[int, Indices, Indices]:
    from recap.data.sources import read_prompts

    prompts, counts = 0, np.zeros(BUCKETS, np.int64)
    for texts in read_prompts(paths, settings.caption_field):
        units = Units.of(texts)
        prompts += int(np.count_nonzero(units.lengths))
        counts += np.bincount(bigram_buckets(units), minlength=BUCKETS)
    buckets = np.flatnonzero(counts)
    return prompts, buckets, counts[buckets]


def _read_pool(path: Path) -> Pool:
    try:
        with np.load(path) as table:
            if table["format"] != FORMAT:
                raise ValueError(f"its format is {table['format']}")
            buckets = np.cumsum(table["gaps"], dtype=np.int64)
            return Pool.of(
                path.stem, int(table["prompts"]), buckets, table["counts"].astype(np.int64)
            )
    except (ValueError, LookupError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is not a pool that `recap pool build` made: {error}.") from None
