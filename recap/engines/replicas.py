"""Several in-process copies of a model as one engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from recap.engines.interface import Engine, Reply, Request
from recap.engines.recent import RecentImages


class Replicas:
    """Gives a new image to the copy with the fewest calls in flight, and keeps it there."""

    def __init__(self, copies: Sequence[Engine]) -> None:
        self.model = copies[0].model
        self.capacity = sum(copy.capacity for copy in copies)
        self._in_flight = dict.fromkeys(copies, 0)
        self._homes = RecentImages[Engine](2 * self.capacity)

    async def generate(self, request: Request) -> Reply:
        with self._copy_for(request.image) as copy:
            return await copy.generate(request)

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        with self._copy_for(image) as copy:
            return await copy.ask(image, questions)

    @contextmanager
    def _copy_for(self, image: bytes | None) -> Iterator[Engine]:
        least_busy = min(self._in_flight, key=self._in_flight.__getitem__)
        copy = self._homes.get(image, lambda _: least_busy) if image else least_busy
        self._in_flight[copy] += 1
        try:
            yield copy
        finally:
            self._in_flight[copy] -= 1
