"""What recap asks of a vision-language model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Sampling:
    max_tokens: int = 256
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0  # 0 is no limit
    repetition_penalty: float = 1.0
    seed: int = 0


@dataclass(frozen=True)
class Request:
    prompt: str
    image: bytes | None = None  # the file as stored; the engine decodes and scales it
    sampling: Sampling = field(default_factory=Sampling)
    prefill: str = ""  # the reply starts with this, and `Reply.text` does not repeat it
    schema: Mapping[str, Any] | None = None  # a JSON schema that the reply must follow
    stop: tuple[str, ...] = ()  # the reply may end after the first of these, which it keeps


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str  # "stop", "length", or whatever else the engine reports
    tokens: int = 0


class Engine(Protocol):
    """A model that many tasks may call at once: the engine does the batching.

    Calls about one image share its upload and its encoding if they come close together.
    Both calls raise `SampleError` when only this request is at fault, and `RunError` when the
    engine cannot go on.
    """

    model: str

    @property
    def capacity(self) -> int:
        """How many images in flight keep it busy."""
        ...

    async def generate(self, request: Request) -> Reply: ...

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        """Give P(yes) against no for each question, or None for one that failed."""
        ...
