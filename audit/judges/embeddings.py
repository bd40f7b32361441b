"""SigLIP 2's embeddings of images and texts, in one space."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recap.data.hub import hub_file
from recap.data.images import open_image
from recap.errors import UsageError, require_extra

log = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

SIGLIP = "google/siglip2-base-patch16-224"
SIDE = 224
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_TOKENS = 64  # it was trained on lower-case texts padded to this length
_BATCH = {"cpu": 8, "mps": 32, "cuda": 64}
_LOADING = threading.Lock()


def fetch_embedder() -> Path:
    """Find the model's folder: RECAP_SIGLIP if that is set, or else a download from the hub."""
    require_extra("local", "The embedding judge", "torch", "transformers")
    if not (copy := os.environ.get("RECAP_SIGLIP")):
        return [hub_file(SIGLIP, name) for name in _FILES][-1].parent
    if missing := [name for name in _FILES if not Path(copy, name).is_file()]:
        raise UsageError(f"RECAP_SIGLIP must be a copy of {SIGLIP}, but {copy} lacks {missing[0]}.")
    return Path(copy)


def open_picture(image: bytes) -> Image.Image:
    """Decode an image to the square that the model sees."""
    return _square(open_image(image, 3 * SIDE))


def _square(picture: Image.Image) -> Image.Image:
    return picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def embedder() -> "Embedder":
    """Return this process's embedder, loading it on the first call."""
    with _LOADING:
        return _loaded()


@cache
def _loaded() -> "Embedder":
    return Embedder(fetch_embedder())


class Embedder:
    """Gives one unit row for each input, so that a product of two rows is their cosine."""

    def __init__(self, folder: Path) -> None:
        import torch
        from tokenizers import Tokenizer

        self._folder = folder
        self._lock = threading.Lock()
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(_TOKENS)
        self._tokenizer.enable_padding(length=_TOKENS, pad_id=0)
        self._model: Any = None
        self.device = "cpu"
        if torch.cuda.is_available():
            self.device = "cuda"
        elif torch.backends.mps.is_available():
            self.device = "mps"

    def images(self, pictures: Sequence[Image.Image]) -> Vectors:
        """Embed RGB pictures of any size."""
        return self._embed(_pixels(pictures), lambda model, batch: _see(model, batch).pooler_output)

    def regions(self, picture: Image.Image) -> Vectors:
        """Embed a picture, and then each of its 196 patches in that context, in one pass."""

        def embed(model: Any, batch: Any) -> Any:
            import torch

            seen = _see(model, batch)
            patches = model.vision_model.head(seen.last_hidden_state.transpose(0, 1))
            return torch.cat([seen.pooler_output, patches])

        return self._embed(_pixels([picture]), embed)

    def texts(self, texts: Sequence[str]) -> Vectors:
        """Embed the first 64 tokens of each text."""
        plain = [text.lower().encode(errors="replace").decode() for text in texts]
        ids = [encoded.ids for encoded in self._tokenizer.encode_batch(plain)]
        return self._embed(np.array(ids), lambda model, ids: model.text_model(ids).pooler_output)

    def _embed(self, inputs: NDArray[Any], embed: Callable[[Any, Any], Any]) -> Vectors:
        with self._lock:
            try:
                return self._in_batches(inputs, embed)
            except RuntimeError as error:  # a model server may hold all of the card
                if self.device == "cpu" or "out of memory" not in str(error):
                    raise
                log.warning("The GPU has no room for %s, so it runs on the CPU.", SIGLIP)
                self.device, self._model = "cpu", None
                return self._in_batches(inputs, embed)

    def _in_batches(self, inputs: NDArray[Any], embed: Callable[[Any, Any], Any]) -> Vectors:
        import torch

        if self._model is None:
            self._model = self._load()
        if not len(inputs):
            return np.empty((0, self._model.config.vision_config.hidden_size), np.float32)
        batches = torch.from_numpy(inputs).split(_BATCH[self.device])
        with torch.inference_mode():
            rows = [embed(self._model, batch.to(self.device)) for batch in batches]
            unit = torch.nn.functional.normalize(torch.cat(rows).float(), dim=1)
        return np.asarray(unit.cpu())

    def _load(self) -> Any:
        import torch
        import transformers

        from recap.engines.local import cpu

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        dtype = cpu.fastest_dtype() if self.device == "cpu" else torch.float16
        model = transformers.AutoModel.from_pretrained(self._folder, dtype=dtype).eval()
        if self.device == "cpu":  # the pooling head reads its weights itself, so it is left alone
            cpu.speed_up(model.text_model)
            head, model.vision_model.head = model.vision_model.head, None
            cpu.speed_up(model.vision_model)
            model.vision_model.head = head
        return model.to(self.device)


def _pixels(pictures: Sequence[Image.Image]) -> NDArray[np.uint8]:
    return np.array([np.asarray(_square(picture)) for picture in pictures])


def _see(model: Any, pixels: Any) -> Any:
    return model.vision_model((pixels.permute(0, 3, 1, 2) / 127.5 - 1).to(model.dtype))
