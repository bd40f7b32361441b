"""From `--judge` to the judges that will sit."""

import asyncio
import logging
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import msgspec

from recap.audit.judges.detector import DETECTOR, fetch_detector
from recap.audit.judges.ocr import OCR
from recap.audit.judges.presets import family_of
from recap.errors import RecapError, UsageError, require_extra
from recap.presets import preset
from recap.settings.judge import JudgeSettings

if TYPE_CHECKING:
    from recap.engines.fleet import Fleet

log = logging.getLogger(__name__)


class JudgeSpec(msgspec.Struct, frozen=True):
    model: str
    family: str
    url: str | None = None
    kind: Literal["vlm", "detector", "ocr"] = "vlm"
    steers: bool = False  # its rejections may drive repairs
    protocol: Literal["logits", "paper"] = "logits"

    @property
    def public_url(self) -> str | None:
        """Without any password or query, for reports."""
        return self.url and re.sub(r"(?<=//)[^/]*@|\?.*", "", self.url)

    @property
    def name(self) -> str:
        """Unique in a panel."""
        return f"{self.model}@{self.public_url}" if self.url else self.model


class Panel(msgspec.Struct, frozen=True):
    judges: tuple[JudgeSpec, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def steering(self) -> JudgeSpec | None:
        return next((judge for judge in self.judges if judge.steers), None)


_DETECTOR = JudgeSpec(DETECTOR, "specialists", kind="detector")
_OCR = JudgeSpec(OCR, "specialists", kind="ocr")
_SPECIALISTS = {
    "specialists": [_DETECTOR, _OCR],
    "detector": [_DETECTOR],
    DETECTOR: [_DETECTOR],
    "ocr": [_OCR],
    OCR: [_OCR],
}


async def choose_panel(
    settings: JudgeSettings, fleet: "Fleet", captioner: str | None = None
) -> Panel:
    """The first vision-language model steers repairs, and the others stay independent of them.

    `captioner` is a model that is being loaded anyway. No `--judge` at all means auto.
    """
    if settings.no_judge:
        return Panel()
    judges: list[JudgeSpec] = []
    notes: list[str] = []
    for choice in settings.judge or ("auto",):
        if choice == "auto":
            judges += await _automatic(settings, fleet, captioner, notes)
        elif choice in _SPECIALISTS:
            judges += map(_installed, _SPECIALISTS[choice])
        else:
            judges.append(_model_judge(*model_and_url(choice, "--judge"), settings))
    if settings.server and settings.judge in ((), ("auto",)):
        notes.append(
            "The served model is the only judge: for a second family, use `--judge auto` with "
            "`--judge ID@URL` or `--judge specialists`."
        )
    for note in notes:
        log.warning(note)
    return Panel(_with_one_steering(dict.fromkeys(judges)), tuple(notes))


def model_and_url(choice: str, flag: str) -> tuple[str, str | None]:
    """Split `ID` or `ID@URL`."""
    found = re.fullmatch(r"(.*?)(?:@(https?://.+))?", choice.strip(), re.DOTALL)
    if not found or not found[1] or "://" in found[1] or re.search(r"@[^/\\]+:\d", found[1]):
        raise UsageError(f"{flag} takes a model's ID or ID@http://HOST:PORT/v1, not {choice!r}.")
    return found[1], found[2]


async def _automatic(
    settings: JudgeSettings, fleet: "Fleet", captioner: str | None, notes: list[str]
) -> list[JudgeSpec]:
    if settings.server:
        return [_model_judge(captioner or await _served_model(fleet), None, settings)]
    first = await fleet.default_model()
    if captioner and family_of(captioner) == family_of(first):
        first = captioner
    judges = [_model_judge(first, None, settings)]
    for tier in preset("judges")["second_family"]:
        if fleet.hardware.gpu_gb >= tier["gpu_gb"]:
            return [*judges, _model_judge(tier["model"], None, settings)]
    for specialist in _SPECIALISTS["specialists"]:
        try:
            _installed(specialist)
            if specialist.kind == "detector":
                await asyncio.to_thread(fetch_detector)
            judges.append(specialist)
        except RecapError as error:
            notes.append(f"Going on without one of the second family of judges. {error}")
    return judges


async def _served_model(fleet: "Fleet") -> str:
    try:
        return await fleet.default_model()
    except UsageError as error:  # it serves several, and here the choice is of a judge
        raise UsageError(str(error).replace("--model", "--judge")) from None


def _installed(specialist: JudgeSpec) -> JudgeSpec:
    if specialist.kind == "detector":
        require_extra("local", "The detector", "torch", "torchvision", "transformers", "timm")
    else:
        require_extra("local", "OCR", "rapidocr", "onnxruntime")
    return specialist


def _model_judge(model: str, url: str | None, settings: JudgeSettings) -> JudgeSpec:
    return JudgeSpec(model, family_of(model), url, protocol=settings.protocol)


def _with_one_steering(judges: Iterable[JudgeSpec]) -> tuple[JudgeSpec, ...]:
    judges = list(judges)
    first = next((judge for judge in judges if judge.kind == "vlm"), None)
    return tuple(msgspec.structs.replace(judge, steers=judge is first) for judge in judges)
