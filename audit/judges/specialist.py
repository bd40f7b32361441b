"""What the detector and the text reader share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

# One image at a time, off the event loop: each model already uses every core.
_THREAD = ThreadPoolExecutor(1, "specialist")


class Specialist(ABC):
    """A small model on the CPU that looks at an image once and then answers any question."""

    capacity = 2
    version: str

    async def identity(self) -> str:
        return self.version

    async def score(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        loop = asyncio.get_running_loop()
        return [*await loop.run_in_executor(_THREAD, self.answer, image, questions)]

    @abstractmethod
    def answer(self, image: bytes, questions: Sequence[str]) -> list[float]: ...
