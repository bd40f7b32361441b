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
from recap.engines.hardware import Hardware
from recap.engines.models import model_preset
from recap.engines.transport import Transport
from recap.errors import EngineDied, RunError
from recap.settings.engine import EngineSettings

log = logging.getLogger(__name__)

START_SECONDS = 3600  # the first start also downloads the weights


def find_vllm(command: str) -> str | None:
    """The program on PATH, or else beside this Python, as in a venv that is not activated."""
    return shutil.which(command) or shutil.which(command, path=Path(sys.executable).parent)


def serve_arguments(
    model: str,
    revision: str | None,
    hardware: Hardware,
    memory_share: float,
    max_side: int,
    gpus: int = 1,
) -> list[str]:
    arguments = [
        *("serve", model, "--host", "127.0.0.1"),
        *("--limit-mm-per-prompt", json.dumps({"image": 1, "video": 0, "audio": 0})),
        *("--mm-processor-kwargs", json.dumps(model_preset(model).processor_arguments(max_side))),
        *("--generation-config", "vllm"),
        *("--max-model-len", str(3072 + max_side**2 // 28**2)),
        "--enable-prefix-caching",
        "--enable-prompt-tokens-details",
        "--disable-uvicorn-access-log",
    ]
    if revision:
        arguments += ["--revision", revision]
    if gpus > 1:
        arguments += ["--tensor-parallel-size", str(gpus)]
    if hardware.device == "cuda":
        return [*arguments, "--gpu-memory-utilization", f"{memory_share:.2f}"]
    arguments.append("--no-enable-chunked-prefill")  # on a CPU, a seeded request would crash it
    return [*arguments, "--dtype", _cpu_dtype(), "--enforce-eager", "--block-size", "32"]


def serve_environment(key: str, hardware: Hardware, cards: Sequence[int]) -> dict[str, str]:
    on_gpu = {"CUDA_VISIBLE_DEVICES": ",".join(hardware.visible[card] for card in cards)}
    on_cpu = {"VLLM_CPU_KVCACHE_SPACE": "2", "VLLM_CPU_NUM_OF_RESERVED_CPU": "0"}
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return {
        **(on_cpu if hardware.device != "cuda" else {}),
        **os.environ,
        **(on_gpu if hardware.device == "cuda" else {}),
        "VLLM_API_KEY": key,  # not an argument, which every user could read in `ps`
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": loopback,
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
        return f"vLLM stopped: {_last_error(self.log_file)} Its log: {self.log_file}"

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
    """All replicas have to start. After that, the work goes on for as long as one lives."""
    key = secrets.token_urlsafe(24)
    program = find_vllm(settings.vllm_command) or settings.vllm_command
    command = [program, *arguments, *settings.vllm_arg]
    children = [_Child(command, serve_environment(key, hardware, cards)) for cards in replicas]
    living = list(children)

    def check_alive() -> None:
        for child in list(living):
            if death := child.death():
                if len(living) == 1:
                    raise EngineDied(death)
                living.remove(child)
                log.warning("Going on without one replica. %s", death)

    try:
        log.info("Starting vLLM, which can take minutes. Its log: %s", children[0].log_file)
        for child in children:
            await _wait_until_up(child, key)
        urls = [child.url for child in children]
        async with aclosing(Transport(urls, key, settings.timeout, check_alive)) as transport:
            yield transport
    finally:
        await asyncio.gather(*(asyncio.to_thread(child.stop) for child in children))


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
    """Emulated, bfloat16 is several times slower than float32."""
    features = read_if_there(Path("/proc/cpuinfo")) or b""
    return "bfloat16" if b"bf16" in features else "float32"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _last_error(log_file: Path) -> str:
    """The root cause: vLLM's own last line only points further up."""
    text = log_file.read_text(errors="replace")
    causes = [c for c in re.findall(r"\w*[Ee]rror: .*", text) if "root cause" not in c]
    return (causes or text.strip().splitlines() or ["it printed nothing"])[-1].rstrip(".") + "."
