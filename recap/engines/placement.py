"""Which GPUs each model gets, and how much of their memory."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from recap.engines.hardware import Hardware
from recap.engines.models import USABLE_MEMORY, memory_gb

_BILLIONS = re.compile(r"(?i)(?<![a-z\d.])(\d+(?:\.\d+)?)b(?![a-z])")
_GB_A_BILLION = {"awq|gptq|int4|fp4|4bit": 0.7, "fp8|int8|8bit": 1.2, "": 2.4}


@dataclass(frozen=True)
class Placement:
    replicas: tuple[tuple[int, ...], ...]  # the cards of each copy of the model
    share: float  # of each card's usable memory

    def describe(self, model: str, hardware: Hardware) -> str:
        count, width = len(self.replicas), len(self.replicas[0])
        copies = f"{count} replica{'s' * (count > 1)}"
        span = "one GPU" if width == 1 else f"{width} GPUs, tensor parallel,"
        memory = self.share * USABLE_MEMORY * hardware.gpu_gb
        return f"{model}: {copies} on {span} with {memory:.0f} GB of each {hardware.name}"


def place(
    models: Sequence[str], hardware: Hardware, tensor_parallel: int | None = None
) -> dict[str, Placement]:
    """Every model runs on every GPU: side by side if all fit, and otherwise in turns."""
    if hardware.device == "cpu":
        return dict.fromkeys(models, Placement(((0,),), 0.0))
    cards = hardware.cards
    widths = {m: min(tensor_parallel or gpus_needed(m, hardware), len(cards)) for m in models}
    needs = {m: (memory_gb(m) or hardware.gpu_gb * widths[m]) / widths[m] for m in models}
    total = sum(needs.values())
    fit_together = total <= hardware.gpu_gb * USABLE_MEMORY
    return {
        model: Placement(
            tuple(cards[at : at + width] for at in range(0, len(cards) - width + 1, width)),
            needs[model] / total - 1e-9 if fit_together else 1.0,
        )
        for model, width in widths.items()
    }


def gpus_needed(model: str, hardware: Hardware) -> int:
    """A power of two, since attention heads have to divide by it."""
    need, width = memory_gb(model) or _guessed_gb(model), 1
    while hardware.gpu_gb and need / width > hardware.gpu_gb * USABLE_MEMORY:
        width *= 2
    return width


def _guessed_gb(model: str) -> float:
    """From a name such as Qwen2.5-VL-72B-Instruct-AWQ; 0 if it gives no size."""
    name = re.split(r"[/\\]", model.rstrip("/\\"))[-1]
    billions = max(map(float, _BILLIONS.findall(name)), default=0.0)
    return billions * next(gb for kind, gb in _GB_A_BILLION.items() if re.search(kind, name, re.I))
