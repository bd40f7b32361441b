"""Remembers something about each of the images that were seen last."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from xxhash import xxh3_128_hexdigest

ValueT = TypeVar("ValueT")


class RecentImages(Generic[ValueT]):
    """Holds at most `limit` values or, with `weigh`, values that weigh that much in all."""

    def __init__(self, limit: int, weigh: Callable[[ValueT], int] = lambda _: 1) -> None:
        self._limit = limit
        self._weigh = weigh
        self._weight = 0
        self._values: OrderedDict[str, ValueT] = OrderedDict()

    def get(self, image: bytes, make: Callable[[str], ValueT]) -> ValueT:
        """Return the image's value. A new one is made from the image's digest."""
        digest = xxh3_128_hexdigest(image)
        if digest not in self._values:
            self._values[digest] = make(digest)
            self._weight += self._weigh(self._values[digest])
        self._values.move_to_end(digest)
        while self._weight > self._limit and len(self._values) > 1:
            self._weight -= self._weigh(self._values.popitem(last=False)[1])
        return self._values[digest]
