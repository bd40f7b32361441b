"""The engine for vLLM, which gets each image once and computes it once.

vLLM can resume a recurrent or sliding-window model only where an earlier prompt ended. So a
primer, a request that ends with what later ones share, goes first. The first primer uploads the
image, and later requests give only its digest.
"""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress

from recap.engines.endpoint import Endpoint
from recap.engines.interface import Request, Sampling
from recap.engines.server import Body, Completion, Picture, ServerEngine, Tokens, with_image
from recap.engines.transport import Rejected, Transport
from recap.engines.vllm_cache import Cache
from recap.errors import SampleError

log = logging.getLogger(__name__)

_QUESTIONS_TO_TELL = 24  # after so many, it is clear whether the cache gives hits
_FOLLOW_UP_SECONDS = 0.5  # questions so soon after the last skip the queue, which would evict them
_SHORT_PROMPT = 256  # tokens; an image that costs less is not worth a warning


class VllmEngine(ServerEngine):
    def __init__(
        self, transport: Transport, model: str, capacity: int, max_side: int, cache: Cache
    ) -> None:
        super().__init__(transport, model, capacity, max_side)
        self._cache = cache
        self._asking = {each: asyncio.Semaphore(cache.images_asked) for each in transport.servers}
        self._question_slots = asyncio.Semaphore(max(capacity, 32 * len(transport.servers)))
        self._takes_digests: dict[Endpoint | None, bool] = {}
        self._probing = asyncio.Lock()
        self._first_questions: list[Tokens] = []

    def body(self, request: Request) -> Body:
        stops = {"stop": request.stop, "include_stop_str_in_output": True}
        return super().body(request) | (stops if request.stop else {})

    def primer_body(self, text: str) -> Body:
        body = self.body(Request(text, sampling=Sampling(max_tokens=1)))
        return body | {"continue_final_message": True, "add_generation_prompt": False}

    async def _describe(self, body: Body, picture: Picture | None) -> Completion:
        if picture and not picture.state.uploaded:
            async with self._turn(picture):  # or questions would come between, and evict it
                await self._upload(picture)
        if picture:
            picture.state.described = True
        return await self._complete(body, picture)

    async def _ask(self, picture: Picture, questions: Sequence[str]) -> list[float | None]:
        # Questions keep only their own primer in the cache, and a rewrite needs the bare image.
        shared = "" if picture.state.described else os.path.commonprefix(questions)  # noqa: RUF071
        async with self._turn(picture):
            if len(questions) > 1:
                with suppress(SampleError):
                    await self._complete(self.primer_body(shared.rpartition(" ")[0]), picture)
            answers = await self._answers(picture, questions)
        picture.state.last_asked = time.monotonic()
        return answers

    @asynccontextmanager
    async def _turn(self, picture: Picture) -> AsyncIterator[None]:
        """Wait until the image's server has room in its cache for one more."""
        server = self.transport.choose(picture.state.route)
        follows_up = time.monotonic() - picture.state.last_asked < _FOLLOW_UP_SECONDS
        with server.busy():
            async with nullcontext() if follows_up else self._asking[server]:
                yield

    async def _complete(self, body: Body, picture: Picture | None) -> Completion:
        if picture is None:
            return await self._send(body)
        await self._upload(picture)
        completion = None
        if self._takes_digests.get(picture.state.route.server):
            with suppress(Rejected):  # most likely it has forgotten the image
                completion = await self._send_digest(body, picture)
        completion = completion or await self._send_file(body, picture)
        if "logprobs" in body and len(self._first_questions) < _QUESTIONS_TO_TELL:
            self._check_hits(completion.tokens)
        return completion

    async def _upload(self, picture: Picture) -> None:
        state = picture.state
        async with state.upload:
            if state.uploaded:
                return
            with suppress(Rejected):  # the request itself will then say what is wrong
                whole = await self._send_file(self.primer_body(""), picture)
                async with self._probing:
                    if (server := state.route.server) not in self._takes_digests:
                        self._takes_digests[server] = await self._finds(picture, whole.tokens)
            state.uploaded = True

    async def _finds(self, picture: Picture, whole: Tokens) -> bool:
        """Tell whether a digest brings up its image. An old vLLM would go on without one."""
        with suppress(Rejected):
            named = await self._send_digest(self.primer_body(""), picture)
            return bool(whole.prompt_tokens) and named.tokens.prompt_tokens == whole.prompt_tokens
        return False

    async def _send_file(self, body: Body, picture: Picture) -> Completion:
        return await self._send_with(body, picture, uuid=self._uuid(picture))

    async def _send_digest(self, body: Body, picture: Picture) -> Completion:
        body = with_image(body, image_url=None, uuid=self._uuid(picture))
        return await self._send(body, picture.state.route)

    def _uuid(self, picture: Picture) -> str:
        return f"{picture.state.digest}-{self._max_side}-{self.model}"

    def _check_hits(self, tokens: Tokens) -> None:
        """Warn once if the first questions computed their images again."""
        self._first_questions.append(tokens)
        if len(seen := self._first_questions) < _QUESTIONS_TO_TELL:
            return
        prompt = sum(each.prompt_tokens or 0 for each in seen)
        cached = sum(each.cached or 0 for each in seen)
        advice = self._cache.advice(reports_hits=any(each.cached is not None for each in seen))
        if advice and prompt - cached > _SHORT_PROMPT * len(seen):
            log.warning(
                "The vLLM of %s reports too few cache hits, so each question computes its image "
                "again: %s.",
                *(self.model, advice),
            )
