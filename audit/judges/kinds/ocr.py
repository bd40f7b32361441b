"""Optical character recognition as a judge of rendered text."""

import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache
from typing import Any

from PIL import Image

from recap.audit.claims.claim import Claim
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.presets import JudgePreset
from recap.audit.judges.scorer import Specialist
from recap.audit.judges.verdict import Thresholds
from recap.data.images import open_image

OCR = "rapidocr"
_MAX_SIDE = 1600
_SCRIPTS = ("LATIN", "DIGIT", "CJK", "HIRAGANA", "KATAKANA")  # what its bundled models read
_FEWEST_CHARACTERS = 2


class TextReader(Specialist):
    """Scores the share of a claimed text that can be read in the image."""

    kind = "ocr"
    model = OCR
    names = ("ocr", "specialists")
    needs = ("rapidocr", "onnxruntime")
    limits = "It checks only quoted text, in Latin, Chinese and Japanese script."
    speaks_for_captions = False
    decides = ("text",)
    version = f"{OCR} {_MAX_SIDE}"
    preset = JudgePreset({"text": Thresholds(0.0, 0.5, 0.75)}, cpu_seconds=(0, 0.005))

    @classmethod
    def steers_beside(cls, model: JudgeSpec, in_a_run: bool) -> bool:
        return True

    def question(self, claim: Claim) -> str | None:
        words = _words(claim.text)
        letters = "".join(words)
        readable = all(unicodedata.name(letter, "").startswith(_SCRIPTS) for letter in letters)
        if claim.type != "text" or not readable or len(letters) < _FEWEST_CHARACTERS:
            return None
        return " ".join(words)

    def answer(self, image: bytes, questions: Sequence[str]) -> list[float]:
        lines = read_lines(open_image(image, _MAX_SIDE))
        return [share_read(question, lines) for question in questions]


KIND = TextReader


def read_lines(picture: Image.Image) -> Sequence[str]:
    return _load()(picture).txts or ()


def share_read(text: str, lines: Sequence[str]) -> float:
    """Words match one by one and spaces are ignored, since OCR reorders lines and joins words."""
    page = "".join(_words(" ".join(lines)))
    words = _words(text)
    return sum(len(word) * _best_match(word, page) for word in words) / sum(map(len, words))


def _best_match(word: str, page: str) -> float:
    if word in page:
        return 1.0
    if word.isdigit():  # a number that is nearly right is wrong
        return 0.0
    matcher = SequenceMatcher(b=word, autojunk=False)
    best = 0.0
    for start in range(max(1, len(page) - len(word) + 1)):
        matcher.set_seq1(page[start : start + len(word)])
        if matcher.quick_ratio() > best:
            best = max(best, matcher.ratio())
    return best


def _words(text: str) -> list[str]:
    """Without case, accents or punctuation."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    return [word for part in plain.split() if (word := "".join(filter(str.isalnum, part)))]


@cache
def _load() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})
