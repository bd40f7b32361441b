"""What recap knows about particular models, and which one a machine gets by default."""

import re
from pathlib import Path
from typing import Any

import msgspec

from recap.data.hub import hub_file
from recap.engines.hardware import Hardware
from recap.errors import UsageError
from recap.presets import preset

DEFAULT_MAX_SIDE = 1024
USABLE_MEMORY = 0.9  # the share of a GPU that models may take between them


class ModelPreset(msgspec.Struct, frozen=True):
    small: bool = False
    processor: dict[str, Any] = {}
    sized_by_pixels: bool = False

    def processor_arguments(self, max_side: int) -> dict[str, Any]:
        size = {"shortest_edge": min(256, max_side) ** 2, "longest_edge": max_side**2}  # in pixels
        return self.processor | ({"size": size} if self.sized_by_pixels else {})


def model_preset(model: str) -> ModelPreset:
    names = model
    if (config := Path(model, "config.json")).is_file():  # a folder may have any name
        names += " " + str(msgspec.json.decode(config.read_bytes()).get("model_type"))
    entries = (e for e in preset("models")["model"] if re.search(e["match"], names, re.I))
    return msgspec.convert(next(entries, {}), ModelPreset)


def memory_gb(model: str) -> float | None:
    """The GPU memory that a model needs, if it is one that recap knows."""
    needs: dict[str, float] = preset("models")["memory"]
    return needs.get(model)


def default_captioner(hardware: Hardware, vllm: bool) -> str:
    defaults = preset("models")["default"]
    fitting = [
        model
        for model in defaults["gpu"]
        if (memory_gb(model) or 0) <= hardware.gpu_gb * USABLE_MEMORY
        and (vllm or not model.endswith("FP8"))  # transformers needs extra kernels for it
    ]
    return str(fitting[-1] if fitting else defaults["cpu"])


def current_revision(model: str) -> str | None:
    """The hub commit that `model` stands for now; None for a local folder."""
    if Path(model).is_dir():
        if not Path(model, "config.json").is_file():
            raise UsageError(f"The folder {model} holds no model: it has no config.json.")
        return None
    return hub_file(model, "config.json").parent.name
