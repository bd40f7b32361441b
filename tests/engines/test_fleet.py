import asyncio
import sys
from contextlib import asynccontextmanager

import pytest

from recap.engines import hardware, turns
from recap.engines.fleet import Fleet
from recap.engines.hardware import Hardware
from recap.engines.interface import Reply, Request
from recap.errors import UsageError
from recap.settings.engine import EngineSettings


@pytest.mark.parametrize(
    ("device", "gpu_gb", "vllm", "kind", "model"),
    [
        ("cpu", 0, True, "transformers", "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"),
        ("cuda", 12.9, False, "transformers", "Qwen/Qwen3.5-4B"),
        ("cuda", 8.6, False, "transformers", "Qwen/Qwen3.5-2B"),
        ("cuda", 25.7, True, "vllm", "Qwen/Qwen3.5-9B"),
        ("cuda", 85.5, False, "transformers", "Qwen/Qwen3.5-9B"),
        ("cuda", 85.5, True, "vllm", "Qwen/Qwen3.5-35B-A3B-FP8"),
        ("cuda", 150.7, True, "vllm", "Qwen/Qwen3.5-35B-A3B"),
        ("mps", 8.6, False, "transformers", "Qwen/Qwen3.5-2B"),
    ],
)
def test_defaults_follow_the_hardware(monkeypatch, device, gpu_gb, vllm, kind, model):
    monkeypatch.setattr(hardware, "detect", lambda: Hardware(device, "card", gpu_gb))
    fleet = Fleet(EngineSettings(vllm_command=sys.executable if vllm else "not-installed"))
    assert (fleet.kind, asyncio.run(fleet.default_model())) == (kind, model)


def test_a_missing_vllm_gets_the_install_command():
    fleet = Fleet(EngineSettings(engine="vllm", vllm_command="not-installed"))
    with pytest.raises(UsageError, match=r'pip install "\.\[vllm\]"'):
        asyncio.run(fleet.engine("any/model"))


@pytest.mark.parametrize(
    ("share", "expected"), [(1.0, ["+a", "-a", "+b", "-b"]), (0.5, ["+a", "+b", "-a", "-b"])]
)
def test_models_that_do_not_fit_together_swap_once_for_all_the_work(monkeypatch, share, expected):
    monkeypatch.setattr(turns, "IDLE_SECONDS", 0.2)
    events = []

    class Slow:
        capacity = 4

        async def generate(self, request):
            await asyncio.sleep(0.005)
            return Reply("", "stop")

    @asynccontextmanager
    async def start(name):
        events.append(f"+{name}")
        yield Slow()
        events.append(f"-{name}")

    async def main():
        device = turns.Turns()
        a, b = (device.add(n, lambda: 4, lambda: share, lambda n=n: start(n)) for n in "ab")

        async def shard(size):
            for model in (a, b):
                for _ in range(size):
                    await model.generate(Request("Hi"))

        await asyncio.gather(*map(shard, (1, 5, 20)))
        await device.aclose()

    asyncio.run(main())
    assert events == expected
