"""A real vLLM as recap's own child: `vllm` on PATH, or the one that RECAP_TEST_VLLM names."""

import asyncio
import os
import threading

from recap.engines.fleet import Fleet
from recap.engines.interface import Request
from recap.engines.usage import counting
from recap.settings.engine import EngineSettings


class Served:
    def __init__(self, model, **settings):
        command = os.environ.get("RECAP_TEST_VLLM", "vllm")
        self.fleet = Fleet(EngineSettings(engine="vllm", vllm_command=command, **settings))
        self._model = model
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.engine = self.wait(self.fleet.engine(self._model))
        self.wait(self.fleet.preflight())
        self.transport = self.engine.running.transport
        return self

    def __exit__(self, *_):
        self.wait(self.fleet.__aexit__())

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def generate(self, *arguments, **fields):
        return self.wait(self.engine.generate(Request(*arguments, **fields)))

    def usage(self, *coroutines):
        """What the coroutines cost, run all at once."""

        async def counted():
            with counting() as usage:
                await asyncio.gather(*coroutines)
            return usage

        return self.wait(counted())
