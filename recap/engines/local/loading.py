"""Puts a model on the device, in the precision that suits it."""

import sys
from typing import Any

import torch
import transformers

from recap.engines.hardware import Hardware
from recap.engines.local import cpu
from recap.engines.models import DEFAULT_MAX_SIDE, USABLE_MEMORY, model_preset
from recap.errors import RunError, UsageError

CUDA_TORCH = (
    "pip install --force-reinstall torch torchvision "
    "--index-url https://download.pytorch.org/whl/cu130"
)


def load_model(
    name: str, revision: str | None, hardware: Hardware, max_side: int = DEFAULT_MAX_SIDE
) -> tuple[Any, Any]:
    """The model and its processor."""
    dtype = prepare_device(hardware)
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    source = {"revision": revision, "trust_remote_code": False}
    try:
        processor = transformers.AutoProcessor.from_pretrained(
            name, **source, **model_preset(name).processor_arguments(max_side)
        )
        model = transformers.AutoModelForImageTextToText.from_pretrained(
            name, **source, dtype=dtype, **device_arguments(hardware)
        )
    except torch.OutOfMemoryError:
        raise RunError(f"{name} does not fit on {hardware.name}: choose a smaller model.") from None
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        raise UsageError(f"Cannot load {name} as a vision-language model: {reason}") from None
    if hardware.device == "cpu":
        cpu.speed_up(model)
    return model.eval(), processor


def device_arguments(hardware: Hardware) -> dict[str, Any]:
    """On several cards, each holds some of the layers."""
    if hardware.device != "cuda":
        return {"device_map": hardware.device}
    if len(hardware.cards) == 1:
        return {"device_map": f"cuda:{hardware.cards[0]}"}
    room = int(hardware.gpu_gb * 1e9 * USABLE_MEMORY)
    return {"device_map": "balanced", "max_memory": dict.fromkeys(hardware.cards, room)}


def prepare_device(hardware: Hardware) -> torch.dtype:
    if hardware.device == "cpu":
        return cpu.fastest_dtype()
    if hardware.device == "mps":
        return torch.bfloat16
    if not torch.cuda.is_available():
        problem = "cannot reach it (an old driver?)" if torch.version.cuda else "is CPU-only"
        raise UsageError(
            f"This machine has an {hardware.name}, but the installed torch {problem}: run "
            f"`{CUDA_TORCH}`, or set CUDA_VISIBLE_DEVICES=-1 to use the CPU."
        )
    # Past this, Windows would spill into system memory and crawl; an error lets the batch shrink.
    for card in hardware.cards:
        torch.cuda.set_per_process_memory_fraction(0.95, card)
    torch.cuda.set_device(hardware.cards[0])  # for this thread, which owns the model
    native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native_bfloat16 else torch.float16
