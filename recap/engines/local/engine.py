"""Gathers concurrent calls into batches, and runs them on one thread that owns the model."""

import asyncio
import gc
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import torch

from recap.engines.hardware import Hardware
from recap.engines.interface import Engine, Reply, Request
from recap.engines.local.decoding import decode_batch
from recap.engines.local.loading import is_out_of_memory, load_model
from recap.engines.local.prompts import Chat, Prompter
from recap.engines.local.scoring import answer_questions
from recap.engines.local.sizes import BatchSizes
from recap.engines.usage import Usage, record
from recap.errors import RunError, SampleError

ResultT = TypeVar("ResultT")
_Result = asyncio.Future[tuple[Reply, Usage]]
_Job = tuple[Request, _Result]

GATHER_SECONDS = 0.05  # a batch starts when it is full, or nothing has joined for this long


class _Closed(Exception):
    pass


class LocalEngine:
    def __init__(
        self, model: str, prompter: Prompter, sizes: BatchSizes, thread: ThreadPoolExecutor
    ) -> None:
        self.model = model
        self.capacity = sizes.capacity
        self._prompter = prompter
        self._sizes = sizes
        self._thread = thread
        self._waiting: list[_Job] = []
        self._batcher: asyncio.Task[None] | None = None
        self._closed = threading.Event()

    async def generate(self, request: Request) -> Reply:
        result: _Result = asyncio.get_running_loop().create_future()
        self._waiting.append((request, result))
        if self._batcher is None or self._batcher.done():
            self._batcher = asyncio.create_task(self._run_batches())
        reply, usage = await result
        record(usage)
        return reply

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        answers: list[float | None] = []
        while some := questions[len(answers) :][: self._sizes.questions]:
            try:
                given, usage = await self._on_thread(answer_questions, self._prompter, image, some)
            except (RuntimeError, MemoryError) as error:
                if len(some) == 1 or not is_out_of_memory(error):
                    raise self._failure(error) from None
                self._sizes.questions = min(self._sizes.questions, len(some) // 2)
            else:
                answers += given
                record(usage)
        return answers

    async def aclose(self) -> None:
        self._closed.set()
        if self._batcher:
            self._batcher.cancel()
        await self._on_thread(lambda: None)
        del self._prompter
        if torch.accelerator.is_available():
            gc.collect()
            torch.accelerator.empty_cache()

    async def _on_thread(self, function: Callable[..., ResultT], *arguments: Any) -> ResultT:
        @torch.inference_mode()
        def work() -> ResultT:
            try:
                return function(*arguments)
            except Exception as error:
                if is_out_of_memory(error):
                    error.__traceback__ = None  # its frames hold tensors, which would fail a retry
                raise

        return await asyncio.wrap_future(self._thread.submit(work))

    async def _run_batches(self) -> None:
        while self._waiting:
            seen = 0
            while seen < len(self._waiting) < self._sizes.replies:
                seen = len(self._waiting)
                await asyncio.sleep(GATHER_SECONDS)
            jobs = self._waiting[: self._sizes.replies]
            del self._waiting[: len(jobs)]
            try:
                await self._on_thread(self._run_batch, jobs, asyncio.get_running_loop())
            except Exception as error:
                if len(jobs) > 1 and is_out_of_memory(error):
                    self._sizes.replies = len(jobs) // 2
                    self._waiting[:0] = jobs
                else:
                    for _, result in jobs:
                        _settle(result, self._failure(error))

    def _run_batch(self, jobs: list[_Job], loop: asyncio.AbstractEventLoop) -> None:
        chats: list[Chat] = []
        accepted: list[_Job] = []
        for request, result in jobs:
            self._check_open()
            if result.done():
                continue
            try:
                chats.append(self._prompter.encode(request))
                accepted.append((request, result))
            except SampleError as error:
                loop.call_soon_threadsafe(_settle, result, error)
        if not accepted:
            return
        for finished in decode_batch(self._prompter, chats, [request for request, _ in accepted]):
            self._check_open()
            for row, reply, usage in finished:
                loop.call_soon_threadsafe(_settle, accepted[row][1], (reply, usage))

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise _Closed

    def _failure(self, error: Exception) -> RunError:
        if not is_out_of_memory(error):
            return RunError(f"{self.model} failed: {type(error).__name__}: {error}")
        return RunError(
            f"There is too little memory for {self.model}: "
            "close what else uses it, or choose a smaller --model or --max-side."
        )


def _settle(result: _Result, outcome: tuple[Reply, Usage] | Exception) -> None:
    if result.done():
        return
    if isinstance(outcome, Exception):
        result.set_exception(outcome)
    else:
        result.set_result(outcome)


@asynccontextmanager
async def local_engine(
    model: str, revision: str | None, hardware: Hardware, sizes: BatchSizes, max_side: int
) -> AsyncIterator[Engine]:
    # One thread for all torch work: each further one would bring its own OpenMP pool.
    with ThreadPoolExecutor(1, thread_name_prefix="recap-model") as thread:
        loading = thread.submit(
            lambda: Prompter(*load_model(model, revision, hardware, max_side), max_side)
        )
        engine = LocalEngine(model, await asyncio.wrap_future(loading), sizes, thread)
        del loading
        try:
            yield engine
        finally:
            await engine.aclose()
