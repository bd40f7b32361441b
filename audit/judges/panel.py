"""Chooses the judges that `--judge` asks for."""

import asyncio
import logging
import re
from collections.abc import Collection
from itertools import islice
from typing import TYPE_CHECKING, Literal

import msgspec

from recap.audit.judges.kinds import specialists
from recap.audit.judges.presets import family_of
from recap.audit.judges.scorer import Specialist
from recap.engines.addresses import public_url
from recap.errors import RecapError, UsageError
from recap.presets import preset
from recap.settings.judge import JudgeSettings

if TYPE_CHECKING:
    from recap.engines.fleet import Fleet

log = logging.getLogger(__name__)


class JudgeSpec(msgspec.Struct, frozen=True):
    model: str
    family: str
    url: str | None = None
    kind: str = "vlm"  # names a file of `kinds/`
    steers: bool = False  # its rejections may drive repairs
    protocol: Literal["logits", "paper"] = "logits"

    @property
    def public_url(self) -> str | None:
        """Without any password or query, for reports."""
        return self.url and public_url(self.url)

    @property
    def name(self) -> str:
        """Unique in a panel."""
        return f"{self.model}@{self.public_url}" if self.url else self.model


class Panel(msgspec.Struct, frozen=True):
    judges: tuple[JudgeSpec, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def steering(self) -> JudgeSpec | None:
        """The model that leads the steering. Specialists may help it."""
        return next((j for j in self.judges if j.steers and not _specialist(j)), None)


async def choose_panel(
    settings: JudgeSettings, fleet: "Fleet", captioner: str | None = None, in_a_run: bool = False
) -> Panel:
    """Choose the judges. The first vision-language model steers repairs.

    `captioner` is a model that is being loaded anyway. No `--judge` at all means auto.
    """
    if settings.no_judge:
        return Panel()
    judges: list[JudgeSpec] = []
    notes: list[str] = []
    for choice in settings.judge or ("auto",):
        if choice == "auto":
            judges += await _automatic(settings, fleet, captioner, notes)
        elif named := [kind for kind in specialists() if choice in (kind.model, *kind.names)]:
            for kind in named:
                kind.check_installed()
            judges += map(_spec_of, named)
        else:
            judges.append(_model_judge(*model_and_url(choice, "--judge"), settings))
    if settings.server and settings.judge in ((), ("auto",)) and len(judges) == 1:
        notes.append(
            "The served model is the only judge: for a second family, use `--judge auto` with "
            "`--judge ID@URL` or `--judge specialists`."
        )
    for note in notes:
        log.warning(note)
    return Panel(_with_steering(dict.fromkeys(judges), in_a_run), tuple(notes))


def model_and_url(choice: str, flag: str) -> tuple[str, str | None]:
    """Split `ID` or `ID@URL`."""
    found = re.fullmatch(r"(.*?)(?:@(https?://.+))?", choice.strip(), re.DOTALL)
    if not found or not found[1] or "://" in found[1] or re.search(r"@[^/\\]+:\d", found[1]):
        shown = public_url(choice)
        raise UsageError(f"{flag} takes a model's ID or ID@http://HOST:PORT/v1, not {shown!r}.")
    return found[1], found[2]


async def _automatic(
    settings: JudgeSettings, fleet: "Fleet", captioner: str | None, notes: list[str]
) -> list[JudgeSpec]:
    models = await _default_models(settings, fleet, captioner)
    judges = [_model_judge(model, None, settings) for model in models]
    for kind in specialists():
        if kind.joins_auto(len(models), bool(settings.server)):
            try:
                kind.check_installed()
                await asyncio.to_thread(kind.fetch)
                judges.append(_spec_of(kind))
            except RecapError as error:
                notes.append(f"Going on without the judge {kind.model}. {error}")
    return judges


async def _default_models(
    settings: JudgeSettings, fleet: "Fleet", captioner: str | None
) -> list[str]:
    if settings.server:
        return [captioner or await _served_model(fleet)]
    first = await fleet.default_model()
    if captioner and family_of(captioner) == family_of(first):
        first = captioner
    return [first, *islice(filter(fleet.fits, preset("judges")["second_family"]), 1)]


async def _served_model(fleet: "Fleet") -> str:
    try:
        return await fleet.default_model()
    except UsageError as error:  # it serves several, and here the choice is of a judge
        raise UsageError(str(error).replace("--model", "--judge")) from None


def _spec_of(kind: type[Specialist]) -> JudgeSpec:
    return JudgeSpec(kind.model, kind.family, kind=kind.kind)


def _specialist(judge: JudgeSpec) -> type[Specialist] | None:
    return next((kind for kind in specialists() if kind.kind == judge.kind), None)


def _model_judge(model: str, url: str | None, settings: JudgeSettings) -> JudgeSpec:
    return JudgeSpec(model, family_of(model), url, protocol=settings.protocol)


def _with_steering(judges: Collection[JudgeSpec], in_a_run: bool) -> tuple[JudgeSpec, ...]:
    first = next((judge for judge in judges if not _specialist(judge)), None)

    def steers(judge: JudgeSpec) -> bool:
        kind = _specialist(judge)
        return kind.steers_beside(first, in_a_run) if kind and first else judge is first

    return tuple(msgspec.structs.replace(judge, steers=steers(judge)) for judge in judges)
