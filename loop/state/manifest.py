"""The model and settings that an output was begun with, which every rerun has to keep."""

from pathlib import Path
from typing import Any, Self

import msgspec

from recap.audit.judges.panel import Panel
from recap.captioning.policy import Policy
from recap.data.files import Location, read_if_there, write_once
from recap.errors import UsageError
from recap.settings.base import flag, outcome_settings
from recap.settings.run import RunSettings

VERSION = 1


class Manifest(msgspec.Struct, frozen=True):
    settings: dict[str, Any]
    model: str
    policy: Policy
    panel: Panel  # its addresses are without passwords
    revisions: dict[str, str | None] = {}
    copies_tables: bool = False  # its inputs are Parquet, and get copies in place of tars
    version: int = VERSION

    @property
    def tars(self) -> bool:
        return not (self.settings["captions_only"] or self.copies_tables)

    @classmethod
    def read(cls, path: Location) -> Self | None:
        if (content := read_if_there(path)) is None:
            return None
        try:
            stored = msgspec.json.decode(content)
            if stored["version"] > VERSION:
                raise UsageError(f"{path} was written by a later recap: upgrade to carry on.")
            return msgspec.convert(stored, cls)
        except (msgspec.DecodeError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged ({error}): use another --out.") from None

    def claim(self, path: Location) -> bool:
        """Store it. False if another run has just begun the output in another way."""
        content = msgspec.json.format(msgspec.json.encode(self))
        return write_once(path, content) == content

    def check(self, settings: RunSettings, root: Location, judges: bool = True) -> None:
        """Refuse settings that are not what the output was begun with."""
        if difference := self.difference(settings, judges):
            raise UsageError(
                f"{root} was begun with {difference}: keep to that, or use another --out."
            )

    def difference(self, settings: RunSettings, judges: bool = True) -> str | None:
        """Give the first setting that is not what it was, in words."""
        then = self.settings | {"model": self.model}
        now = binding(settings) | {"model": settings.model or self.model}
        policy = Policy.load(settings, self.policy.small)
        for name, value in now.items():
            if then.get(name, value) != value and (judges or name != "judge"):
                return f"{_spelt(name, then[name])}, not {_spelt(name, value)}"
        if settings.policy != policy.name and policy.source != self.policy.source:
            return f"other text in {settings.policy}"
        return None


def binding(settings: RunSettings) -> dict[str, Any]:
    """Give the settings that shape the output, without addresses: servers move, and have keys."""
    values = outcome_settings(settings)
    return values | {
        "policy": Path(settings.policy).name,
        "pool": [Path(pool).name for pool in settings.pool],
        "judge": [judge.partition("@")[0] for judge in settings.judge] or ["auto"],
        "extractor": settings.extractor.partition("@")[0],
    }


def _spelt(name: str, value: Any) -> str:
    if value is None or value is False or value == []:
        return f"no {flag(name)}"
    values = value if isinstance(value, list) else [value]
    return " ".join(flag(name) + ("" if one is True else f" {one}") for one in values)
