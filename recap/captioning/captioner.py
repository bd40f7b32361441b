"""Asks a model for one image's caption, and asks again while the reply is no caption."""

import zlib
from dataclasses import replace

import msgspec

from recap.captioning.fitting import WORDS_PER_TOKEN, Fitter
from recap.captioning.policy import Policy
from recap.captioning.replies import BadReply, as_tags, reply_text
from recap.engines.interface import Engine, Reply, Request, Sampling
from recap.presets import template
from recap.text.endings import cut_back

ATTEMPTS = 3
RETRY_TEMPERATURE = 0.7
USUAL_WORDS = 120


class Feedback(msgspec.Struct, frozen=True):
    """What was wrong with a caption that is to be written again."""

    round: int
    rejected: tuple[str, ...] = ()
    openings: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    thin: bool = False


class Written(msgspec.Struct, frozen=True, omit_defaults=True):
    body: str
    notes: tuple[str, ...] = ()  # what had to be done to get it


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
        """Raises `SampleError` if the image is bad or every attempt fails."""
        notes: list[str] = []
        while True:
            request = self.request(key, image, fitter, hint, feedback, attempt=len(notes))
            reply = await self.engine.generate(request)
            try:
                written = self._finish(reply, request.prompt, fitter)
                return Written(written.body, (*notes, *written.notes))
            except BadReply as bad:
                notes.append(f"asked again: {bad}")
                if len(notes) == ATTEMPTS:
                    raise

    async def inventory(self, key: str, image: bytes) -> str:
        """The things that the model names in the image, unchecked."""
        asking = self.policy.inventory
        assert asking
        sampling = replace(asking.sampling, seed=self._sampling(key, 0, 0).seed)
        reply = await self.engine.generate(Request(asking.prompt, image, sampling, asking.lead_in))
        whole = reply.text.rpartition(" ")[0] if reply.finish_reason == "length" else reply.text
        return asking.lead_in + whole

    def request(
        self,
        key: str,
        image: bytes,
        fitter: Fitter,
        hint: str | None = None,
        feedback: Feedback | None = None,
        attempt: int = 0,
    ) -> Request:
        sampling = self._sampling(key, feedback.round if feedback else 0, attempt)
        if fitter.room:  # a few tokens more, to see whether the last phrase was whole
            sampling = replace(sampling, max_tokens=min(sampling.max_tokens, fitter.room + 4))
        words = min(USUAL_WORDS, int((fitter.room or sampling.max_tokens) * WORDS_PER_TOKEN))
        prompt = self.policy.instruction(hint, words)
        # A small model repeats whatever it is told to avoid, so it gets only the new sampling.
        if feedback and not self.policy.small:
            advice = template("feedback").render(msgspec.structs.asdict(feedback))
            prompt = f"{prompt}\n\n{advice}".strip()
        return Request(prompt, image, sampling, self.policy.lead_in)

    def _sampling(self, key: str, round: int, attempt: int) -> Sampling:
        sampling = self.policy.sampling
        draw = f"{self._seed}/{round}/{attempt}/{key}".encode(errors="surrogatepass")
        return replace(
            sampling,
            seed=zlib.crc32(draw) >> 1,
            temperature=max(sampling.temperature, RETRY_TEMPERATURE if round or attempt else 0),
            repetition_penalty=sampling.repetition_penalty + 0.05 * attempt,
        )

    def _finish(self, reply: Reply, instruction: str, fitter: Fitter) -> Written:
        cut_off = reply.finish_reason == "length"
        if self.policy.lead_in:
            text = reply.text.lstrip(" :,")
            reply = replace(reply, text=text[:1].upper() + text[1:])
        whole = reply_text(reply, instruction)
        if self.policy.tag_list:
            whole, cut_off = as_tags(whole, cut_off), False
        body = fitter.fit(whole, cut_off) if fitter.room or not cut_off else cut_back(whole)
        if not body:
            raise BadReply("the model's reply had no whole phrase within the token limit")
        if body == whole:
            return Written(body)
        limit = "the encoder's limit" if fitter.room else "the token limit"
        return Written(body, (f"cut back to a whole phrase at {limit}",))
