"""The accelerator of this machine, found without importing torch."""

import os
import platform
import subprocess
from dataclasses import dataclass
from functools import cache
from typing import Literal


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda", "mps"]
    name: str = "the CPU"
    gpu_gb: float = 0.0  # of the one GPU that recap uses


@cache
def detect() -> Hardware:
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return Hardware("mps", "Apple silicon", memory / 2e9)  # the system needs the other half
    first_visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if first_visible in ("", "-1"):
        return Hardware("cpu")
    query = ["--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
    try:
        line = subprocess.check_output(
            ["nvidia-smi", f"--id={first_visible}", *query],
            text=True,
            stderr=subprocess.DEVNULL,
            timeout=30,
        )
        name, mebibytes = line.rsplit(",", 1)
        return Hardware("cuda", name, float(mebibytes) * 2**20 / 1e9)
    except (OSError, ValueError, subprocess.SubprocessError):
        return Hardware("cpu")
