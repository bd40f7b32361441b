"""Counts the requests and tokens that a piece of work costs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import msgspec


class Usage(msgspec.Struct):
    """What the engines reported. A server that reports no tokens adds only requests and bytes."""

    requests: int = 0
    prompt_tokens: int = 0  # the cached ones included
    cached_tokens: int = 0
    completion_tokens: int = 0
    image_bytes: int = 0  # sent to servers

    @property
    def computed_tokens(self) -> int:
        """The tokens that passed through the model."""
        return self.prompt_tokens - self.cached_tokens + self.completion_tokens

    def merge(self, other: "Usage") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


_counters: ContextVar[tuple[Usage, ...]] = ContextVar("counters", default=())


@contextmanager
def counting(usage: Usage | None = None) -> Iterator[Usage]:
    """Count the engine calls of this block and of the tasks that it starts. Blocks may nest."""
    usage = Usage() if usage is None else usage
    token = _counters.set((*_counters.get(), usage))
    try:
        yield usage
    finally:
        _counters.reset(token)


def record(usage: Usage) -> None:
    """Add to every block that the caller is in."""
    for counter in _counters.get():
        counter.merge(usage)
