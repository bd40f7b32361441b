"""Several copies of a model as one engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from recap.engines.interface import Engine, Reply, Request


class Replicas:
    """Each call goes to the copy with the fewest in flight."""

    def __init__(self, copies: Sequence[Engine]) -> None:
        self.model = copies[0].model
        self.capacity = sum(copy.capacity for copy in copies)
        self._in_flight = dict.fromkeys(copies, 0)

    async def generate(self, request: Request) -> Reply:
        with self._least_busy() as copy:
            return await copy.generate(request)

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        with self._least_busy() as copy:
            return await copy.ask(image, questions)

    @contextmanager
    def _least_busy(self) -> Iterator[Engine]:
        copy = min(self._in_flight, key=self._in_flight.__getitem__)
        self._in_flight[copy] += 1
        try:
            yield copy
        finally:
            self._in_flight[copy] -= 1
