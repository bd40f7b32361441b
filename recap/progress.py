"""Progress on stderr: bars on a terminal, and a plain line now and then anywhere else."""

import logging
import sys
import time
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

log = logging.getLogger(__name__)

CAPTIONING = "Captioning"
LINE_SECONDS = 20.0
FEWEST_FOR_A_RATE = 32  # results come a batch at a time, so the first few mislead


@dataclass
class _Stage:
    done: int = 0
    known: int = 0  # items that have been queued
    foreseen: int = 0  # an estimate of those still to be queued
    started: float = field(default_factory=time.monotonic)
    updated: float = 0.0

    @property
    def total(self) -> int:
        return max(self.known + self.foreseen, 1)

    def __str__(self) -> str:
        about = "about " if self.foreseen else ""
        text = f"{self.done:,} of {about}{self.total:,}"
        if self.done >= min(FEWEST_FOR_A_RATE, self.total / 2) and self.updated > self.started:
            rate = self.done / (self.updated - self.started)
            text += f", {rate:,.{0 if rate >= 100 else 2}f} a second"
            if self.done < self.total:
                text += f", {timedelta(seconds=round((self.total - self.done) / rate))} left"
        return text


class Progress:
    """It shows nothing unless the `recap` logger lets INFO through, as the command line does."""

    def __init__(self) -> None:
        self._stages: dict[str, _Stage] = {}
        self._foreseen = 0
        self._live: Live | None = None
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True)
            self._live = Live(console=console, get_renderable=self._bars, redirect_stdout=False)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def expect(self, stage: str, items: int) -> None:
        state = self._stages.setdefault(stage, _Stage())
        state.known += items
        if stage == CAPTIONING or stage.startswith("Judge"):  # these see every sample
            state.foreseen = self._foreseen

    def foresee(self, more: int) -> None:
        """Say how many samples lie in parts that no stage has queued yet."""
        self._foreseen = more

    def done(self, stage: str) -> int:
        return self._stages[stage].done if stage in self._stages else 0

    def counts(self) -> dict[str, tuple[int, int]]:
        """For each stage, the items queued and those done."""
        return {name: (stage.known, stage.done) for name, stage in self._stages.items()}

    def advance(self, stage: str, items: int = 1) -> None:
        state = self._stages[stage]
        state.done += items
        state.updated = time.monotonic()
        if not self._live and state.updated - self._last_line > LINE_SECONDS:
            self._last_line = state.updated
            log.info("%s: %s.", stage, state)

    def _bars(self) -> "Table":
        from rich.progress_bar import ProgressBar
        from rich.table import Column, Table
        from rich.text import Text

        names, counts = Column(max_width=22, no_wrap=True), Column(no_wrap=True)
        table = Table.grid(names, Column(), counts, padding=(0, 2))
        for place, (name, stage) in enumerate(list(self._stages.items())):
            if place == 0 or stage.done < stage.known:  # the main stage, and those at work
                table.add_row(
                    Text(name), ProgressBar(stage.total, stage.done, 20), Text(str(stage))
                )
        return table
