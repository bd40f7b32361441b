"""A `vllm serve` child on loopback, started and stopped by recap."""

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
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from recap.engines import supervisor
from recap.engines.hardware import Hardware
from recap.engines.models import model_preset
from recap.engines.transport import Transport
from recap.errors import RunError
from recap.settings.engine import EngineSettings

log = logging.getLogger(__name__)

START_SECONDS = 3600  # the first start also downloads the weights


def find_vllm(command: str) -> str | None:
    """The program on PATH, or else beside this Python, as in a venv that is not activated."""
    return shutil.which(command) or shutil.which(command, path=Path(sys.executable).parent)


def serve_arguments(
    model: str, revision: str | None, hardware: Hardware, memory_share: float, max_side: int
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
    if hardware.device == "cuda":
        return [*arguments, "--gpu-memory-utilization", f"{memory_share:.2f}"]
    return [*arguments, "--dtype", "bfloat16", "--enforce-eager", "--block-size", "32"]


def serve_environment(key: str, hardware: Hardware) -> dict[str, str]:
    on_cpu = {"VLLM_CPU_KVCACHE_SPACE": "2", "VLLM_CPU_NUM_OF_RESERVED_CPU": "0"}
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return {
        **(on_cpu if hardware.device != "cuda" else {}),
        **os.environ,
        "VLLM_API_KEY": key,  # not an argument, which every user could read in `ps`
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": loopback,
    }


@asynccontextmanager
async def vllm_server(
    arguments: list[str], settings: EngineSettings, hardware: Hardware
) -> AsyncIterator[Transport]:
    key, port = secrets.token_urlsafe(24), _free_port()
    program = find_vllm(settings.vllm_command) or settings.vllm_command
    command = [program, *arguments, "--port", str(port), *settings.vllm_arg]
    with tempfile.NamedTemporaryFile(prefix="recap-vllm-", suffix=".log", delete=False) as output:
        child = subprocess.Popen(
            [sys.executable, "-I", supervisor.__file__, *command],
            env=serve_environment(key, hardware),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C reaches only recap, which saves its work first
        )
    log_file = Path(output.name)
    log.info("Starting vLLM, which can take minutes. Its log: %s", log_file)

    def check_alive() -> None:
        if child.poll() is not None:
            raise RunError(f"vLLM stopped: {_last_error(log_file)} Its log: {log_file}")

    url = f"http://127.0.0.1:{port}/v1"
    try:
        async with aclosing(Transport([url], key, settings.timeout, check_alive)) as transport:
            deadline = time.monotonic() + START_SECONDS
            while not await _is_up(transport):
                check_alive()
                if time.monotonic() > deadline:
                    raise RunError(f"vLLM did not start within an hour. Its log: {log_file}")
                await asyncio.sleep(0.25)
            yield transport
    finally:
        crashed = child.poll() is not None
        await asyncio.to_thread(child.communicate)
        if not crashed:
            log_file.unlink()


async def _is_up(transport: Transport) -> bool:
    try:
        return bool(await transport.served_models())
    except RunError:
        return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _last_error(log_file: Path) -> str:
    """The root cause: vLLM's own last line only points further up."""
    text = log_file.read_text(errors="replace")
    causes = [c for c in re.findall(r"\w*[Ee]rror: .*", text) if "root cause" not in c]
    return (causes or text.strip().splitlines() or ["it printed nothing"])[-1].rstrip(".") + "."
