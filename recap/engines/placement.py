"""Which models fit a machine, which GPUs each gets, and how much of their memory."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from recap.engines.hardware import CONTEXT_GB, Hardware
from recap.errors import UsageError
from recap.presets import preset

FEWEST_SEQUENCES = 16  # a cache that holds fewer running requests is not a useful one
MOST_SEQUENCES = 512
_SEQUENCES_BESIDE_OTHERS = 32  # if the captioner would get fewer, models take turns
_UNKNOWN_SEQUENCES = 64
_OTHER_JUDGES_GB = 1.5  # for those that run in recap's own process
_ROOMY_CARD_GB = 20

_BILLIONS = re.compile(r"(?i)(?<![a-z\d.])(\d+(?:\.\d+)?)b(?![a-z])")
_GB_A_BILLION = {"awq|gptq|int4|fp4|4bit": 0.6, "fp8|int8|8bit": 1.05, "": 2.05}


@dataclass(frozen=True)
class Footprint:
    """The memory that a model takes on each of `width` GPUs."""

    weights_gb: float
    sequence_mb: float = 0.0  # 0 if the model is known only by its name
    width: int = 1
    vllm: bool = True

    @property
    def fixed_gb(self) -> float:
        """The weights, with an allowance for activations and CUDA graphs."""
        weights = self.weights_gb / self.width
        return weights * 1.025 + 1.2 if self.vllm and self.sequence_mb else weights * 1.15

    @property
    def sequence_gb(self) -> float:
        """One running request's cache, and the sampler's copies of its logits."""
        return (self.sequence_mb / self.width + 6) / 1000

    def gb(self, sequences: int = FEWEST_SEQUENCES) -> float:
        """Add a useful cache: for so many requests, and at least a tenth of the weights."""
        cache = max(sequences * self.sequence_gb, self.weights_gb / self.width / 10)
        return self.fixed_gb + (cache if self.vllm and self.sequence_mb else 0)

    def sequences_in(self, gb: float) -> int:
        if not self.sequence_mb:
            return _UNKNOWN_SEQUENCES
        return max(4, min(MOST_SEQUENCES, int((gb - self.fixed_gb) / self.sequence_gb + 1e-6)))


@dataclass(frozen=True)
class Placement:
    replicas: tuple[tuple[int, ...], ...] = ((0,),)  # the cards of each copy of the model
    share: float = 0.0  # of each card's usable memory; 1 if models take turns
    gb: float = 0.0  # on each card
    sequences: int = FEWEST_SEQUENCES  # the requests that a copy on vLLM runs at once

    def describe(self, model: str, hardware: Hardware) -> str:
        count, width = len(self.replicas), len(self.replicas[0])
        copies = f"{count} replica{'s' * (count > 1)}"
        span = "one GPU" if width == 1 else f"{width} GPUs, tensor parallel,"
        memory = f"{self.gb:.0f} GB" if self.gb else "all"
        return f"{model}: {copies} on {span} with {memory} of each {hardware.name}"


def footprint(model: str, width: int = 1, vllm: bool = True) -> Footprint:
    """Look a model up, or else go by a name such as Qwen2.5-VL-72B-Instruct-AWQ."""
    if known := preset("models")["memory"].get(model):
        return Footprint(**known, width=width, vllm=vllm)
    name = re.split(r"[/\\]", model.rstrip("/\\"))[-1]
    billions = max(map(float, _BILLIONS.findall(name)), default=0.0)
    each = next(gb for kind, gb in _GB_A_BILLION.items() if re.search(kind, name, re.I))
    return Footprint(billions * each, width=width, vllm=vllm)


def fits(model: str, hardware: Hardware, vllm: bool) -> bool:
    """Tell whether one GPU holds the model's weights and a useful cache."""
    runs = vllm or not model.endswith("FP8")  # transformers needs extra kernels for it
    return runs and footprint(model, vllm=vllm).gb() <= hardware.usable_gb


def default_captioner(hardware: Hardware, vllm: bool) -> str:
    """Choose the largest model that fits. A GPU that cannot be sized is not taken for a CPU."""
    if hardware.problem:
        raise UsageError(
            f"Cannot tell which GPU this machine has ({hardware.problem}): mend that, or set "
            "CUDA_VISIBLE_DEVICES=-1 to use the CPU."
        )
    if hardware.device == "cuda" and not hardware.gpu_gb:
        raise UsageError(
            f"nvidia-smi does not say how much memory the {hardware.name} has: "
            "choose the models with --config, or with --model and --judge."
        )
    defaults = preset("models")["default"]
    fitting = [model for model in defaults["gpu"] if fits(model, hardware, vllm)]
    return str(fitting[-1] if fitting else defaults["cpu"])


def gpus_needed(model: str, hardware: Hardware, vllm: bool = True) -> int:
    """Count the GPUs that hold a model: a power of two, as its heads have to divide by it."""
    widths = (2**power for power in range(7))
    holding = (w for w in widths if footprint(model, w, vllm).gb() <= hardware.usable_gb)
    return next(holding, 1)


def place(
    models: Sequence[str], hardware: Hardware, tensor_parallel: int | None = None, vllm: bool = True
) -> dict[str, Placement]:
    """Put every model on every GPU: side by side if all fit, and otherwise in turns.

    Side by side, the first model is the captioner, and gets the memory that is left over."""
    if hardware.device == "cpu" or not models:
        return dict.fromkeys(models, Placement())
    cards, room = hardware.cards, hardware.usable_gb
    widths = {m: tensor_parallel or gpus_needed(m, hardware, vllm) for m in models}
    sizes = {m: footprint(m, min(width, len(cards)), vllm) for m, width in widths.items()}
    first, *others = sizes
    shares = {model: sizes[model].gb() for model in others}
    left = room - sum(shares.values()) - CONTEXT_GB * len(others) * vllm
    wanted = sizes[first].gb(_SEQUENCES_BESIDE_OTHERS)
    if not others and room >= _ROOMY_CARD_GB and left - _OTHER_JUDGES_GB >= wanted:
        left -= _OTHER_JUDGES_GB
    together = not others or (left >= wanted and all(size.sequence_mb for size in sizes.values()))
    shares = shares | {first: left} if together else dict.fromkeys(models, room)
    return {
        model: Placement(
            tuple(
                cards[at : at + size.width]
                for at in range(0, len(cards) - size.width + 1, size.width)
            ),
            shares[model] / room - 1e-9 if together and others else 1.0,
            shares[model],
            size.sequences_in(shares[model]) if room else _UNKNOWN_SEQUENCES,
        )
        for model, size in sizes.items()
    }
