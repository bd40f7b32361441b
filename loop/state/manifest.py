"""The model and settings that an output was begun with, which every rerun has to keep."""

import hashlib
from pathlib import Path
from typing import Any, Self

import msgspec

from recap.audit.judges.panel import Panel
from recap.captioning.policy import Policy
from recap.data.files import Location, read_if_there, write_once
from recap.errors import UsageError
from recap.settings.base import as_dict, flag
from recap.settings.run import RunSettings

VERSION = 1
# These say where and how fast the work is done, or how much of it. They change no caption.
_FREE = (
    *("out", "limit", "format", "shard_size", "captions", "images_dir", "no_cache"),
    *("engine", "server", "concurrency", "timeout", "vllm_command", "vllm_arg"),
    *("tensor_parallel", "ray", "workers", "rank", "world_size", "retry_failed", "error_budget"),
)


class Manifest(msgspec.Struct, frozen=True):
    settings: dict[str, Any]
    model: str
    policy: Policy
    panel: Panel  # its addresses are without passwords
    revisions: dict[str, str | None] = {}
    version: int = VERSION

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
        """False if another run has just begun the output in another way."""
        content = msgspec.json.format(msgspec.json.encode(self))
        return write_once(path, content) == content

    @property
    def id(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()[:10]

    def difference(self, settings: RunSettings) -> str | None:
        """The first setting that is not what it was, in words."""
        then = self.settings | {"model": self.model}
        now = binding(settings) | {"model": settings.model or self.model}
        policy = Policy.load(settings, self.policy.small)
        for name, value in now.items():
            if then.get(name, value) != value:
                return f"{_spelt(name, then[name])}, not {_spelt(name, value)}"
        if settings.policy != policy.name and policy.source != self.policy.source:
            return f"other text in {settings.policy}"
        return None


def binding(settings: RunSettings) -> dict[str, Any]:
    """The settings that shape the output. Addresses are left out: servers move, and have keys."""
    values = {name: value for name, value in as_dict(settings).items() if name not in _FREE}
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
