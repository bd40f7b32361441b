"""Asks a model for one image's caption, and asks again while the reply is no caption."""

import asyncio
import re
import zlib
from dataclasses import replace
from typing import Literal, NamedTuple

import msgspec

from recap.captioning.fitting import WORDS_PER_TOKEN, Fitter
from recap.captioning.policy import Draft, Policy
from recap.captioning.replies import BadReply, as_tags, reply_text
from recap.captioning.tags import respelt
from recap.engines.interface import Engine, Reply, Request, Sampling
from recap.errors import SampleError
from recap.presets import preset, template
from recap.text.endings import cut_back

ATTEMPTS = 3
RETRY_TEMPERATURE = 0.7
REWRITE_TEMPERATURE = 0.2  # a rewrite should keep its draft's words
USUAL_WORDS = 120


class Feedback(msgspec.Struct, frozen=True):
    """What was wrong with a caption that is to be written again."""

    round: int
    rejected: tuple[str, ...] = ()
    openings: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    thin: bool = False
    draft: str = ""  # the caption to rewrite; without it the model starts afresh
    unwanted: tuple[str, ...] = ()  # what no judge confirms, or the user wants omitted
    left_out: tuple[str, ...] = ()  # confirmed things that the draft does not name


class FollowUp(NamedTuple):
    """A question about one thing, for a small model. configs/policies.toml words each kind."""

    kind: Literal["colour", "looks", "parts", "outfit", "there", "where", "near"]
    thing: str  # "cake" or "a cake"
    plural: bool


class Written(msgspec.Struct, frozen=True, omit_defaults=True):
    body: str
    notes: tuple[str, ...] = ()  # what had to be done to get it
    others: tuple[str, ...] = ()  # a small model's further drafts


class Captioner:
    def __init__(self, engine: Engine, policy: Policy, seed: int) -> None:
        self.engine = engine
        self.policy = policy
        self._seed = seed

    async def write(
        self,
        key: str,
        image: bytes,
        fitter: Fitter,
        hint: str | None = None,
        feedback: Feedback | None = None,
    ) -> Written:
        """Write a caption and any further drafts, or raise `SampleError`."""
        round = feedback.round if feedback else 0
        drafts = self.policy.drafts if self.policy.rounds else ()
        others = [  # asked together, they share one pass over the image
            asyncio.ensure_future(self._draft(draft, f"{key}/draft {number}", image, round))
            for number, draft in enumerate(drafts)
        ]
        try:
            written = await self._insist(key, image, fitter, hint, feedback)
            texts = [await other for other in others]
        finally:
            for other in others:
                other.cancel()
            await asyncio.gather(*others, return_exceptions=True)
        return Written(written.body, written.notes, tuple(filter(None, texts)))

    async def correct(self, key: str, image: bytes, caption: str, claim: str) -> str:
        """Write a user's caption again without one claim, or raise `SampleError`."""
        prompt = template("correction").render(caption=caption, claim=claim).strip()
        sampling = Sampling(len(caption) // 2 + 32, seed=self._draw(key, 0, 0))
        reply = await self.engine.generate(Request(prompt, image, sampling))
        if reply.finish_reason == "length":
            raise BadReply("the model's reply was cut off")
        return reply_text(reply, prompt)

    async def follow_up(self, key: str, image: bytes, question: FollowUp) -> str:
        """Have a small model write one sentence about a thing; "" if it fails."""
        draft = msgspec.convert(preset("policies")["drafts"][question.kind], Draft)
        words = {
            "thing": question.thing,
            "name": re.sub(r"^(?:an?|the) ", "", question.thing),
            "is": "are" if question.plural else "is",
            "has": "have" if question.plural else "has",
            "does": "do" if question.plural else "does",
        }
        prompt, opening = (text.format_map(words) for text in (draft.prompt, draft.opening))
        opening = opening[:1].upper() + opening[1:]
        return await self._draft(Draft(prompt, draft.sampling, "", opening), key, image, 0, (".",))

    def request(
        self,
        key: str,
        image: bytes,
        fitter: Fitter,
        hint: str | None = None,
        feedback: Feedback | None = None,
        attempt: int = 0,
    ) -> Request:
        policy = self.policy
        sampling = self._sampling(key, feedback, attempt)
        if fitter.room:  # a few tokens more, to see whether the last phrase was whole
            sampling = replace(sampling, max_tokens=min(sampling.max_tokens, fitter.room + 4))
        room = int((fitter.room or sampling.max_tokens) * WORDS_PER_TOKEN)
        prompt = policy.with_wishes(
            policy.instruction(hint, min(policy.words or USUAL_WORDS, room))
        )
        # A small model repeats whatever it is told to avoid, so it gets only the new sampling.
        if feedback and not policy.small:
            advice = template("feedback").render(msgspec.structs.asdict(feedback))
            prompt = f"{prompt}\n\n{advice}".strip()
        return Request(prompt, image, sampling, policy.lead_in)

    async def _insist(
        self, key: str, image: bytes, fitter: Fitter, hint: str | None, feedback: Feedback | None
    ) -> Written:
        notes: list[str] = []
        while True:
            request = self.request(key, image, fitter, hint, feedback, attempt=len(notes))
            reply = await self.engine.generate(request)
            try:
                written = self._finish(reply, request, fitter)
                return Written(written.body, (*notes, *written.notes))
            except BadReply as bad:
                notes.append(f"asked again: {bad}")
                if len(notes) == ATTEMPTS:
                    raise

    async def _draft(
        self, draft: Draft, key: str, image: bytes, round: int, stop: tuple[str, ...] = ()
    ) -> str:
        """Ask once: a draft that fails is simply not there to choose from."""
        sampling = replace(draft.sampling, seed=self._draw(key, round, 0))
        prompt = self.policy.with_wishes(draft.prompt)
        request = Request(prompt, image, sampling, draft.lead_in or draft.opening, stop=stop)
        try:
            reply = await self.engine.generate(request)
            reply = replace(reply, text=f"{draft.opening} {reply.text.lstrip()}")
            return self._finish(reply, request, Fitter()).body
        except SampleError:
            return ""

    def _draw(self, key: str, round: int, attempt: int) -> int:
        draw = f"{self._seed}/{round}/{attempt}/{key}".encode(errors="surrogatepass")
        return zlib.crc32(draw) >> 1

    def _sampling(self, key: str, feedback: Feedback | None, attempt: int) -> Sampling:
        sampling = self.policy.sampling
        temperature = sampling.temperature
        if feedback and feedback.draft and not attempt:
            temperature = min(temperature, REWRITE_TEMPERATURE)
        elif feedback or attempt:
            temperature = max(temperature, RETRY_TEMPERATURE)
        return replace(
            sampling,
            seed=self._draw(key, feedback.round if feedback else 0, attempt),
            temperature=temperature,
            repetition_penalty=sampling.repetition_penalty + 0.05 * attempt,
        )

    def _finish(self, reply: Reply, request: Request, fitter: Fitter) -> Written:
        cut_off = reply.finish_reason == "length"
        if request.prefill:
            text = reply.text.lstrip(" :,")
            reply = replace(reply, text=text[:1].upper() + text[1:])
        whole = reply_text(reply, request.prompt)
        if self.policy.tag_list:
            whole, cut_off = respelt(as_tags(whole, cut_off), underscores=False), False
        body = fitter.fit(whole, cut_off) if fitter.room or not cut_off else cut_back(whole)
        if not body:
            raise BadReply("the model's reply had no whole phrase within the token limit")
        if body == whole:
            return Written(body)
        limit = "the encoder's limit" if fitter.room else "the token limit"
        return Written(body, (f"cut back to a whole phrase at {limit}",))
