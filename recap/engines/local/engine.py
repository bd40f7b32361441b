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
from recap.engines.local.loading import load_model
from recap.engines.local.prompts import Prompt, Prompter
from recap.engines.local.scoring import answer_questions
from recap.errors import RunError, SampleError

ResultT = TypeVar("ResultT")
_Job = tuple[Request, "asyncio.Future[Reply]"]

GATHER_SECONDS = 0.05  # a batch starts when it is full, or nothing has joined for this long


class _Closed(Exception):
    pass


class LocalEngine:
    def __init__(
        self, model: str, prompter: Prompter, capacity: int, thread: ThreadPoolExecutor
    ) -> None:
        self.model = model
        self.capacity = capacity
        self._prompter = prompter
        self._thread = thread
        self._batch_size = max(1, capacity // 2)  # the other half waits as the next batch
        self._waiting: list[_Job] = []
        self._batcher: asyncio.Task[None] | None = None
        self._closed = threading.Event()

    async def generate(self, request: Request) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, reply))
        if self._batcher is None or self._batcher.done():
            self._batcher = asyncio.create_task(self._run_batches())
        return await reply

    async def ask(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        try:
            return await self._on_thread(answer_questions, self._prompter, image, questions)
        except torch.OutOfMemoryError:
            if len(questions) == 1:
                raise self._too_large() from None
        half = len(questions) // 2
        return await self.ask(image, questions[:half]) + await self.ask(image, questions[half:])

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
        work = torch.inference_mode()(function)
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))

    async def _run_batches(self) -> None:
        while self._waiting:
            seen = 0
            while seen < len(self._waiting) < self._batch_size:
                seen = len(self._waiting)
                await asyncio.sleep(GATHER_SECONDS)
            jobs = self._waiting[: self._batch_size]
            del self._waiting[: len(jobs)]
            failure: Exception | None = None
            try:
                await self._on_thread(self._run_batch, jobs, asyncio.get_running_loop())
            except torch.OutOfMemoryError:
                if len(jobs) == 1:
                    failure = self._too_large()
                else:
                    self._batch_size = len(jobs) // 2
                    self._waiting[:0] = jobs
            except Exception as error:
                failure = RunError(f"{self.model} failed: {type(error).__name__}: {error}")
            if failure:
                for _, reply in jobs:
                    _settle(reply, failure)

    def _run_batch(self, jobs: list[_Job], loop: asyncio.AbstractEventLoop) -> None:
        prompts: list[Prompt] = []
        accepted: list[_Job] = []
        for request, reply in jobs:
            self._check_open()
            if reply.done():
                continue
            try:
                prompts.append(self._prompter.encode(request))
                accepted.append((request, reply))
            except SampleError as error:
                loop.call_soon_threadsafe(_settle, reply, error)
        if not accepted:
            return
        samplings = [request.sampling for request, _ in accepted]
        for finished in decode_batch(self._prompter, prompts, samplings):
            self._check_open()
            for row, result in finished:
                loop.call_soon_threadsafe(_settle, accepted[row][1], result)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise _Closed

    def _too_large(self) -> RunError:
        return RunError(
            f"The GPU has too little memory for {self.model}: "
            "close what else uses it, or choose a smaller --model or --max-side."
        )


def _settle(reply: "asyncio.Future[Reply]", result: Reply | Exception) -> None:
    if reply.done():
        return
    if isinstance(result, Exception):
        reply.set_exception(result)
    else:
        reply.set_result(result)


@asynccontextmanager
async def local_engine(
    model: str, revision: str | None, hardware: Hardware, capacity: int, max_side: int
) -> AsyncIterator[Engine]:
    # One thread for all torch work: each further one would bring its own OpenMP pool.
    with ThreadPoolExecutor(1, thread_name_prefix="recap-model") as thread:
        loading = thread.submit(
            lambda: Prompter(*load_model(model, revision, hardware, max_side), max_side)
        )
        engine = LocalEngine(model, await asyncio.wrap_future(loading), capacity, thread)
        del loading
        try:
            yield engine
        finally:
            await engine.aclose()
