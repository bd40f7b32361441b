"""`vllm serve` children on loopback, one for each replica, started and stopped by recap."""

import asyncio
import json
import logging
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from recap.data.files import read_if_there
from recap.engines import supervisor
from recap.engines.hardware import CUDA_13_DRIVER, USABLE_SHARE, Hardware
from recap.engines.models import model_preset
from recap.engines.placement import Placement
from recap.engines.transport import Transport
from recap.engines.vllm_cache import MATCH_UNIT
from recap.engines.vllm_log import cause_of_death
from recap.errors import EngineDied, RunError
from recap.settings.engine import EngineSettings

log = logging.getLogger(__name__)

START_SECONDS = 3600
_EAGER_BELOW_GB = 14  # CUDA graphs would take too much of so small a card's cache
_LARGE_CARD_GB = 70
# These kernels are compiled at the first start, which needs a recent CUDA toolkit.
_COMPILED_KERNELS = (
    *("VLLM_USE_FLASHINFER_SAMPLER", "VLLM_USE_DEEP_GEMM", "VLLM_ALLREDUCE_USE_FLASHINFER"),
    "VLLM_BLOCKSCALE_FP8_GEMM_FLASHINFER",
)


def find_vllm(command: str) -> str | None:
    """Find the program on PATH, or else beside this Python, as in a venv that is not activated."""
    return shutil.which(command) or shutil.which(command, path=Path(sys.executable).parent)


def serve_arguments(
    model: str,
    revision: str | None,
    hardware: Hardware,
    placement: Placement,
    max_side: int,
    recurrent: bool = False,
) -> list[str]:
    """Choose the arguments of `vllm serve`. A `recurrent` model has linear-attention layers."""
    arguments = [
        *("serve", model, "--host", "127.0.0.1"),
        *("--limit-mm-per-prompt", json.dumps({"image": 1, "video": 0, "audio": 0})),
        *("--mm-processor-kwargs", json.dumps(model_preset(model).processor_arguments(max_side))),
        *("--generation-config", "vllm"),
        *("--max-model-len", str(3072 + max_side**2 // 28**2)),
        *("--max-num-seqs", str(placement.sequences)),
        "--enable-prefix-caching",
        "--enable-prompt-tokens-details",
        "--disable-uvicorn-access-log",
    ]
    if revision:
        arguments += ["--revision", revision]
    if (gpus := len(placement.replicas[0])) > 1:
        arguments += ["--tensor-parallel-size", str(gpus)]
    if recurrent:  # FlashInfer's prefill needs the CUDA toolkit too
        arguments += ["--prefix-match-unit", str(MATCH_UNIT), "--gdn-prefill-backend", "triton"]
    if hardware.device != "cuda":
        arguments += ["--dtype", "bfloat16" if recurrent else _cpu_dtype(), "--enforce-eager"]
        # A seeded request that is read in chunks crashes the CPU build.
        return arguments + ["--no-enable-chunked-prefill", "--block-size", "32"] * (not recurrent)
    share = placement.gb / hardware.gpu_gb if hardware.gpu_gb else USABLE_SHARE
    return [
        *arguments,
        *("--gpu-memory-utilization", f"{int(share * 1000) / 1000:.3f}"),
        *("--max-num-batched-tokens", "8192" if hardware.gpu_gb > _LARGE_CARD_GB else "2048"),
        *["--enforce-eager"] * (hardware.gpu_gb < _EAGER_BELOW_GB),
    ]


def serve_environment(
    program: str, key: str, hardware: Hardware, cards: Sequence[int]
) -> dict[str, str]:
    on_gpu = {"CUDA_VISIBLE_DEVICES": ",".join(hardware.visible[card] for card in cards)}
    on_cpu = {"VLLM_CPU_KVCACHE_SPACE": "2", "VLLM_CPU_NUM_OF_RESERVED_CPU": "0"}
    tools = str(Path(program).resolve().parent)  # `ninja` is there
    return {
        **(dict.fromkeys(_COMPILED_KERNELS, "0") if hardware.device == "cuda" else on_cpu),
        **os.environ,
        **(on_gpu if hardware.device == "cuda" else {}),
        "PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), tools]),
        "VLLM_API_KEY": key,  # not an argument, which every user could read in `ps`
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }


class _Child:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        port = _free_port()
        self.url = f"http://127.0.0.1:{port}/v1"
        with tempfile.NamedTemporaryFile(prefix="recap-vllm-", suffix=".log", delete=False) as file:
            self.process = subprocess.Popen(
                [sys.executable, "-I", supervisor.__file__, *command, "--port", str(port)],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                start_new_session=True,  # Ctrl-C reaches only recap, which saves its work first
            )
        self.log_file = Path(file.name)

    def death(self) -> str | None:
        if self.process.poll() is None:
            return None
        cause = cause_of_death(self.log_file.read_text(errors="replace"), self.process.returncode)
        return f"vLLM stopped: {cause} Its log: {self.log_file}"

    def stop(self) -> None:
        crashed = self.process.poll() is not None
        self.process.communicate()
        if not crashed:
            self.log_file.unlink()


@asynccontextmanager
async def vllm_server(
    arguments: list[str],
    settings: EngineSettings,
    hardware: Hardware,
    replicas: Sequence[Sequence[int]] = ((0,),),
) -> AsyncIterator[Transport]:
    """Start every replica. After that, the work goes on for as long as one lives."""
    key = secrets.token_urlsafe(24)
    program = find_vllm(settings.vllm_command) or settings.vllm_command
    command = [program, *arguments, *settings.vllm_arg]
    environments = [serve_environment(program, key, hardware, cards) for cards in replicas]
    try:
        children = await _start_all(command, environments, key)
    except EngineDied as error:
        if not (most := re.search(r"max_num_seqs to at most ([1-9]\d*)", str(error))):
            raise EngineDied(f"{error}{_driver_advice(hardware)}") from None
        log.warning("vLLM has room for only %s requests at once, so it starts again.", most[1])
        children = await _start_all([*command, "--max-num-seqs", most[1]], environments, key)
    living = list(children)

    def check_alive() -> None:
        for child in list(living):
            if death := child.death():
                if len(living) == 1:
                    raise EngineDied(death)
                living.remove(child)
                log.warning("Going on without one replica. %s", death)

    try:
        urls = [child.url for child in children]
        async with aclosing(Transport(urls, key, settings.timeout, check_alive)) as transport:
            yield transport
    finally:
        await _stop_all(children)


async def _start_all(
    command: list[str], environments: Sequence[dict[str, str]], key: str
) -> list[_Child]:
    children: list[_Child] = []
    try:
        children.extend(_Child(command, environment) for environment in environments)
        log.info("Starting vLLM, which can take minutes. Its log: %s", children[0].log_file)
        for child in children:
            await _wait_until_up(child, key)
    except BaseException:
        await _stop_all(children)
        raise
    return children


async def _stop_all(children: Sequence[_Child]) -> None:
    await asyncio.gather(*(asyncio.to_thread(child.stop) for child in children))


def _driver_advice(hardware: Hardware) -> str:
    major = hardware.driver.partition(".")[0]
    if not (major.isdecimal() and int(major) < CUDA_13_DRIVER):
        return ""
    return (
        f"\nThe NVIDIA driver is {hardware.driver}, and vLLM's default wheel needs "
        f"{CUDA_13_DRIVER} or later: update the driver, or install vLLM's build for CUDA 12."
    )


async def _wait_until_up(child: _Child, key: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    async with aclosing(Transport([child.url], key, 30)) as transport:
        while time.monotonic() < deadline:
            with suppress(RunError):
                if await transport.served_models():
                    return
            if death := child.death():
                raise EngineDied(death)
            await asyncio.sleep(0.25)
    raise RunError(f"vLLM did not start within an hour. Its log: {child.log_file}")


def _cpu_dtype() -> str:
    """Choose bfloat16 where the processor has it. Emulated, it is several times slower."""
    features = read_if_there(Path("/proc/cpuinfo")) or b""
    return "bfloat16" if b"bf16" in features else "float32"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
