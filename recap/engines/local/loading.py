"""Puts a model on the device, in the precision that suits it."""

import re
import sys
from typing import Any

import torch
import transformers

from recap.engines.hardware import CUDA_13_DRIVER, Hardware
from recap.engines.local import cpu
from recap.engines.models import DEFAULT_MAX_SIDE, model_preset
from recap.errors import RunError, UsageError

CUDA_TORCH = (
    "pip install --force-reinstall torch torchvision "
    "--index-url https://download.pytorch.org/whl/cu130"
)


def load_model(
    name: str, revision: str | None, hardware: Hardware, max_side: int = DEFAULT_MAX_SIDE
) -> tuple[Any, Any]:
    """Load the model and its processor."""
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
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise RunError(f"{name} does not fit on {hardware.name}: choose a smaller model.") from None
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        raise UsageError(f"Cannot load {name} as a vision-language model: {reason}") from None
    if hardware.device == "cpu":
        cpu.speed_up(model)
    return model.eval(), processor


def is_out_of_memory(error: BaseException) -> bool:
    """Recognise a failed allocation. MPS, cuBLAS and the CPU raise a plain RuntimeError."""
    wordings = r"out of memory|ALLOC_FAILED|can't allocate memory|not enough memory|buffer size"
    plain = isinstance(error, RuntimeError) and re.search(wordings, str(error))
    return bool(plain) or isinstance(error, torch.OutOfMemoryError | MemoryError)


def device_arguments(hardware: Hardware) -> dict[str, Any]:
    """Say where the weights go. On several cards, each holds some of the layers."""
    if hardware.device != "cuda":
        return {"device_map": hardware.device}
    if len(hardware.cards) == 1:
        return {"device_map": f"cuda:{hardware.cards[0]}"}
    room = int(hardware.usable_gb * 1e9)
    return {"device_map": "balanced", "max_memory": dict.fromkeys(hardware.cards, room)}


def prepare_device(hardware: Hardware) -> torch.dtype:
    if hardware.device == "cpu":
        return cpu.fastest_dtype()
    if hardware.device == "mps":
        return torch.bfloat16
    if not torch.cuda.is_available():
        problem = f"is CPU-only: run `{CUDA_TORCH}`"
        if torch.version.cuda:
            problem = (
                f"is built for CUDA {torch.version.cuda} and cannot reach it with driver "
                f"{hardware.driver or '?'}: update the driver (CUDA 13 needs {CUDA_13_DRIVER})"
            )
        raise UsageError(
            f"This machine has an {hardware.name}, but the installed torch {problem}, "
            "or set CUDA_VISIBLE_DEVICES=-1 to use the CPU."
        )
    # Past this, Windows would spill into system memory and crawl; an error lets the batch shrink.
    for card in hardware.cards:
        free, total = torch.cuda.mem_get_info(card)
        ours = free + torch.cuda.memory_reserved(card)
        torch.cuda.set_per_process_memory_fraction(min(1.0, 0.97 * ours / total), card)
    torch.cuda.set_device(hardware.cards[0])  # for this thread, which owns the model
    native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native_bfloat16 else torch.float16
