"""The captions whose keys have the smallest CRC-32: the same sample in any order or grouping."""

import zlib
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

TextT = TypeVar("TextT", str, bytes)
Ranks = NDArray[np.uint32]
Objects = NDArray[np.object_]


class Ranked(NamedTuple):
    """Texts with their keys, and the CRC-32 of each key."""

    ranks: Ranks
    keys: Objects
    texts: Objects

    @classmethod
    def of(cls, keys: Sequence[str], texts: Sequence[str] | Sequence[bytes]) -> "Ranked":
        ranks = np.fromiter(map(zlib.crc32, map(str.encode, keys)), np.uint32, len(keys))
        return cls(ranks, objects(keys), objects(texts))

    def where(self, chosen: np.ndarray) -> "Ranked":
        return Ranked(self.ranks[chosen], self.keys[chosen], self.texts[chosen])


def objects(values: Sequence[Any]) -> Objects:
    return np.fromiter(values, object, len(values))


class Reservoir(Generic[TextT]):
    """Up to `size` texts, in order of their key's CRC-32, then key, then words."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._parts: list[Ranked] = []
        self._held = 0
        self._worst = 2**32 - 1  # no text of a higher rank can get in any more

    def __len__(self) -> int:
        return min(self._held, self.size)

    def add(self, rows: Ranked) -> None:
        if len(kept := np.flatnonzero(rows.ranks <= self._worst)):
            self._parts.append(rows.where(kept))
            self._held += len(kept)
            if self._held > 1.5 * self.size + 100:
                self._arrange(self.size)

    def merge(self, other: "Reservoir[TextT]") -> None:
        for part in other._parts:
            self.add(part)

    def rows(self) -> tuple[list[str], list[TextT]]:
        """Keys and texts, in order."""
        keys, texts = self._arrange(1)
        return keys.tolist(), texts.tolist()

    def blocks(self, size: int) -> list[list[TextT]]:
        """The texts in blocks. A last short one is dropped, unless it is the only one."""
        _, texts = self._arrange(size)
        starts = range(0, len(texts) - size + 1, size) or [0]
        return [texts[start : start + size].tolist() for start in starts]

    def _arrange(self, step: int) -> tuple[Objects, Objects]:
        """Sort and trim. Equal ranks are ordered only where a multiple of `step` parts them."""
        if not self._parts:
            return objects([]), objects([])
        ranks, keys, texts = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        order = np.argsort(ranks)
        ranks = ranks[order]
        cuts = np.append(np.arange(step, self.size, step), self.size)
        cuts = cuts[cuts < len(ranks)]
        for rank in set(ranks[cuts][ranks[cuts] == ranks[cuts - 1]]):
            tied = slice(np.searchsorted(ranks, rank), np.searchsorted(ranks, rank, "right"))
            order[tied] = sorted(order[tied], key=lambda i: (keys[i], texts[i].split(), texts[i]))
        order = order[: self.size]
        self._parts = [Ranked(ranks[: self.size], keys[order], texts[order])]
        self._held = len(order)
        if self._held == self.size:
            self._worst = int(ranks[self.size - 1])
        return self._parts[0][1:]
