"""SigLIP 2 as a judge of objects and attributes, whatever their words.

Each of an image's 196 patches gets an embedding of its own, so a small thing is found without
crops. In each patch a claim competes with the common things of configs/things.toml.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from recap.audit.claims.claim import Claim
from recap.audit.claims.phrasing import indefinite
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


class EmbeddingScorer(Specialist):
    kind = "embedding"
    model = SIGLIP
    family = "siglip"
    names = ("siglip",)
    needs = ("torch", "transformers")
    limits = "It checks only things and their attributes, and cannot count or tell left from right."
    surveys = True
    preset = JudgePreset(
        {
            "object": Thresholds(0.0726, 0.429, 0.635, even_at=0.657),
            "attribute": Thresholds(0.0172, 0.15, 0.5, even_at=0.4),
        },
        human_risk=0.04,
        cpu_seconds=(0.3, 0.04),
    )
    version = f"{SIGLIP} {WORDING} {_SOFTNESS} {_OBJECT} {_ATTRIBUTE} {_LEAST_AREA}"

    def __init__(self) -> None:
        self._images: OrderedDict[bytes, NDArray[np.float16]] = OrderedDict()

    @classmethod
    def fetch(cls) -> object:
        return fetch_embedder()

    @classmethod
    def joins_auto(cls, models: int, served: bool) -> bool:
        return True  # even beside two models, since only it gives match and coverage

    @classmethod
    def steers_beside(cls, model: JudgeSpec) -> bool:
        return model_preset(model.model).small

    async def identity(self) -> str:
        return self._identity

    def question(self, claim: Claim) -> str:
        """Put the phrase, and for an attribute the bare thing too, after tabs."""
        is_attribute = claim.type == "attribute"
        bare = indefinite(claim.target, claim.noun or claim.target) if is_attribute else ""
        return "\t".join(" ".join(part.split()) for part in ("claim", claim.phrase, bare))

    def answer(self, image: bytes, questions: Sequence[str]) -> list[float]:
        regions = self._regions(image)  # the whole image, then its patches
        common = _SCALE * regions @ self._common.T
        crowd = _SOFTNESS * np.logaddexp.reduce(common / _SOFTNESS, axis=1)
        vectors = self._embed([text for question in questions for text in _texts(question)])

        def score(question: str) -> float:
            if question.startswith(PROMINENT):
                return _prominent(common, crowd)[int(question.removeprefix(PROMINENT))]
            if question.startswith(MATCH):
                return float(regions[0] @ vectors[_texts(question)[0]])
            lead, *bare = (_SCALE * regions @ vectors[text] - crowd for text in _texts(question))
            if bare:
                odds = np.dot(_ATTRIBUTE, (lead.max(), lead.max() - bare[0].max(), 1))
            else:
                odds = np.dot(_OBJECT, (lead.max(), lead[0], 1))
            return float(1 / (1 + np.exp(-odds)))

        return [score(question) for question in questions]

    @cached_property
    def _identity(self) -> str:
        phrases = "\n".join(thing.phrase for thing in things())
        return f"{self.version} {hashlib.sha256(phrases.encode()).hexdigest()[:8]}"

    @cached_property
    def _known(self) -> dict[str, Vectors]:
        """Texts' embeddings, starting with those that scripts/build_judge_things.py stored."""
        with (files("recap.configs") / "things.npz").open("rb") as file, np.load(file) as stored:
            vectors = stored["vectors"].astype(np.float32)
            return dict(zip(stored["texts"].tolist(), vectors, strict=True))

    @cached_property
    def _common(self) -> Vectors:
        texts = [WORDING.format(thing.phrase) for thing in things()]
        return np.array(list(self._embed(texts).values()))

    def _embed(self, texts: Sequence[str]) -> dict[str, Vectors]:
        if len(self._known) > _TEXTS_KEPT:
            del self._known
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(new, embedder().texts(new), strict=True))
        return {text: self._known[text] for text in texts}

    def _regions(self, image: bytes) -> Vectors:
        key = hashlib.sha256(image).digest()
        if key not in self._images:
            picture = open_picture(image)
            self._images[key] = embedder().regions(picture).astype(np.float16)
            if len(self._images) > _IMAGES_KEPT:
                self._images.popitem(last=False)
        self._images.move_to_end(key)
        return self._images[key].astype(np.float32)


KIND = EmbeddingScorer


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
