"""The work on one caption, in steps that each use one model."""

from dataclasses import dataclass

from recap.audit.judges.judged import JudgedText
from recap.audit.judges.runner import JudgeRunner
from recap.captioning.fitting import Fitter, fitter_of
from recap.loop.control.writer import Writer
from recap.loop.edits.text import edit_text
from recap.loop.state.journal import Journal
from recap.sample import Change, ChangeKind, Reason, Sample


@dataclass(frozen=True)
class Tools:
    runner: JudgeRunner
    writer: Writer | None
    journal: Journal
    encoder: str | None = None


class Revision:
    """Works out what a text should become. The sample changes only in `adopt`."""

    def __init__(self, tools: Tools, sample: Sample, text: str, round: int = 1) -> None:
        self.sample = sample
        self.first = self.last = JudgedText(text, [])  # `review` and `settle` judge them
        self.unmended: list[Reason] = []  # what is still wrong with `last`
        self._tools = tools
        self._round = round
        self._text = text
        self._changes: list[Change] = []

    async def review(self) -> None:
        """Put the text to the judges."""

    async def write(self) -> None:
        """Ask the captioner for what the review calls for."""

    async def settle(self) -> None:
        """Judge what is new, and choose."""

    def adopt(self) -> None:
        for change in self._changes:
            self.sample.change(change.kind, change.after, *change.reasons, round=change.round)

    @property
    def has_gaps(self) -> bool:
        """Whether a question failed, so that another try might end differently."""
        verdicts = (*(self.first.verdicts or ()), *(self.last.verdicts or ()))
        return any(verdict.answer == "failed" for verdict in verdicts)

    @property
    def _fitter(self) -> Fitter:
        return fitter_of(self.sample, self._tools.encoder)

    async def _read(self, *texts: str) -> list[JudgedText]:
        return await self._tools.runner.read(self.sample, texts, self._tools.journal)

    def _become(self, kind: ChangeKind, text: str, *reasons: Reason) -> None:
        if text and text != self._text:
            unique = tuple(dict.fromkeys(reasons))
            self._changes.append(Change(kind, self._text, text, unique, self._round))
            self._text = text

    def _tidy(self, text: str) -> tuple[str, tuple[Reason, ...]]:
        """Take frames and scaffolding off a model's text."""
        edited, reasons = edit_text(text, self.sample.keep, freely=True)
        return self._fitter.fit(edited) or text, reasons
