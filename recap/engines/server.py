"""The engine for any OpenAI-compatible server: what goes into a request and comes out of it."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec
import pybase64

from recap.data.images import to_jpeg
from recap.data.jpeg import is_plain_jpeg
from recap.engines.answers import TOP_TOKENS, p_yes, stated_answer
from recap.engines.interface import Reply, Request, Sampling
from recap.engines.models import model_preset
from recap.engines.transport import Rejected, Transport
from recap.errors import SampleError


class _Logprob(msgspec.Struct):
    token: str
    logprob: float


class _Position(msgspec.Struct):
    top_logprobs: list[_Logprob] | None = None


class _Logprobs(msgspec.Struct):
    content: list[_Position] | None = None


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(msgspec.Struct):
    completion_tokens: int = 0


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class ServerEngine:
    def __init__(self, transport: Transport, model: str, capacity: int, max_side: int) -> None:
        self.model = model
        self.capacity = capacity
        self._transport = transport
        self._max_side = max_side
        self._processor = model_preset(model).processor_arguments(max_side)
        self._gives_logprobs = True
        self._question_slots = asyncio.Semaphore(capacity)

    async def generate(self, request: Request) -> Reply:
        image = None if request.image is None else await self.image_url(request.image)
        choice, tokens = await self._complete(self.body(request, image))
        text = choice.message.content or ""
        if request.prefill:
            text = text.removeprefix(request.prefill)  # some servers repeat it
        return Reply(text, choice.finish_reason or "stop", tokens)

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        if not questions:
            return []
        url = await self.image_url(image)
        # The first answer leaves the image in the server's caches for the others.
        first = await self._answer(url, questions[0])
        async with asyncio.TaskGroup() as group:
            rest = [group.create_task(self._answer(url, question)) for question in questions[1:]]
        return [first, *(task.result() for task in rest)]

    async def image_url(self, image: bytes) -> msgspec.Raw:
        """The data URL as ready-made JSON, so that it is never scanned or copied again."""
        if not is_plain_jpeg(image, self._max_side):
            image = await asyncio.to_thread(to_jpeg, image, self._max_side)
        return msgspec.Raw(b'"data:image/jpeg;base64,%b"' % pybase64.b64encode(image))

    def body(self, request: Request, image_url: msgspec.Raw | None) -> dict[str, Any]:
        content: list[dict[str, Any]] = [{"type": "text", "text": request.prompt}]
        if image_url is not None:
            content.insert(0, {"type": "image_url", "image_url": {"url": image_url}})
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "user", "content": content}],
            **vars(request.sampling),  # all of it, or the server fills in the model's defaults
            "chat_template_kwargs": {"enable_thinking": False},
            "reasoning_effort": "none",
        }
        if self._processor:
            body["mm_processor_kwargs"] = self._processor
        if request.prefill:
            body["messages"].append({"role": "assistant", "content": request.prefill})
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if request.schema:
            schema = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def question_body(self, question: str, image_url: msgspec.Raw) -> dict[str, Any]:
        sampling = Sampling(max_tokens=1 if self._gives_logprobs else 4)
        body = self.body(Request(question, sampling=sampling), image_url)
        return (
            body | {"logprobs": True, "top_logprobs": TOP_TOKENS} if self._gives_logprobs else body
        )

    async def _answer(self, image_url: msgspec.Raw, question: str) -> float | None:
        with_logprobs = self._gives_logprobs
        body = self.question_body(question, image_url)
        try:
            async with self._question_slots:
                choice, _ = await self._complete(body)
        except SampleError as error:
            if not (with_logprobs and isinstance(error, Rejected) and "logprob" in str(error)):
                return None
        else:
            positions = choice.logprobs and choice.logprobs.content
            if positions and positions[0].top_logprobs:
                return p_yes((top.token, top.logprob) for top in positions[0].top_logprobs)
            answer = stated_answer(choice.message.content or "")
            if answer is not None or not with_logprobs:
                return answer
        self._gives_logprobs = False
        return await self._answer(image_url, question)

    async def _complete(self, body: dict[str, Any]) -> tuple[_Choice, int]:
        answer = await self._transport.post(body)
        try:
            completion = msgspec.json.decode(answer, type=_Completion)
            return completion.choices[0], (completion.usage or _Usage()).completion_tokens
        except (msgspec.DecodeError, IndexError):
            raise SampleError("the server's answer is not a chat completion") from None
