"""The engine for any OpenAI-compatible server: what goes into a request and comes out of it."""

import asyncio
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import pybase64

from recap.data.images import to_jpeg
from recap.data.jpeg import is_plain_jpeg
from recap.engines.answers import TOP_TOKENS, p_yes, stated_answer
from recap.engines.interface import Reply, Request, Sampling
from recap.engines.models import model_preset
from recap.engines.recent import RecentImages
from recap.engines.transport import Rejected, Route, Transport
from recap.engines.usage import Usage, record
from recap.errors import SampleError

log = logging.getLogger(__name__)

Body = dict[str, Any]  # of a request, without its image

_HIDDEN_REASONING = (
    "the model spent its tokens on hidden reasoning and gave an empty reply: "
    "turn reasoning off on the server, choose a model without it, or raise --max-tokens"
)


class _Logprob(msgspec.Struct):
    token: str
    logprob: float


class _Position(msgspec.Struct):
    top_logprobs: list[_Logprob] | None = None


class _Logprobs(msgspec.Struct):
    content: list[_Position] | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(msgspec.Struct):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class Tokens(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None

    @property
    def cached(self) -> int | None:
        return (self.prompt_tokens_details or _Details()).cached_tokens


class Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: Tokens | None = None

    @property
    def text(self) -> str:
        return self.choices[0].message.content or ""

    @property
    def tokens(self) -> Tokens:
        return self.usage or Tokens()

    @property
    def only_reasoned(self) -> bool:
        message, details = self.choices[0].message, self.tokens.completion_tokens_details
        signs = message.reasoning, message.reasoning_content, details and details.reasoning_tokens
        ran_out = self.choices[0].finish_reason == "length" and not self.text
        return not self.text.strip() and (any(signs) or ran_out)


@dataclass(eq=False)
class ImageState:
    """What is remembered of an image between its requests."""

    digest: str
    route: Route = field(default_factory=Route)
    jpeg: "asyncio.Future[bytes] | None" = None  # where the file cannot be sent as it is
    upload: asyncio.Lock = field(default_factory=asyncio.Lock)
    uploaded: bool = False
    described: bool = False  # whether a reply was written about it
    last_asked: float = -math.inf  # when its latest questions were answered


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    state: ImageState


class ServerEngine:
    def __init__(self, transport: Transport, model: str, capacity: int, max_side: int) -> None:
        self.model = model
        self.capacity = capacity
        self.transport = transport
        self._max_side = max_side
        self._processor = model_preset(model).processor_arguments(max_side)
        self._images = RecentImages[ImageState](capacity + capacity // 2 + 8)
        self._gives_logprobs = True
        self._named_reasoning = False
        self._question_slots = asyncio.Semaphore(capacity)

    async def generate(self, request: Request) -> Reply:
        picture = None if request.image is None else await self._picture(request.image)
        completion = await self._describe(self.body(request), picture)
        if completion.only_reasoned:
            raise SampleError(_HIDDEN_REASONING)
        text = completion.text.removeprefix(request.prefill)  # some servers repeat it
        finish_reason = completion.choices[0].finish_reason or "stop"
        return Reply(text, finish_reason, completion.tokens.completion_tokens or 0)

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        return await self._ask(await self._picture(image), questions) if questions else []

    def body(self, request: Request) -> Body:
        body: Body = {
            "model": self.model,
            "messages": [{"role": "user", "content": [{"type": "text", "text": request.prompt}]}],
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

    def question_body(self, question: str) -> Body:
        if not self._gives_logprobs:
            return self.body(Request(question, sampling=Sampling(max_tokens=4)))
        body = self.body(Request(question, sampling=Sampling(max_tokens=1)))
        return body | {"logprobs": True, "top_logprobs": TOP_TOKENS}

    async def _picture(self, image: bytes) -> Picture:
        """Convert an image if it needs that, once for all its requests."""
        state = self._images.get(image, ImageState)
        if state.jpeg is None:
            if is_plain_jpeg(image, self._max_side):
                return Picture(image, state)
            loop = asyncio.get_running_loop()
            state.jpeg = loop.run_in_executor(None, to_jpeg, image, self._max_side)
        return Picture(await asyncio.shield(state.jpeg), state)

    async def _describe(self, body: Body, picture: Picture | None) -> Completion:
        return await self._complete(body, picture)

    async def _ask(self, picture: Picture, questions: Sequence[str]) -> list[float | None]:
        # The first answer leaves the image in the server's caches for the others.
        first = await self._answer(picture, questions[0])
        return [first, *await self._answers(picture, questions[1:])]

    async def _answers(self, picture: Picture, questions: Sequence[str]) -> list[float | None]:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._answer(picture, question)) for question in questions]
        return [task.result() for task in tasks]

    async def _answer(self, picture: Picture, question: str) -> float | None:
        async with self._question_slots:
            with_logprobs = self._gives_logprobs
            try:
                completion = await self._complete(self.question_body(question), picture)
            except SampleError as error:
                refused = isinstance(error, Rejected) and "logprob" in str(error).lower()
                if not (with_logprobs and refused):
                    return None
            else:
                logprobs = completion.choices[0].logprobs
                if logprobs and logprobs.content and (tops := logprobs.content[0].top_logprobs):
                    return p_yes((top.token, top.logprob) for top in tops)
                answer = stated_answer(completion.text)
                if not with_logprobs and completion.only_reasoned and not self._named_reasoning:
                    self._named_reasoning = True
                    log.warning("Questions to %s fail because of its hidden reasoning.", self.model)
                if answer is not None or not with_logprobs:
                    return answer
            self._gives_logprobs = False
        return await self._answer(picture, question)

    async def _complete(self, body: Body, picture: Picture | None) -> Completion:
        return await (self._send_with(body, picture) if picture else self._send(body))

    async def _send_with(self, body: Body, picture: Picture, **fields: str) -> Completion:
        # As ready-made JSON, so that it is never scanned or copied again.
        url = msgspec.Raw(b'"data:image/jpeg;base64,%b"' % pybase64.b64encode(picture.jpeg))
        body = with_image(body, image_url={"url": url}, **fields)
        completion = await self._send(body, picture.state.route)
        record(Usage(image_bytes=len(picture.jpeg)))
        return completion

    async def _send(self, body: Body, route: Route | None = None) -> Completion:
        answer = await self.transport.post(body, route)
        try:
            completion = msgspec.json.decode(answer, type=Completion)
        except msgspec.DecodeError:
            raise SampleError("the server's answer is not a chat completion") from None
        used = completion.tokens
        record(Usage(1, used.prompt_tokens or 0, used.cached or 0, used.completion_tokens or 0))
        return completion


def with_image(body: Body, **fields: Any) -> Body:
    """Put an image before the user's text, so that all requests about it start alike."""
    first, *others = body["messages"]
    content = [{"type": "image_url", **fields}, *first["content"]]
    return body | {"messages": [first | {"content": content}, *others]}
