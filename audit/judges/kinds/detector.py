"""An object detector as a judge of object and count claims."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from recap.audit.claims.claim import Claim
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.presets import JudgePreset
from recap.audit.judges.scorer import Specialist
from recap.audit.judges.verdict import Thresholds
from recap.data.hub import hub_file
from recap.data.images import open_image
from recap.engines.models import model_preset
from recap.engines.recent import RecentImages
from recap.presets import preset

DETECTOR = "facebook/detr-resnet-50"
_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_SIZE = {"shortest_edge": 480, "longest_edge": 800}  # the smallest it was trained on
_SAME_BOX = 0.5  # boxes that overlap more are one object
_OVERCONFIDENCE = 2.0  # in log-odds: a box is as likely real as not at a score of 0.88
_MOST_COUNTED = 10
_NOT_THE_REAL_THING = frozenset({"toy", "stuffed", "model", "plush", "paper", "cartoon", "origami"})
_ARTWORK = re.compile(
    "paint|draw|illustrat|sketch|cartoon|anime|manga|comic|chibi|watercolo|lineart|render|3d|cgi"
    "|engrav|etching|woodcut|lithograph|doodle|caricature|pixel|clip ?art|vector"
)
_detections = RecentImages[dict[str, list[float]]](1024)  # 35 KB each


class Detector(Specialist):
    """Knows COCO's 80 classes. "A poodle" is any dog to it, and "two women" two people or more."""

    kind = "detector"
    model = DETECTOR
    names = ("detector", "specialists")
    needs = ("torch", "torchvision", "transformers", "timm")
    limits = "It knows only COCO's 80 kinds of object, and only in photographs."
    version = f"{DETECTOR} {_SIZE} {_SAME_BOX} {_OVERCONFIDENCE}"
    preset = JudgePreset(
        {
            "object": Thresholds(3.92e-06, 0.0267, 0.313, even_at=0.0223, slope=0.693),
            "count": Thresholds(0.0, 0.0208, 0.316),
        },
        human_risk=0.05,
        cpu_seconds=(0.5, 0),
    )

    @classmethod
    def fetch(cls) -> str:
        return str([hub_file(DETECTOR, name) for name in _FILES][-1].parent)

    @classmethod
    def steers_beside(cls, model: JudgeSpec, in_a_run: bool) -> bool:
        """Steer a small model's own captions, since it sees a chair in every room."""
        return in_a_run and model_preset(model.model).small

    def is_blind(self, claims: Sequence[Claim]) -> bool:
        return any(claim.type == "style" and _ARTWORK.search(claim.text) for claim in claims)

    def question(self, claim: Claim) -> str | None:
        """Ask `dog>=2` or `dog==2`."""
        known = _label_of(claim.target.casefold(), claim.noun.casefold())
        if known is None:
            return None
        label, whole_class = known
        if claim.type == "object":
            return f"{label}>=1"
        if claim.type == "count" and claim.number and claim.number <= _MOST_COUNTED:
            return f"{label}{'==' if whole_class else '>='}{claim.number}"
        return None

    def answer(self, image: bytes, questions: Sequence[str]) -> list[float]:
        found = _detections.get(image, lambda _: _detect(image))
        return [support(question, found) for question in questions]


KIND = Detector


def support(question: str, found: dict[str, list[float]]) -> float:
    """The score of the nth best box; for an exact count, less that of a box too many."""
    label, number = question.replace(">=", "==").split("==")
    last, next_best = [*found[label][int(number) - 1 :], 0.0, 0.0][:2]
    return last * (1 - next_best) if "==" in question else last


def _label_of(target: str, noun: str) -> tuple[str, bool] | None:
    """The detector's class for a thing, and whether the word means the whole class."""
    words = _words()
    if target in words:
        return words[target]
    modifiers = target.split()[:-1]
    head = words.get(noun)
    if head is None or _NOT_THE_REAL_THING.intersection(modifiers):
        return None
    # A "train car" is no car, and a "dog bed" no bed; a "bus passenger" is still a person.
    if head[0] != "person" and any(word in words for word in modifiers):
        return None
    return head[0], False


@cache
def _words() -> dict[str, tuple[str, bool] | None]:
    classes = preset("detector_words")
    words: dict[str, tuple[str, bool] | None] = {}
    for entry in classes.values():
        words |= dict.fromkeys(filter(None, entry["lookalikes"].split(", ")))
    for label, entry in classes.items():
        words |= dict.fromkeys(entry["kinds"].split(), (label, False))
    for label, entry in classes.items():
        words |= dict.fromkeys(entry["names"], (label, True))
    return words


def _detect(image: bytes) -> dict[str, list[float]]:
    """Each label's scores, one for each distinct box, best first."""
    import torch
    from torchvision.ops import box_convert, nms  # type: ignore[import-untyped]

    picture = open_image(image, 2 * _SIZE["longest_edge"])
    processor, model = _load()
    with torch.inference_mode():
        found = model(**processor(images=picture, size=_SIZE, return_tensors="pt"))
    boxes = box_convert(found.pred_boxes[0], "cxcywh", "xyxy")
    scores = (found.logits[0].softmax(-1).logit(1e-7) - _OVERCONFIDENCE).sigmoid()
    columns = {label: scores[:, index] for index, label in model.config.id2label.items()}
    return {
        label: column[nms(boxes, column, _SAME_BOX)[: _MOST_COUNTED + 1]].tolist()
        for label, column in columns.items()
    }


@cache
def _load() -> tuple[Any, Any]:
    from transformers import AutoImageProcessor, AutoModelForObjectDetection, logging

    folder = Detector.fetch()
    logging.set_verbosity_error()  # its checkpoint has unused batch-norm counters
    logging.disable_progress_bar()
    model = AutoModelForObjectDetection.from_pretrained(folder).eval()
    return AutoImageProcessor.from_pretrained(folder), model
