"""A small model writes several drafts, and the caption is chosen from their sentences."""

import asyncio
from collections.abc import Sequence

from recap.audit.claims.parser import parse_claims
from recap.captioning.captioner import Feedback, FollowUp
from recap.loop.control.passages import without_terms
from recap.loop.control.revision import Revision, Tools
from recap.loop.control.selection import Drafts, Wanted, worth_judging
from recap.loop.control.wording import without_framing
from recap.sample import Reason, Sample

USUAL_WORDS = 64
FINALISTS = 3
MATCH_WORTH = 50  # confirmed things, for a whole unit of cosine
_CHOSEN = Reason("drafts", text="sentences chosen from several drafts")


class Selecting(Revision):
    def __init__(
        self, tools: Tools, sample: Sample, drafts: Sequence[str], avoid: Feedback
    ) -> None:
        super().__init__(tools, sample, drafts[0], avoid.round)
        assert tools.writer
        self.drafts = drafts
        self._questions: list[FollowUp] = []
        self._answers: list[str] = []
        policy = tools.writer.policy
        self._wanted = Wanted(
            policy.words or USUAL_WORDS,
            self._fitter.fits,
            sample.keep,
            policy.omit,
            avoid.openings,
            avoid.phrases,
        )

    async def review(self) -> None:
        wanted = self._wanted
        tidy = (without_framing(self._tidy(draft)[0]) for draft in self.drafts)
        texts = [without_terms(text, wanted.omit, wanted.keep)[0] for text in tidy]
        runner, journal = self._tools.runner, self._tools.journal
        can_read = any(judge.spec.kind == "ocr" for judge in runner.trusted)
        worthwhile = [*worth_judging(texts, wanted), *parse_claims(self._text, None, wanted.keep)]
        claims = [claim for claim in worthwhile if can_read or claim.type != "text"]
        things = await runner.candidates(self.sample, journal)
        verdicts = await runner.check(self.sample, [*things, *claims], journal)  # in one pass
        phrases = {claim.phrase for claim in claims}
        self.first, *readings = await runner.read(
            self.sample, [self._text, *texts], journal, lambda claim: claim.phrase in phrases
        )
        self._choice = Drafts(readings, wanted)
        if captions := self._choice.captions():
            self._chosen = await self._best(captions)
            surveyed = dict(zip(things, verdicts, strict=False))
            self._questions = self._choice.follow_ups(self._chosen, surveyed)
        else:
            self._chosen, self.unmended = self._choice.safest()

    async def write(self) -> None:
        writer, journal = self._tools.writer, self._tools.journal
        assert writer
        asked = (writer.follow_up(self.sample, question, journal) for question in self._questions)
        answers = filter(None, await asyncio.gather(*asked))
        self._answers = [without_framing(self._tidy(text)[0]) for text in answers]

    async def settle(self) -> None:
        text = self._chosen
        if self._answers:
            text = self._choice.extended(text, await self._read(*self._answers))
        findings = (doubt.reason for doubt in self._choice.doubts[0])
        self._become("selection", text, _CHOSEN, *(r for r in findings if r not in self.unmended))
        [self.last] = await self._read(self._text)

    async def _best(self, captions: dict[str, float]) -> str:
        """Weigh what the fullest captions tell against how well each fits the image as a whole."""
        texts = sorted(captions, key=lambda text: -captions[text])[:FINALISTS]
        matches = await self._tools.runner.match(self.sample, texts, self._tools.journal)
        fit = dict(zip(texts, matches or (), strict=False))
        return max(texts, key=lambda text: captions[text] + MATCH_WORTH * fit.get(text, 0))
