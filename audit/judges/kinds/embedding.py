"""SigLIP 2 as a judge of objects and attributes, whatever their words.

Each of an image's 196 patches gets an embedding of its own, so a small thing is found without
crops. In each patch a claim competes with the common things of configs/things.toml.
"""

import hashlib
import threading
import zlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recap.audit.claims.claim import Claim
from recap.audit.claims.phrasing import indefinite
from recap.audit.judges.blind_spots import is_a_part
from recap.audit.judges.embeddings import SIGLIP, Vectors, embedder, fetch_embedder, open_picture
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.presets import JudgePreset
from recap.audit.judges.scorer import Specialist
from recap.audit.judges.survey import MATCH, MOST_PROMINENT, PROMINENT, things
from recap.audit.judges.verdict import Thresholds
from recap.engines.models import model_preset

WORDING = "a photo of {}."
_SCALE = 112.0  # the model's own, from cosine to logit
_SOFTNESS = 2.0  # of the competition; at 1 a near synonym would crowd a true claim out
_IMAGES_KEPT = 1024  # 300 KB each; a LoRA set fits
_TEXTS_KEPT = 50_000
_LEAST_AREA, _LEAST_VOTE, _LEAST_LEAD = 0.07, 0.25, -1.5  # of a prominent thing

# Logistic regressions on labelled COCO photos, each ending in its constant.
_OBJECT = (0.54, 0.18, 3.83)  # the lead in the best patch, and in the whole image
_ATTRIBUTE = (0.25, 0.55, -0.78)  # the lead in the best patch, and its gain over the bare thing

_LOCK = threading.Lock()
_images: OrderedDict[bytes, NDArray[np.float16]] = OrderedDict()


class EmbeddingScorer(Specialist):
    kind = "embedding"
    model = SIGLIP
    family = "siglip"
    names = ("siglip",)
    needs = ("torch", "transformers")
    limits = "It checks only whole things and their attributes: no counts, places or body parts."
    surveys = True
    # Its "no" is sparing, since long captions name small parts that it cannot make out.
    preset = JudgePreset(
        {
            "object": Thresholds(0.0726, 0.2, 0.635, even_at=0.657),
            "attribute": Thresholds(0.0172, 0.1, 0.5, even_at=0.4),
        },
        human_risk=0.015,
        cpu_seconds=(0.3, 0.04),
    )
    version = f"{SIGLIP} {WORDING} {_SOFTNESS} {_OBJECT} {_ATTRIBUTE} {_LEAST_AREA}"

    @classmethod
    def fetch(cls) -> object:
        return fetch_embedder()

    @classmethod
    def joins_auto(cls, models: int, served: bool) -> bool:
        return True  # even beside two models, since only it gives match and coverage

    @classmethod
    def steers_beside(cls, model: JudgeSpec, in_a_run: bool) -> bool:
        return model_preset(model.model).small

    async def identity(self) -> str:
        phrases = "\n".join(thing.phrase for thing in things())
        return f"{self.version} {zlib.crc32(phrases.encode()):x}"

    def question(self, claim: Claim) -> str | None:
        """Put the phrase, and for an attribute the bare thing too, after tabs."""
        if is_a_part(claim.noun):
            return None
        is_attribute = claim.type == "attribute"
        bare = indefinite(claim.target, claim.noun or claim.target) if is_attribute else ""
        return "\t".join(" ".join(part.split()) for part in ("claim", claim.phrase, bare))

    def answer(self, image: bytes, questions: Sequence[str]) -> list[float]:
        regions = regions_of(image)
        common, crowd = _competition(regions)
        texts = [text for question in questions for text in _texts(question)]
        vectors = dict(zip(texts, text_vectors(texts), strict=True))

        def score(question: str) -> float:
            if question.startswith(PROMINENT):
                return _prominent(common, crowd)[int(question.removeprefix(PROMINENT))]
            if question.startswith(MATCH):
                return float(regions[0] @ vectors[_texts(question)[0]])
            lead, *bare = (_SCALE * regions @ vectors[text] - crowd for text in _texts(question))
            if bare:
                return float(_chance(_ATTRIBUTE, lead.max(), lead.max() - bare[0].max()))
            return float(_chance(_OBJECT, lead.max(), lead[0]))

        return [score(question) for question in questions]


KIND = EmbeddingScorer


def regions_of(image: bytes) -> Vectors:
    """Embed the whole image and then its patches, unless that was done lately."""
    key = hashlib.sha256(image).digest()
    with _LOCK:
        if key not in _images:
            _images[key] = embedder().regions(open_picture(image)).astype(np.float16)
        _images.move_to_end(key)
        if len(_images) > _IMAGES_KEPT:
            _images.popitem(last=False)
        return _images[key].astype(np.float32)


def text_vectors(texts: Sequence[str]) -> Vectors:
    """Embed texts, each only once."""
    with _LOCK:
        if len(known_texts()) > _TEXTS_KEPT:
            known_texts.cache_clear()
        known = known_texts()
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, embedder().texts(new), strict=True))
        return np.array([known[text] for text in texts])


def object_chances(regions: Vectors) -> Vectors:
    """Give the chance that each of `things()` is in an image."""
    common, crowd = _competition(regions)
    lead = common - crowd[:, None]
    return np.asarray(_chance(_OBJECT, lead.max(axis=0), lead[0]), np.float32)


@cache
def known_texts() -> dict[str, Vectors]:
    """Hold texts' embeddings, starting with those that scripts/build_judge_things.py stored."""
    with (files("recap.configs") / "things.npz").open("rb") as file, np.load(file) as stored:
        vectors = stored["vectors"].astype(np.float32)
        return dict(zip(stored["texts"].tolist(), vectors, strict=True))


def _competition(regions: Vectors) -> tuple[Vectors, Vectors]:
    """Give each region's logit for each common thing, and the soft maximum of those."""
    common = _SCALE * regions @ text_vectors([WORDING.format(t.phrase) for t in things()]).T
    return common, _SOFTNESS * np.logaddexp.reduce(common / _SOFTNESS, axis=1)


def _chance(weights: tuple[float, float, float], first: Any, second: Any) -> Any:
    return 1 / (1 + np.exp(-(weights[0] * first + weights[1] * second + weights[2])))


def _texts(question: str) -> list[str]:
    if question.startswith(PROMINENT):
        return []
    if question.startswith(MATCH):
        return [question.removeprefix(MATCH)]
    return [WORDING.format(phrase) for phrase in question.split("\t")[1:] if phrase]


def _prominent(common: Vectors, crowd: Vectors) -> list[int]:
    """Let each patch vote for the thing that it shows, and rank the things by area."""
    patches = common[1:]
    votes = np.exp(patches - np.logaddexp.reduce(patches, axis=1, keepdims=True))
    area = (votes * (votes > _LEAST_VOTE)).mean(axis=0)
    area[(common - crowd[:, None]).max(axis=0) < _LEAST_LEAD] = 0
    largest = np.argsort(-area)[:MOST_PROMINENT]
    return [int(place) if area[place] >= _LEAST_AREA else -1 for place in largest]
