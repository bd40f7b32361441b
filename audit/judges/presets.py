"""What configs/judges.toml knows of a model: its family, wording and thresholds."""

import json
import re
from functools import cache
from pathlib import Path

import msgspec

from recap.audit.claims.claim import ClaimType
from recap.audit.judges.verdict import Thresholds
from recap.presets import preset


class JudgePreset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    thresholds: dict[ClaimType, Thresholds]  # the judge abstains on every other type
    pattern: str = ""  # found in the ids of the models that it is for
    template: str = ""
    human_risk: float | None = None  # of human captions on their own photos
    cpu_seconds: tuple[float, float] | None = None  # for an image, and for each claim

    @property
    def calibrated(self) -> bool:
        return self.human_risk is not None


@cache
def judge_preset(model: str) -> JudgePreset:
    """Find the first preset whose pattern is in the model's id. The last fits every model."""
    presets = msgspec.convert(preset("judges")["preset"], list[JudgePreset])
    return next(one for one in presets if re.search(one.pattern, model, re.IGNORECASE))


def family_of(model: str) -> str:
    """Name a model's family: models that share training data, and so share mistakes."""
    name = re.split(r"[/\\]", model.rstrip("/\\"))[-1].lower()
    architecture = _architecture(Path(model))
    for clue in (name, architecture, model.lower()):
        for family, pattern in preset("judges")["families"].items():
            if re.search(pattern, clue):
                return str(family)
    return re.split(r"[^a-z]", architecture or name)[0] or name


def _architecture(folder: Path) -> str:
    try:
        return str(json.loads((folder / "config.json").read_bytes())["model_type"])
    except (OSError, ValueError, KeyError):
        return ""
