"""A small model writes several drafts, and the caption is chosen from their sentences."""

import asyncio
from collections.abc import Sequence

from recap.audit.claims.claim import Claim
from recap.audit.claims.parser import parse_claims
from recap.captioning.captioner import Feedback
from recap.loop.control.passages import without_terms
from recap.loop.control.revision import Revision, Tools
from recap.loop.control.selection import Drafts, Wanted, without_leading_sides, worth_judging
from recap.sample import Reason, Sample

USUAL_WORDS = 64
FINALISTS = 4
MATCH_WORTH = 50  # confirmed things, for a whole unit of cosine
_CHOSEN = Reason("drafts", text="sentences chosen from several drafts")


class Selecting(Revision):
    def __init__(
        self, tools: Tools, sample: Sample, drafts: Sequence[str], avoid: Feedback
    ) -> None:
        super().__init__(tools, sample, drafts[0], avoid.round)
        assert tools.writer
        self.drafts = drafts
        self._left_out: list[str] = []
        self._additions: list[str] = []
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
        tidy = (without_leading_sides(self._tidy(draft)[0]) for draft in self.drafts)
        texts = [without_terms(text, wanted.omit, wanted.keep)[0] for text in tidy]
        runner, first = self._tools.runner, parse_claims(self._text, None, wanted.keep)
        phrases = worth_judging(texts, wanted) | {claim.phrase for claim in first}
        can_read = any(judge.spec.kind == "ocr" for judge in runner.trusted)

        def is_asked(claim: Claim) -> bool:
            return claim.phrase in phrases and (can_read or claim.type != "text")

        every = [self._text, *texts]
        self.first, *readings = await runner.read(self.sample, every, self._tools.journal, is_asked)
        self._choice = Drafts(readings, wanted)
        if captions := self._choice.captions():
            self._chosen = await self._best(captions)
            self._left_out = self._choice.left_out(self._chosen)
        else:
            self._chosen, self.unmended = self._choice.safest()

    async def write(self) -> None:
        writer = self._tools.writer
        assert writer
        asked = (writer.locate(self.sample, thing, self._tools.journal) for thing in self._left_out)
        self._additions = [self._tidy(text)[0] for text in await asyncio.gather(*asked) if text]

    async def settle(self) -> None:
        text = self._chosen
        if self._additions:
            text = self._choice.extended(text, await self._read(*self._additions))
        findings = (doubt.reason for doubt in self._choice.doubts[0])
        self._become("selection", text, _CHOSEN, *(r for r in findings if r not in self.unmended))
        [self.last] = await self._read(self._text)

    async def _best(self, captions: dict[str, float]) -> str:
        """Weigh what the fullest captions tell against how well each fits the image as a whole."""
        texts = sorted(captions, key=lambda text: -captions[text])[:FINALISTS]
        matches = await self._tools.runner.match(self.sample, texts, self._tools.journal)
        fit = dict(zip(texts, matches or (), strict=False))
        return max(texts, key=lambda text: captions[text] + MATCH_WORTH * fit.get(text, 0))
