"""The accelerators of this machine, found without importing torch."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal

CUDA_13_DRIVER = 580  # the oldest that runs the default wheels of vLLM and torch
USABLE_SHARE = 0.92  # of a GPU's memory, for its models together
CONTEXT_GB = 0.6  # CUDA's own, in each process
SMI_SECONDS = 120  # without persistence mode, nvidia-smi wakes each GPU in turn

_QUERY = "index,uuid,memory.total,name,memory.free,driver_version,mig.mode.current"
_SHARES_SYSTEM_MEMORY = re.compile(r"GB10|Thor|Orin|Tegra")
_Row = dict[str, str]


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda", "mps"]
    name: str = "the CPU"
    gpu_gb: float = 0.0  # of each GPU; 0 if it is not known
    visible: tuple[str, ...] = ("0",)  # as CUDA_VISIBLE_DEVICES names them
    cards: tuple[int, ...] = (0,)  # the places in `visible` of those that recap uses
    free_gb: float | None = None  # on the fullest of them
    driver: str = ""
    problem: str = ""  # why a GPU that seems to be there could not be examined

    @property
    def usable_gb(self) -> float:
        """The memory of each GPU that models may take between them."""
        share = self.gpu_gb * USABLE_SHARE
        return share if self.free_gb is None else max(0, min(share, self.free_gb - CONTEXT_GB))


def detect() -> Hardware:
    """Find the GPUs. Of unequal cards only the largest are used, as one may drive the display."""
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return Hardware("mps", "Apple silicon", _system_gb() / 2)  # the system needs the other half
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is not None and chosen.strip() in ("", "-1", "NoDevFiles"):
        return Hardware("cpu")
    try:
        return _nvidia(chosen.replace(" ", "").split(",") if chosen else [])
    except FileNotFoundError:
        has_driver = Path("/dev/nvidiactl").exists()
        problem = "there is an NVIDIA driver, but no nvidia-smi on PATH" * has_driver
    except subprocess.TimeoutExpired:
        problem = f"nvidia-smi gave no answer in {SMI_SECONDS} s"
    except subprocess.CalledProcessError as error:
        said = " ".join(error.output.split())[:200].rstrip(".")
        problem = f"nvidia-smi failed: {said}" * ("No devices were found" not in said)
    except (OSError, LookupError) as error:
        problem = str(error)
    return Hardware("cpu", problem=problem)


def _nvidia(chosen: list[str]) -> Hardware:
    answer = _smi(f"--query-gpu={_QUERY}", "--format=csv,noheader")
    lines = (line.strip().split(", ") for line in answer.splitlines() if line[:1].isdigit())
    rows = [dict(zip_longest(_QUERY.split(","), cells, fillvalue="")) for cells in lines]
    visible = chosen or [row["index"] for row in rows]
    found = [_row_of(card, rows) for card in visible]
    if not rows:
        raise LookupError("nvidia-smi lists no GPU")
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # so CUDA counts as nvidia-smi does
    driver = rows[0]["driver_version"]
    is_whole = all(row and _is_whole(row) for row in found)
    if not is_whole and (part := _mig_device(chosen, driver)):
        return part
    sizes = [_gb(row["memory.total"]) if row else -1.0 for row in found]
    if not (largest := found[sizes.index(max(sizes))]):
        raise LookupError(f"CUDA_VISIBLE_DEVICES={','.join(chosen)} names none of the GPUs")
    cards = tuple(place for place, size in enumerate(sizes) if size >= 0.9 * max(sizes))
    total, name = min(sizes[card] for card in cards), largest["name"]
    frees = [row["memory.free"] for card in cards if (row := found[card])]
    free = min(map(_gb, frees)) if all(text[:1].isdigit() for text in frees) else None
    if not total and _SHARES_SYSTEM_MEMORY.search(name):
        total, free = _system_gb(), _system_gb() / 2
    return Hardware("cuda", name, total, tuple(visible), cards, free, driver)


def _mig_device(chosen: list[str], driver: str) -> Hardware | None:
    """Find the first visible slice of a partitioned GPU. CUDA shows a process only that one."""
    for gpu in re.finditer(r"(?m)^GPU (\d+): (.*?) \(UUID: (.*?)\)((?:\s+MIG .*)+)", _smi("-L")):
        index, name, gpu_uuid, slices = gpu.groups()
        for profile, gb, uuid in re.findall(r"MIG (\S*?(\d+)gb\S*) .*UUID: (.*?)\)", slices):
            names = [card for card in chosen if card in (index, gpu_uuid) or uuid.startswith(card)]
            if names or not chosen:
                visible = tuple(names[:1] or [index])
                return Hardware("cuda", f"{name} MIG {profile}", int(gb), visible, driver=driver)
    return None


def _smi(*arguments: str) -> str:
    command = ["nvidia-smi", *arguments]
    return subprocess.check_output(
        command, text=True, errors="replace", stderr=subprocess.STDOUT, timeout=SMI_SECONDS
    )


def _row_of(card: str, rows: list[_Row]) -> _Row | None:
    """Find a card by its index, or by the start of its UUID."""
    named = (r for r in rows if card == r["index"] or (card[4:] and r["uuid"].startswith(card)))
    return next(named, None)


def _is_whole(row: _Row) -> bool:
    return bool(_gb(row["memory.total"])) and row["mig.mode.current"] != "Enabled"


def _gb(memory: str) -> float:
    """Read "24564 MiB". What nvidia-smi does not know, such as "[N/A]", is 0."""
    mebibytes = re.match(r"\d+", memory)
    return int(mebibytes[0]) * 2**20 / 1e9 if mebibytes else 0.0


def _system_gb() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
