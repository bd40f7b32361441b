"""How settings are declared, and how a TOML file and keyword arguments become checked values.

A group of settings is a frozen dataclass whose fields are `Annotated[type, about(...)]`. A field's
name is its TOML key, its Python keyword and, with dashes, its flag.
"""

import dataclasses
import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from recap.errors import UsageError

SettingsT = TypeVar("SettingsT")

# These say where and how fast the work is done, or how much of it. They change no caption.
_INCIDENTAL = (
    *("out", "limit", "format", "verbose", "dry_run", "plan", "redo", "shard_size", "no_cache"),
    *("captions", "images_dir", "engine", "server", "concurrency", "timeout"),
    *("vllm_command", "vllm_arg", "tensor_parallel"),
    *("ray", "workers", "rank", "world_size", "retry_failed", "error_budget"),
)


def about(description: str, metavar: str | None = None) -> msgspec.Meta:
    """Declare the help text of a setting."""
    return msgspec.Meta(description=description, title=metavar)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def nearest(name: str, known: Iterable[str]) -> str:
    """Give a " (did you mean ...?)" hint for an error message, or nothing."""
    matches = difflib.get_close_matches(name, list(known), n=1)
    return f" (did you mean {matches[0]!r}?)" if matches else ""


def load_settings(kind: type[SettingsT], options: Mapping[str, Any]) -> SettingsT:
    """Check `options`, laid over the TOML file that its `config` entry names, if any."""
    given = {name: value for name, value in options.items() if value is not None}
    config = given.pop("config", None)
    values = (_read_config(os.fspath(config)) if config else {}) | given
    types = get_type_hints(kind)
    for name, value in values.items():
        if name not in types:
            raise UsageError(f"There is no setting {name!r}{nearest(name, types)}.")
        repeatable = get_origin(types[name]) is tuple
        if repeatable and not isinstance(value, list | tuple):
            value = [value]
        values[name] = [_plain(item) for item in value] if repeatable else _plain(value)
    _check_outputs(values)
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        found = re.fullmatch(r"(.*) - at `\$\.(\w+).*`", str(error))
        if not found:
            raise UsageError(str(error)) from None
        choices = [repr(c) for c in get_args(types[found[2]]) if isinstance(c, str)]
        problem = f"choose from {', '.join(choices)}" if choices else found[1].replace("`", "")
        raise UsageError(f"{flag(found[2])} cannot be {values[found[2]]!r}: {problem}.") from None


def outcome_settings(settings: Any) -> dict[str, Any]:
    """Give the settings that decide what becomes of a caption, as JSON would give them back."""
    values = msgspec.json.decode(msgspec.json.encode(dataclasses.asdict(settings)))
    return {name: value for name, value in values.items() if name not in _INCIDENTAL}


def _check_outputs(values: Mapping[str, Any]) -> None:
    """Refuse two outputs under one name, of which only the later would be left."""
    names: dict[str, str] = {}
    for name in ("out", "plan", "scores_out", "claims_out"):
        if path := values.get(name):
            other = names.setdefault(os.path.realpath(str(path)), name)
            if other != name:
                raise UsageError(f"{flag(other)} and {flag(name)} name the same file: change one.")


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def preset_names() -> list[str]:
    folder = files("recap.configs") / "hardware"
    return sorted(file.name.removesuffix(".toml") for file in folder.iterdir())


def _read_config(name: str) -> dict[str, Any]:
    """Read a file, or else the built-in preset of that name."""
    file: Traversable = Path(name)
    if not file.is_file() and name in preset_names():
        file = files("recap.configs") / "hardware" / f"{name}.toml"
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        known = ", ".join(preset_names())
        raise UsageError(f"--config {name} is neither a file nor a preset ({known}).") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the settings file {name}: {error}.") from None
    return {key.replace("-", "_"): value for key, value in table.items()}
