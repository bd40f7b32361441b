"""The engines of one process: which kind runs each model, and with how much memory."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from recap.engines import hardware
from recap.engines.addresses import api_key, parse_url
from recap.engines.hardware import Hardware
from recap.engines.interface import Engine
from recap.engines.local.sizes import BatchSizes
from recap.engines.models import DEFAULT_MAX_SIDE, current_revision, fetch, has_recurrent_layers
from recap.engines.placement import Placement, default_captioner, fits, place
from recap.engines.replicas import Replicas
from recap.engines.server import ServerEngine
from recap.engines.transport import Transport, find_model
from recap.engines.turns import LazyEngine, Turns
from recap.engines.vllm import find_vllm, serve_arguments, vllm_server
from recap.engines.vllm_cache import read_cache
from recap.engines.vllm_engine import VllmEngine
from recap.errors import UsageError, require_extra
from recap.settings.base import nearest
from recap.settings.engine import EngineSettings

log = logging.getLogger(__name__)

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_IMAGES_A_SERVER, _IMAGES_IN_PROCESS = 128, 64
_MOST_IMAGES_A_REPLICA = 256  # vLLM remembers the pixels of about 340


class Fleet:
    """Hands out engines. Nothing is loaded or contacted until an engine's first call."""

    def __init__(
        self, settings: EngineSettings, revisions: Mapping[str, str | None] | None = None
    ) -> None:
        for url in settings.server:
            parse_url(url)
        if settings.server and settings.engine != "auto":
            raise UsageError("--server uses a running server, so leave out --engine.")
        self.revisions = dict(revisions or {})
        self._settings = settings
        self._max_side = settings.max_side or DEFAULT_MAX_SIDE
        self._turns = Turns()
        self._engines: dict[tuple[str, str | None], LazyEngine] = {}
        self._own_models: list[str] = []
        self._folders: dict[str, Path] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._turns.aclose()

    @cached_property
    def hardware(self) -> Hardware:
        return hardware.detect()

    @cached_property
    def kind(self) -> str:
        """What runs a model that has no address of its own: server, vllm or transformers."""
        settings = self._settings
        if settings.server or settings.engine != "auto":
            return "server" if settings.server else settings.engine
        use_vllm = self.hardware.device == "cuda" and find_vllm(settings.vllm_command)
        return "vllm" if use_vllm else "transformers"

    @property
    def takes_turns(self) -> bool:
        return self._turns.crowded

    @property
    def placements(self) -> dict[str, Placement]:
        """Where each model lives, of those named so far that recap runs itself."""
        width = self._settings.tensor_parallel
        return place(self._own_models, self.hardware, width, vllm=self.kind == "vllm")

    def plan(self) -> list[str]:
        """Say where the models will live. There is nothing to say without a GPU."""
        if not self._own_models or self.hardware.device != "cuda":
            return []
        lines = [at.describe(model, self.hardware) for model, at in self.placements.items()]
        return lines + ["They do not fit together, so they take turns"] * self.takes_turns

    def fits(self, model: str) -> bool:
        """Tell whether one GPU holds a model's weights and a useful cache."""
        return fits(model, self.hardware, vllm=self.kind == "vllm")

    async def default_model(self) -> str:
        if self.kind != "server":
            return self._default_captioner
        async with aclosing(self._transport(self._settings.server)) as transport:
            served = [entry.id for entry in await transport.served_models()]
        if len(served) != 1:
            listed = ", ".join(served[:10]) or "none"
            raise UsageError(f"Choose one of the server's models with --model: {listed}.")
        return served[0]

    async def engine(self, model: str, url: str | None = None) -> LazyEngine:
        """Name a model, and get its engine: at `url` if given, else wherever the settings say."""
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
            if engine.model in self._own_models:
                await self._fetch(engine.model)
        for engine in reversed(engines):
            await engine.load()

    @cached_property
    def _default_captioner(self) -> str:
        machine, vllm = self.hardware, self.kind == "vllm"
        model = default_captioner(machine, vllm)
        if (larger := default_captioner(replace(machine, free_gb=None), vllm)) != model:
            taken = machine.gpu_gb - (machine.free_gb or 0)
            log.warning(
                "Other programs hold %.1f GB of the GPU, so the default model is %s and not %s.",
                *(taken, model, larger),
            )
        return model

    def _served(self, model: str, urls: Sequence[str]) -> LazyEngine:
        capacity = self._settings.concurrency or _IMAGES_A_SERVER * len(urls)
        start = partial(self._connect, model, urls, capacity)
        return self._turns.add(model, lambda: capacity, lambda: 0.0, start)

    def _own(self, model: str) -> LazyEngine:
        if self.kind == "transformers":
            purpose = "Running a model without --server or vLLM"
            require_extra("local", purpose, "torch", "torchvision", "transformers")
        elif sys.platform == "win32":
            raise UsageError("vLLM does not run on Windows: use WSL, or leave out --engine vllm.")
        elif not find_vllm(self._settings.vllm_command):
            raise UsageError(
                f"There is no program {self._settings.vllm_command!r}: in your copy of recap run "
                '`pip install ".[vllm]"`, or point --vllm-command at it.'
            )
        if self.hardware.problem and not self._own_models:
            log.warning("Using the CPU, since no GPU can be found: %s.", self.hardware.problem)
        self._own_models.append(model)
        start = partial(self._start_vllm, model)
        if self.kind == "transformers":
            each = max(1, self._capacity(model) // len(self.placements[model].replicas))
            start = partial(self._start_in_process, model, BatchSizes(each, replies=2 * each))
        capacity = partial(self._capacity, model)
        return self._turns.add(model, capacity, lambda: self.placements[model].share, start)

    def _capacity(self, model: str) -> int:
        """Count the images that keep a model busy. On vLLM, questions need a share of the cache."""
        placement, each = self.placements[model], _IMAGES_IN_PROCESS
        if self.kind == "vllm":
            each = min(_MOST_IMAGES_A_REPLICA, placement.sequences * 3 // 4)
        return self._settings.concurrency or each * len(placement.replicas)

    def _transport(self, urls: Sequence[str]) -> Transport:
        return Transport(urls, api_key(), self._settings.timeout)

    async def _fetch(self, model: str) -> Path:
        if model not in self._folders:
            await self.pin(model)
            self._folders[model] = await asyncio.to_thread(fetch, model, self.revisions[model])
        return self._folders[model]

    @asynccontextmanager
    async def _connect(
        self, model: str, urls: Sequence[str], capacity: int
    ) -> AsyncIterator[Engine]:
        async with aclosing(self._transport(urls)) as transport:
            yield await self._client(transport, model, capacity)

    async def _client(
        self, transport: Transport, model: str, capacity: int, reads_in_chunks: bool = True
    ) -> Engine:
        served = await transport.served_models()
        if not (entry := find_model(model, served)):
            names = [entry.id for entry in served]
            raise UsageError(
                f"The server has no model {model!r}{nearest(model, names)}: "
                f"it serves {', '.join(names[:10]) or 'none'}."
            )
        first, says_vllm = transport.servers[0], entry.owned_by == "vllm"
        is_here = first.url.host in _THIS_MACHINE
        cache = read_cache(await first.metrics() if says_vllm or is_here else "")
        if not (says_vllm or cache.settings):
            return ServerEngine(transport, model, capacity, self._max_side)
        if reads_in_chunks and is_here and self.hardware.device != "cuda":
            log.info("A seed can crash vLLM on a CPU, so none is sent and runs will differ.")
            transport.refusals.kept["seed"] = None
        return VllmEngine(transport, model, capacity, self._max_side, cache)

    @asynccontextmanager
    async def _start_vllm(self, model: str) -> AsyncIterator[Engine]:
        recurrent = has_recurrent_layers(await self._prepare(model))
        machine, placement = self.hardware, self.placements[model]
        arguments = serve_arguments(
            model, self.revisions[model], machine, placement, self._max_side, recurrent
        )
        async with vllm_server(arguments, self._settings, machine, placement.replicas) as transport:
            transport.refusals.kept["mm_processor_kwargs"] = None  # it got them at its start
            yield await self._client(transport, model, self._capacity(model), recurrent)

    @asynccontextmanager
    async def _start_in_process(self, model: str, sizes: BatchSizes) -> AsyncIterator[Engine]:
        await self._prepare(model)
        from recap.engines.local.engine import local_engine

        revision, side = self.revisions[model], self._max_side
        async with AsyncExitStack() as stack:
            starts = (
                local_engine(model, revision, replace(self.hardware, cards=cards), sizes, side)
                for cards in self.placements[model].replicas
            )
            yield Replicas([await stack.enter_async_context(start) for start in starts])

    async def _prepare(self, model: str) -> Path:
        folder = await self._fetch(model)
        log.info("Loading %s with %s on %s.", model, self.kind, self.hardware.name)
        return folder
