"""What recap knows about particular models, and how their files are fetched."""

import re
from pathlib import Path
from typing import Any

import msgspec

from recap.data.hub import hub_file
from recap.errors import RunError, UsageError
from recap.presets import preset

DEFAULT_MAX_SIDE = 1024
_MODEL_FILES = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
_OTHER_FORMATS = ["*/*", "consolidated*"]


class ModelPreset(msgspec.Struct, frozen=True):
    small: bool = False
    processor: dict[str, Any] = {}
    sized_by_pixels: bool = False

    def processor_arguments(self, max_side: int) -> dict[str, Any]:
        size = {"shortest_edge": min(256, max_side) ** 2, "longest_edge": max_side**2}  # in pixels
        return self.processor | ({"size": size} if self.sized_by_pixels else {})


def model_preset(model: str) -> ModelPreset:
    names = model
    if Path(model, "config.json").is_file():  # a folder may have any name
        names += " " + str(_config(Path(model)).get("model_type"))
    entries = (e for e in preset("models")["model"] if re.search(e["match"], names, re.I))
    return msgspec.convert(next(entries, {}), ModelPreset)


def current_revision(model: str) -> str | None:
    """Look up the hub commit that `model` stands for now. A local folder has none."""
    if Path(model).is_dir():
        if not Path(model, "config.json").is_file():
            raise UsageError(f"The folder {model} holds no model: it has no config.json.")
        return None
    return hub_file(model, "config.json").parent.name


def fetch(model: str, revision: str | None) -> Path:
    """Download what is missing of a model, and return its folder."""
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            model, revision=revision, allow_patterns=_MODEL_FILES, ignore_patterns=_OTHER_FORMATS
        )
    except Exception as error:  # its HTTP and Xet clients raise errors of their own
        cause = str(error).strip().partition("\n")[0]
        raise RunError(
            f"Cannot fetch {model} ({type(error).__name__}: {cause}): check the network, the room "
            "in HF_HOME, and `hf auth login` if the model is gated."
        ) from None
    return Path(folder)


def has_recurrent_layers(folder: Path) -> bool:
    """Tell whether a model has linear attention, for which vLLM's cache blocks are very long."""
    config = _config(folder)
    return "linear_attention" in (config.get("text_config", config).get("layer_types") or ())


def _config(folder: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode((folder / "config.json").read_bytes(), type=dict)
    except msgspec.DecodeError as error:
        raise UsageError(f"The config.json in {folder} cannot be read: {error}.") from None
