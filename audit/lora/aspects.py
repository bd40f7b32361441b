"""The light, framing and background of an image, as one option of each in alternatives.toml."""

from functools import cache

import msgspec
import numpy as np

from recap.audit.claims.claim import ClaimType
from recap.audit.judges.embeddings import Vectors
from recap.audit.judges.kinds.embedding import regions_of, text_vectors
from recap.audit.lora.pixels import backdrop_colour
from recap.data.images import open_image
from recap.errors import SampleError
from recap.presets import preset
from recap.sample import Read

_SCALE = 112.0  # the model's own, from cosine to logit


class Aspect(msgspec.Struct, frozen=True):
    type: ClaimType
    heads: tuple[str, ...]
    vague: frozenset[str]
    options: tuple[str, ...]
    article: bool = False
    looks: dict[str, tuple[str, ...]] = {}
    sure: float = 1.0


@cache
def aspects() -> dict[str, Aspect]:
    return msgspec.convert(preset("alternatives"), dict[str, Aspect])


def option_shown(name: str, read: Read) -> str | None:
    """Name the option of an aspect that an image shows, or None unless the embeddings are sure."""
    try:
        image = read()
        if name == "background" and (colour := backdrop_colour(open_image(image, 256))):
            return f"{colour} background"
        option, chance = max(chances(name, regions_of(image)[0]).items(), key=lambda one: one[1])
    except (OSError, SampleError):
        return None
    return option if chance >= aspects()[name].sure and option != "none" else None


def chances(name: str, image: Vectors) -> dict[str, float]:
    """Let the looks of an aspect compete for one image's embedding."""
    looks = aspects()[name].looks
    means = np.array([text_vectors(texts).mean(axis=0) for texts in looks.values()])
    logits = _SCALE * means @ image / np.linalg.norm(means, axis=1)
    return dict(zip(looks, np.exp(logits - np.logaddexp.reduce(logits)).tolist(), strict=True))
