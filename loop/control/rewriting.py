"""A capable model rewrites its draft with the judges' findings, and the better text is kept."""

from typing import NamedTuple

from recap.audit.claims.syntax import parse
from recap.audit.judges.judged import JudgedText
from recap.captioning.captioner import Feedback
from recap.loop.control.doubts import Doubt, doubted_claims, judge_allows, omitted, unproven
from recap.loop.control.passages import shortened, without_doubts, without_terms
from recap.loop.control.revision import Revision
from recap.sample import Reason
from recap.text.faults import faults_of
from recap.text.structure import json_strings

LEAST_KEPT = 0.8  # of the supported claims that the draft would keep without a rewrite
MOST_ADDED = 3  # things that the draft leaves out


class _Trimmed(NamedTuple):
    reading: JudgedText
    dropped: list[Reason]
    left: list[Reason]  # doubts that no cut removes


class Rewriting(Revision):
    """Also serves a small model's lone draft, which is only trimmed."""

    async def review(self) -> None:
        tidy, reasons = self._tidy(self._text)
        self._become("text", tidy, *reasons)
        plain, reasons = without_terms(tidy, self._omit, self.sample.keep)
        self._become("text", plain, *reasons)
        self.first, self.last = await self._read(self.first.text, plain)
        self._left_out: tuple[str, ...] = ()
        self._rewrite: str | None = None
        if self._can_rewrite and self._has_room:
            tools = self._tools
            things = await tools.runner.left_out(self.sample, self._text, tools.journal)
            wanted = (thing for thing in things if not self._is_omitted(thing))
            self._left_out = tuple(wanted)[:MOST_ADDED]

    async def write(self) -> None:
        writer = self._tools.writer
        self._reasons = list(dict.fromkeys(doubt.reason for doubt in self._doubts(self.last)))
        if writer and self._can_rewrite and (self._reasons or self._left_out):
            feedback = Feedback(
                self._round,
                rejected=tuple(r.subject for r in self._reasons if r.kind in ("unseen", "unsure")),
                draft=self._text,
                unwanted=tuple(r.subject for r in self._reasons if r.kind in ("unchecked", "omit")),
                left_out=self._left_out,
            )
            if written := await writer.again(self.sample, feedback, self._tools.journal):
                tidy = self._tidy(written.body)[0]
                self._rewrite = without_terms(tidy, self._omit, self.sample.keep)[0]

    async def settle(self) -> None:
        best = await self._trim(self.last)
        if self._rewrite and self._rewrite != self._text:
            [reading] = await self._read(self._rewrite)
            rival = await self._trim(reading)
            if self._is_better(rival, best):
                added = (Reason("left_out", t, text=f"left out {t}") for t in self._left_out)
                self._become("rewrite", reading.text, *self._reasons, *added)
                best = rival
        self._become("selection", best.reading.text, *best.dropped)
        self.last, self.unmended = best.reading, best.left

    @property
    def _omit(self) -> tuple[str, ...]:
        return self._tools.writer.policy.omit if self._tools.writer else ()

    @property
    def _words(self) -> int | None:
        return self._tools.writer.policy.words if self._tools.writer else None

    @property
    def _can_rewrite(self) -> bool:
        writer = self._tools.writer
        return bool(writer and self.sample.image and not writer.policy.small)

    @property
    def _has_room(self) -> bool:
        """A caption of a set length leaves things out on purpose."""
        return self._words is None or len(self._text.split()) < self._words

    def _is_omitted(self, thing: str) -> bool:
        words = set(thing.lower().split()[1:] or [thing])
        return any(words & set(term.lower().replace("_", " ").split()) for term in self._omit)

    def _doubts(self, reading: JudgedText) -> list[Doubt]:
        keep, writer = self.sample.keep, self._tools.writer
        doubts = list(omitted(reading.text, self._omit))
        if reading.verdicts is not None:
            doubts += doubted_claims(reading, keep, judge_allows)
        is_checked = reading.verdicts is not None or (writer and writer.policy.small)
        if is_checked and json_strings(reading.text) is None:
            doubts += unproven(reading, keep)
        return doubts

    async def _trim(self, reading: JudgedText) -> _Trimmed:
        doubts = self._doubts(reading)
        text = reading.text
        if json_strings(text) is None:
            text = without_doubts(parse(text, self.sample.keep), doubts) if doubts else text
        reasons = list(dict.fromkeys(doubt.reason for doubt in doubts))
        if self._words and (short := shortened(text, self._words)) != text:
            text = short
            reasons.append(Reason("length", text=f"longer than --words {self._words}"))
        if text == reading.text:
            return _Trimmed(reading, [], reasons)
        [trimmed] = await self._read(text)
        left = list(dict.fromkeys(doubt.reason for doubt in self._doubts(trimmed)))
        return _Trimmed(trimmed, [reason for reason in reasons if reason not in left], left)

    def _is_better(self, rival: _Trimmed, draft: _Trimmed) -> bool:
        """A rewrite must add no fault, keep most facts, and gain something."""
        new, old = rival.reading, draft.reading
        if set(faults_of(new.text)) - set(faults_of(old.text)):
            return False
        if len(rival.left) > len(draft.left) or new.supported < LEAST_KEPT * old.supported:
            return False
        if new.verdicts and any(verdict.answer == "failed" for verdict in new.verdicts):
            return False  # it may hold anything
        return (
            len(rival.left) < len(draft.left)
            or new.supported > old.supported
            or (bool(draft.dropped) and not rival.dropped)
        )
