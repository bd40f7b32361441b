"""The kinds of judge. Each file here is one: it sets `KIND` to its subclass of `Scorer`.

To add a small model, subclass `Specialist` as `ocr.py` does. Nothing outside the file changes.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from recap.audit.judges.presets import JudgePreset
from recap.audit.judges.scorer import Scorer, Specialist
from recap.errors import UsageError

if TYPE_CHECKING:
    from recap.audit.judges.panel import JudgeSpec


@cache
def _kinds() -> dict[str, type[Scorer]]:
    modules = (import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__))
    return {module.KIND.kind: module.KIND for module in modules}


def specialists() -> list[type[Specialist]]:
    return [kind for kind in _kinds().values() if issubclass(kind, Specialist)]


def kind_of(spec: "JudgeSpec") -> type[Scorer]:
    if spec.kind not in _kinds():
        raise UsageError(f"This recap has no judge of the kind {spec.kind!r}: upgrade to carry on.")
    return _kinds()[spec.kind]


def preset_of(spec: "JudgeSpec") -> JudgePreset:
    return kind_of(spec).preset_for(spec)
