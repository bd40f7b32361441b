"""The pipeline over one part: the stages that every command is made of.

Audit is measure. Repair is improve, measure, write. Run is caption, and then the same.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec

from recap.audit.surface.pools import Pool
from recap.loop.part import PartT
from recap.loop.result import Result, merged
from recap.loop.state.journal import Journal
from recap.sample import Sample
from recap.settings.audit import AuditSettings
from recap.settings.filter import FilterSettings
from recap.settings.repair import RepairSettings
from recap.settings.run import RunSettings

if TYPE_CHECKING:
    from recap.audit.judges.tally import ClaimTally
    from recap.loop.control.controller import Controller, Outcome
    from recap.loop.control.writer import Writer
    from recap.loop.models import Models
    from recap.loop.state.folder import StateFolder

SettingsT = TypeVar(
    "SettingsT", bound=AuditSettings | FilterSettings | RepairSettings | RunSettings
)


@dataclass
class Work(Generic[PartT]):
    """An open part: its samples, the models' answers so far, and its result so far."""

    part: PartT
    samples: list[Sample] = field(default_factory=list)
    journal: Journal = field(default_factory=Journal)
    result: Result = field(default_factory=Result)
    closer: ExitStack = field(default_factory=ExitStack)  # of the files that images are read from

    @property
    def captioned(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.caption and not sample.error]

    @contextmanager
    def stage(self, name: str, images: int) -> Iterator[None]:
        """Note the time and the tokens that the block spends."""
        from recap.engines.usage import counting

        started = time.time()
        with counting() as usage:
            yield
        spent = {"images": images, "busy": [(started, time.time())]}
        merged(self.result.stages, {name: spent | msgspec.structs.asdict(usage)})


@dataclass
class Pipeline(ABC, Generic[SettingsT, PartT]):
    """What one command does to each part. It is pickled for workers, so it holds no model."""

    settings: SettingsT
    pools: Sequence[Pool] = ()
    profile: str = "corpus"
    state: "StateFolder | None" = None  # where it resumes from

    skips_unreadable = False  # whether the work goes on past a part that cannot be opened

    @property
    def bytes_a_second(self) -> int:
        """About how much one core gets through, which says when more cores pay."""
        return 2**20

    @property
    @abstractmethod
    def uses_models(self) -> bool: ...

    @property
    def budget(self) -> int:
        settings = self.settings
        return settings.budgets[0] if isinstance(settings, AuditSettings) else settings.budget

    async def start(self, models: "Models") -> None:
        """Set up the models that every part will need."""

    @abstractmethod
    def open(self, part: PartT) -> Work[PartT] | None:
        """Read a part, or give None if another process has done it. This waits for storage."""

    @abstractmethod
    async def process(self, work: Work[PartT], models: "Models | None") -> Result:
        """Take an open part through the command's stages."""

    def read(self, part: PartT) -> Work[PartT]:
        """Open a part's samples and its journal."""
        with ExitStack() as stack:
            samples = stack.enter_context(part.open())
            journal = Journal(self.state.journal(part.name) if self.state else None)
            return Work(part, samples, journal, Result(samples=len(samples)), stack.pop_all())

    async def controller(
        self, models: "Models", writer: "Writer | None", rounds: int
    ) -> "Controller":
        from recap.loop.control.controller import Controller

        settings = self.settings
        may_replace = isinstance(settings, RepairSettings) and settings.recaption
        return Controller(
            await models.runner(),
            writer,
            self.pools,
            self.profile,
            rounds,
            self.budget,
            may_replace,
            settings.encoder,
        )

    async def caption(
        self, work: Work[PartT], samples: Sequence[Sample], writer: "Writer | Controller"
    ) -> None:
        """Give each of these samples a caption, or else an error."""
        with work.stage("captioning", len(samples)):
            await writer.caption(samples, work.journal)

    async def improve(
        self, work: Work[PartT], controller: "Controller", peers: Mapping[str, str]
    ) -> "Outcome":
        """Run the controller's rounds. `peers` are captions that stand for the other parts."""
        from recap.audit.claims.parser import parse_claims
        from recap.audit.judges.judged import JudgedText

        samples = work.captioned
        others = {
            Sample(key, text): JudgedText(text, parse_claims(text, None))
            for key, text in (peers.items() if controller.rounds else ())
        }
        with work.stage("repairing", len(samples)):
            outcome = await controller.improve(samples, work.journal, others)
        work.result.unmended += [
            f"{s.key}: {f}" for s in samples for f in s.findings if f.kind == "unmended"
        ]
        work.result.rounds, work.result.trace = outcome.rounds, outcome.trace
        if outcome.before:
            work.result.stopped = {outcome.stopped: 1}
        return outcome

    async def measure(
        self,
        work: Work[PartT],
        samples: Sequence[Sample],
        models: "Models",
        steered: bool,
        count_all: bool = False,
    ) -> "ClaimTally":
        """Give the samples their claims and every judge's verdicts, and count them."""
        runner = await models.runner()
        with work.stage("auditing", len(samples)):
            return await runner.measure(samples, self.budget, work.journal, steered, count_all)
