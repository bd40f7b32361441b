"""The engines of one process: which kind runs each model, and with how much memory."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Self

from recap.engines import hardware
from recap.engines.interface import Engine
from recap.engines.models import (
    DEFAULT_MAX_SIDE,
    USABLE_MEMORY,
    current_revision,
    default_captioner,
)
from recap.engines.placement import Placement, place
from recap.engines.replicas import Replicas
from recap.engines.server import ServerEngine
from recap.engines.transport import Transport, parse_url
from recap.engines.turns import LazyEngine, Turns
from recap.engines.vllm import find_vllm, serve_arguments, vllm_server
from recap.errors import UsageError, require_extra
from recap.settings.base import nearest
from recap.settings.engine import EngineSettings

log = logging.getLogger(__name__)


class Fleet:
    """Hands out engines. Nothing is loaded or contacted until an engine's first call."""

    def __init__(
        self, settings: EngineSettings, revisions: Mapping[str, str | None] | None = None
    ) -> None:
        for url in settings.server:
            parse_url(url)
        if settings.server and settings.engine != "auto":
            raise UsageError("--server uses a running server, so leave out --engine.")
        self.hardware = hardware.detect()
        self.revisions = dict(revisions or {})
        self._settings = settings
        self._max_side = settings.max_side or DEFAULT_MAX_SIDE
        self._turns = Turns()
        self._engines: dict[tuple[str, str | None], LazyEngine] = {}
        self._own_models: list[str] = []
        self.kind = "server" if settings.server else settings.engine
        if self.kind == "auto":
            use_vllm = self.hardware.device == "cuda" and find_vllm(settings.vllm_command)
            self.kind = "vllm" if use_vllm else "transformers"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._turns.aclose()

    @property
    def takes_turns(self) -> bool:
        return self._turns.crowded

    @property
    def placements(self) -> dict[str, Placement]:
        """For the models named so far that recap runs itself."""
        return place(self._own_models, self.hardware, self._settings.tensor_parallel)

    def plan(self) -> list[str]:
        """Where the models will live, in words. Nothing without a GPU."""
        if self.hardware.device != "cuda":
            return []
        lines = [at.describe(model, self.hardware) for model, at in self.placements.items()]
        return lines + ["They do not fit together, so they take turns"] * self.takes_turns

    async def default_model(self) -> str:
        if self.kind != "server":
            return default_captioner(self.hardware, vllm=self.kind == "vllm")
        async with aclosing(self._transport(self._settings.server)) as transport:
            served = await transport.served_models()
        if len(served) != 1:
            listed = ", ".join(served[:10]) or "none"
            raise UsageError(f"Choose one of the server's models with --model: {listed}.")
        return served[0]

    async def engine(self, model: str, url: str | None = None) -> LazyEngine:
        """The engine for `model`: at `url` if given, else wherever the settings say."""
        if (model, url) not in self._engines:
            urls = [url] if url else self._settings.server
            self._engines[model, url] = self._served(model, urls) if urls else self._own(model)
        return self._engines[model, url]

    async def pin(self, model: str) -> None:
        """Check that a model which recap runs itself exists, and settle its revision."""
        if model in self._own_models and model not in self.revisions:
            self.revisions[model] = await asyncio.to_thread(current_revision, model)

    async def preflight(self, *engines: LazyEngine) -> None:
        """Fetch these models, or else all that were named, and start each once.

        The first starts last, so that it stays loaded where models take turns."""
        engines = engines or tuple(self._engines.values())
        for engine in engines:
            await self.pin(engine.model)
        for engine in reversed(engines):
            await engine.load()

    def _served(self, model: str, urls: Sequence[str]) -> LazyEngine:
        capacity = self._settings.concurrency or 128 * len(urls)
        start = partial(self._connect, model, urls, capacity)
        return self._turns.add(model, capacity, lambda: 0.0, start)

    def _own(self, model: str) -> LazyEngine:
        if self.kind == "transformers":
            purpose = "Running a model without --server or vLLM"
            require_extra("local", purpose, "torch", "torchvision", "transformers")
        elif not find_vllm(self._settings.vllm_command):
            raise UsageError(
                f"There is no program {self._settings.vllm_command!r}: in your copy of recap run "
                '`pip install ".[vllm]"`, or point --vllm-command at it.'
            )
        self._own_models.append(model)
        on_gpu_vllm = self.kind == "vllm" and self.hardware.device == "cuda"
        replicas = len(self.placements[model].replicas)
        capacity = self._settings.concurrency or replicas * (512 if on_gpu_vllm else 64)
        start = partial(self._start, model, capacity)
        return self._turns.add(model, capacity, lambda: self.placements[model].share, start)

    def _transport(self, urls: Sequence[str]) -> Transport:
        return Transport(urls, os.environ.get("RECAP_API_KEY"), self._settings.timeout)

    @asynccontextmanager
    async def _connect(
        self, model: str, urls: Sequence[str], capacity: int
    ) -> AsyncIterator[Engine]:
        async with aclosing(self._transport(urls)) as transport:
            served = await transport.served_models()
            if not {model, f"{model}:latest"} & set(served):  # Ollama lists names with their tag
                raise UsageError(
                    f"The server has no model {model!r}{nearest(model, served)}: "
                    f"it serves {', '.join(served[:10]) or 'none'}."
                )
            if self.hardware.device != "cuda" and await transport.has_local_vllm():
                log.info("A seed can crash vLLM on a CPU, so none is sent and runs will differ.")
                transport.leave_out("seed")
            yield ServerEngine(transport, model, capacity, self._max_side)

    @asynccontextmanager
    async def _start(self, model: str, capacity: int) -> AsyncIterator[Engine]:
        await self.pin(model)
        revision = self.revisions[model]
        log.info("Loading %s with %s on %s.", model, self.kind, self.hardware.name)
        placement, side = self.placements[model], self._max_side
        replicas = placement.replicas
        if self.kind == "vllm":
            share, width = placement.share * USABLE_MEMORY, len(replicas[0])
            arguments = serve_arguments(model, revision, self.hardware, share, side, width)
            async with vllm_server(arguments, self._settings, self.hardware, replicas) as transport:
                yield ServerEngine(transport, model, capacity, side)
            return
        from recap.engines.local.engine import local_engine

        each = max(1, capacity // len(replicas))
        async with AsyncExitStack() as stack:
            starts = (
                local_engine(model, revision, replace(self.hardware, cards=cards), each, side)
                for cards in replicas
            )
            yield Replicas([await stack.enter_async_context(start) for start in starts])
