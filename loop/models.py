"""The captioner and the judges of one process, each set up when a stage first asks for it."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Self

import msgspec

from recap.audit.judges.extraction import open_extractor
from recap.audit.judges.judge import open_judges
from recap.audit.judges.panel import Panel, choose_panel, model_and_url
from recap.audit.judges.runner import JudgeRunner
from recap.captioning.captioner import Captioner
from recap.captioning.policy import Policy
from recap.engines.fleet import Fleet
from recap.engines.models import model_preset
from recap.loop.control.writer import Writer
from recap.progress import Progress
from recap.settings.audit import AuditSettings
from recap.settings.filter import FilterSettings
from recap.settings.repair import RepairSettings
from recap.settings.run import RunSettings

log = logging.getLogger(__name__)

SAMPLES_A_TURN = 50_000  # for each GPU, before a model gives the GPUs to the next


class Models:
    """What is not given is chosen from the settings and the hardware."""

    def __init__(
        self,
        settings: AuditSettings | FilterSettings | RepairSettings | RunSettings,
        progress: Progress,
    ) -> None:
        self.fleet, self.progress = Fleet(settings), progress
        self.captioner: str | None = getattr(settings, "model", None)
        self.panel: Panel | None = None
        self._settings = settings
        self._writers: dict[tuple[str, bool], Writer] = {}
        self._runner: JudgeRunner | None = None
        self._capacity = 0
        self._choosing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self.fleet.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.fleet.__aexit__(*error)

    def adopt(self, captioner: str, panel: Panel, revisions: Mapping[str, str | None]) -> None:
        """Use the models that an output was begun with, at the addresses that are given now."""
        urls = dict(model_and_url(choice, "--judge") for choice in self._settings.judge)
        self.captioner, self.panel = captioner, at_addresses(panel, urls)
        self.fleet.revisions |= revisions

    async def policy(self, settings: RepairSettings | RunSettings) -> Policy:
        """Choose the captioner, and give the policy as it suits that model."""
        self.captioner = self.captioner or await self.fleet.default_model()
        return Policy.load(settings, model_preset(self.captioner).small)

    async def writer(self, policy: Policy, underscores: bool = False) -> Writer:
        settings = self._settings
        assert self.captioner and isinstance(settings, RepairSettings | RunSettings)
        if (policy.name, underscores) not in self._writers:
            engine = await self.fleet.engine(self.captioner)
            self._capacity = engine.capacity
            self._writers[policy.name, underscores] = Writer(
                Captioner(engine, policy, settings.seed),
                self.progress,
                getattr(settings, "error_budget", 0.5),
                settings.encoder,
                underscores,
            )
            log.info("Captioner: %s. Policy: %s.", self.captioner, policy.name)
        return self._writers[policy.name, underscores]

    async def runner(self) -> JudgeRunner:
        settings, fleet = self._settings, self.fleet
        async with self._choosing:
            if self._runner is None:
                self.panel = self.panel or await choose_panel(settings, fleet, self.captioner)
                judges = await open_judges(self.panel, fleet, settings)
                extractor = await open_extractor(settings, fleet)
                self._runner = JudgeRunner(
                    judges, self.progress, extractor, settings.judge_fraction, settings.seed
                )
                if judges:
                    log.info("Judges: %s.", ", ".join(judge.spec.name for judge in judges))
                for line in fleet.plan():
                    log.info("%s.", line)
        return self._runner

    def wants_more(self, parts: int, samples: int, unstarted: int) -> bool:
        """Tell whether the open parts are too few to keep the models busy."""
        if self.fleet.takes_turns:
            return samples < SAMPLES_A_TURN * len(self.fleet.hardware.cards)
        judges = self._runner.judges if self._runner else ()
        capacity = self._capacity or max((judge.capacity for judge in judges), default=1)
        waiting = unstarted + sum(writer.backlog for writer in self._writers.values())
        # Three parts: one being written, one with the model, one ready.
        return (parts < 3 or samples < 4 * capacity) and waiting < 2 * capacity


def at_addresses(panel: Panel, urls: Mapping[str, str | None]) -> Panel:
    """Give the same judges, at these addresses."""
    judges = (msgspec.structs.replace(j, url=urls.get(j.model, j.url)) for j in panel.judges)
    return Panel(tuple(judges), panel.notes)
