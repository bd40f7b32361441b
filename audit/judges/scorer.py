"""What a kind of judge must provide, and a base for the small models that recap runs itself."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, ClassVar

from recap.audit.claims.claim import Claim, ClaimType
from recap.audit.judges.presets import JudgePreset
from recap.errors import require_extra

if TYPE_CHECKING:
    from recap.audit.judges.panel import JudgeSpec
    from recap.engines.fleet import Fleet
    from recap.settings.judge import JudgeSettings

# One image at a time, off the event loop: each model already uses every core.
_THREAD = ThreadPoolExecutor(1, "specialist")


class Scorer(ABC):
    """Turns claims into questions, and questions about an image into P(yes)."""

    kind: ClassVar[str]  # as reports and stored panels name it
    limits: ClassVar[str] = ""  # what it cannot judge, in a sentence for reports
    speaks_for_captions: ClassVar[bool] = True  # its risk may stand for whole captions
    decides: ClassVar[tuple[ClaimType, ...]] = ()  # where its answer overrules other judges'
    surveys: ClassVar[bool] = False  # it also answers the questions of `survey.py`
    capacity: int  # how many images in flight keep it busy

    @classmethod
    @abstractmethod
    def open(cls, spec: "JudgeSpec", fleet: "Fleet", settings: "JudgeSettings") -> "Scorer":
        """Make the scorer, without loading anything."""

    @classmethod
    @abstractmethod
    def preset_for(cls, spec: "JudgeSpec") -> JudgePreset: ...

    @classmethod  # noqa: B027
    async def reserve(cls, spec: "JudgeSpec", fleet: "Fleet") -> None:
        """Name its model to the fleet, if the fleet runs it."""

    @abstractmethod
    async def identity(self) -> str:
        """Name all that an answer depends on, besides the image and the question."""

    @abstractmethod
    def question(self, claim: Claim) -> str | None:
        """Put a claim as this scorer takes it; None if it lies outside what the scorer knows."""

    def is_blind(self, claims: Sequence[Claim]) -> bool:
        """Tell from a caption's claims that its image is of a sort that this cannot judge."""
        return False

    @abstractmethod
    async def score(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        """Give P(yes) for each question, or None for one that failed."""


class Specialist(Scorer):
    """One fixed small model that looks at an image once and then answers any question."""

    model: ClassVar[str]
    family: ClassVar[str] = "specialists"
    names: ClassVar[tuple[str, ...]]  # for --judge, besides `model`
    needs: ClassVar[tuple[str, ...]]  # modules of the extra "local"
    preset: ClassVar[JudgePreset]
    version: ClassVar[str]  # changes whenever its scores do
    capacity = 2

    @classmethod
    def open(cls, spec: "JudgeSpec", fleet: "Fleet", settings: "JudgeSettings") -> Scorer:
        return cls()

    @classmethod
    def preset_for(cls, spec: "JudgeSpec") -> JudgePreset:
        return cls.preset

    @classmethod
    def check_installed(cls) -> None:
        require_extra("local", f"The judge {cls.model}", *cls.needs)

    @classmethod
    def fetch(cls) -> object:
        """Download its files, if it has any that are not here yet."""
        return None

    @classmethod
    def joins_auto(cls, models: int, served: bool) -> bool:
        """Tell whether `--judge auto` seats it beside this many vision-language models."""
        return models < 2 and not served

    @classmethod
    def steers_beside(cls, model: "JudgeSpec", in_a_run: bool) -> bool:
        """Tell whether it helps this model to steer, at the cost of its independence."""
        return False

    async def identity(self) -> str:
        return self.version

    async def score(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        loop = asyncio.get_running_loop()
        return [*await loop.run_in_executor(_THREAD, self.answer, image, questions)]

    @abstractmethod
    def answer(self, image: bytes, questions: Sequence[str]) -> list[float]: ...
