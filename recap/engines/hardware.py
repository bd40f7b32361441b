"""The accelerators of this machine, found without importing torch."""

import os
import platform
import subprocess
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda", "mps"]
    name: str = "the CPU"
    gpu_gb: float = 0.0  # of each GPU
    visible: tuple[str, ...] = ("0",)  # as CUDA_VISIBLE_DEVICES names them
    cards: tuple[int, ...] = (0,)  # the places in `visible` of those that recap uses


def detect() -> Hardware:
    """Of unequal cards only the largest are used, so that one for the display is left alone."""
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return Hardware("mps", "Apple silicon", memory / 2e9)  # the system needs the other half
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is not None and chosen.strip() in ("", "-1"):
        return Hardware("cpu")
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.total,name", "--format=csv,noheader"]
    try:
        answer = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL, timeout=30)
        rows = [line.strip().split(", ", 3) for line in answer.strip().splitlines()]
        visible = chosen.replace(" ", "").split(",") if chosen else [row[0] for row in rows]
        found = [_row_of(card, rows) for card in visible]
        sizes = [float(row[2].split()[0]) * 2**20 / 1e9 if row else 0.0 for row in found]
        largest = found[sizes.index(max(sizes))]
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return Hardware("cpu")
    if not largest:
        return Hardware("cpu")
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # so CUDA counts as nvidia-smi does
    cards = tuple(place for place, size in enumerate(sizes) if size > 0.9 * max(sizes))
    return Hardware("cuda", largest[3], min(sizes[card] for card in cards), tuple(visible), cards)


def _row_of(card: str, rows: list[list[str]]) -> list[str] | None:
    """By its index, or the start of its UUID."""
    named = (row for row in rows if card == row[0] or (len(card) > 4 and row[1].startswith(card)))
    return next(named, None)
