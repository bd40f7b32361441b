"""Repairs a caption that the user wrote: safe edits on firm evidence, and suggestions otherwise."""

from collections.abc import Callable
from functools import partial

from recap.audit.claims.claim import Claim, window
from recap.audit.claims.parser import parse_claims
from recap.audit.judges.judged import JudgedText
from recap.engines.models import model_preset
from recap.loop.control.doubts import unseen
from recap.loop.control.passages import stems
from recap.loop.control.revision import Revision
from recap.loop.edits.claims import remove_claims
from recap.loop.edits.text import HEDGE, LONGEST_CAPTION, edit_text
from recap.text.faults import faults_of
from recap.text.literals import term_pattern, trainer_syntax
from recap.text.structure import json_strings

MOST_WORDS = 512  # judged; no text encoder reads further
MOST_CLAIMS = 24  # of one caption, that get an edit or a suggestion
SURE_OF_A_GUESS = 0.9


class Mending(Revision):
    """Changes its sample as it goes, so that a declined change leaves the others free."""

    async def review(self) -> None:
        sample = self.sample
        self._stuck: list[Claim] = []  # rejected, with no clean edit
        self._removable: list[Claim] = []
        self._rewrite: str | None = None
        self.first = await self._reading()
        edited, reasons = edit_text(sample.caption, sample.keep)
        sample.change("text", edited, *reasons)
        self.last = await self._reading()
        if len(sample.caption) > LONGEST_CAPTION:  # each edit would parse all of it
            self._stuck = _things_first(self.last.rejected())
            return
        await self._unhedge()
        for claim in _things_first(self.last.rejected(only_firmly=True)):
            sample.change("claims", self._without(claim, sample.caption), unseen(claim))
        self.last = await self._reading()
        for claim in _things_first(self.last.rejected()):
            if sample.allows(unseen(claim)):
                has_edit = self._without(claim, sample.caption) != sample.caption
                (self._removable if has_edit else self._stuck).append(claim)

    async def write(self) -> None:
        """Ask for one rewrite at most, since it holds for one wording only."""
        writer, sample = self._tools.writer, self.sample
        is_prose = "\n" not in sample.caption and json_strings(sample.caption) is None
        can_rewrite = is_prose and sample.caption.strip() == self.last.text.strip()
        if self._stuck and can_rewrite and writer and not writer.policy.small:
            self._rewrite = await writer.correct(sample, self._stuck[0].phrase, self._tools.journal)

    async def settle(self) -> None:
        sample = self.sample
        if self._rewrite and await self._only_lacks(self._stuck[0], self._rewrite):
            sample.suggest(unseen(self._stuck.pop(0)), _replacing(sample.caption, self._rewrite))
        for claim in self._removable:
            sample.suggest(unseen(claim), partial(self._without, claim))
        self.unmended = [unseen(claim) for claim in self._stuck]

    async def _reading(self) -> JudgedText:
        [reading] = await self._read(window(self.sample.caption[:LONGEST_CAPTION], MOST_WORDS))
        return reading

    def _without(self, claim: Claim, caption: str) -> str:
        return remove_claims(caption, [claim], self.sample.keep) or caption

    async def _unhedge(self) -> None:
        """Take a hedge off only where the judges confirm the guess."""
        sample, runner = self.sample, self._tools.runner
        if self.last.verdicts is None:
            return
        bare, reasons = edit_text(sample.caption, sample.keep, confirmed=[sample.caption])
        if HEDGE not in reasons:
            return
        [reading] = await self._read(window(bare, MOST_WORDS))
        judged = zip(reading.claims, reading.verdicts or (), strict=False)
        sure = [
            c.phrase for c, v in judged if v.answer == "yes" and (v.p_yes or 0) >= SURE_OF_A_GUESS
        ]

        def edit(caption: str) -> str:
            return edit_text(caption, sample.keep, confirmed=sure)[0]

        if HEDGE not in edit_text(sample.caption, sample.keep, confirmed=sure)[1]:
            return
        steering = [judge.spec.model for judge in runner.trusted if judge.spec.steers]
        if len(steering) == 1 and model_preset(steering[0]).small:
            sample.suggest(HEDGE, edit)
        elif sample.change("text", edit(sample.caption), HEDGE):
            self.last = await self._reading()

    async def _only_lacks(self, claim: Claim, text: str) -> bool:
        """Tell whether a rewrite drops the claim, keeps every other, and adds nothing unproven."""
        old, keep = self.sample.caption, self.sample.keep
        terms = term_pattern(keep)
        if trainer_syntax(text) != trainer_syntax(old) or terms.findall(text) != terms.findall(old):
            return False
        if set(faults_of(text, keep)) - set(faults_of(old, keep)):
            return False
        before = {other.key: other for other in self.last.claims}
        after = {other.key: other for other in parse_claims(text, None, keep)}
        lost = [other for key, other in before.items() if key not in after]
        if claim.key in after or not all(_rests_on(other, claim) for other in lost):
            return False
        if not _other_words(old, [claim, *lost]) <= _other_words(text, []):
            return False
        added = [other for key, other in after.items() if key not in before]
        verdicts = await self._tools.runner.check(self.sample, added, self._tools.journal)
        return all(verdict.answer == "yes" for verdict in verdicts)


def _things_first(claims: list[Claim]) -> list[Claim]:
    """Leave out the claims that go anyway with a rejected thing, as its colour does."""
    things = [claim for claim in claims if claim.type == "object"][:MOST_CLAIMS]
    rest = [c for c in claims if c.type != "object" and not any(_rests_on(c, t) for t in things)]
    return [*things, *rest][:MOST_CLAIMS]


def _rests_on(claim: Claim, other: Claim) -> bool:
    if other.type != "object":
        return claim.key == other.key
    return claim.target == other.target or f" {claim.text}".endswith(f" {other.target}")


def _other_words(text: str, claims: list[Claim]) -> set[str]:
    """Give the words with meaning that the claims do not account for: names, triggers, guesses."""
    return stems(text) - {stem for claim in claims for stem in stems(claim.phrase)}


def _replacing(old: str, new: str) -> Callable[[str], str]:
    """A rewrite holds for one wording. On any other it changes nothing."""
    return lambda caption: new if caption == old else caption
