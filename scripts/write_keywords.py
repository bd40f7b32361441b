"""Writes recap/keywords.py from the definitions of the settings. A test keeps it current."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from recap.settings.audit import AuditSettings
from recap.settings.filter import FilterSettings
from recap.settings.repair import RepairSettings
from recap.settings.review import ReviewSettings
from recap.settings.run import RunSettings

TARGET = Path(__file__).resolve().parents[1] / "recap" / "keywords.py"
HEAD = '''"""The public functions' keywords, for editors. Made by scripts/write_keywords.py."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

Name = str | PathLike[str]


class _Config(TypedDict, total=False):
    config: Name | None
'''


def spelt(hint: Any) -> str:
    """Spell a setting's type as a caller may give it: a path for a string, one value for many."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return spelt(inner[0])
    if origin is Literal:
        return f"Literal{json.dumps(inner)}"
    if origin is tuple:
        return f"{spelt(inner[0])} | Sequence[{spelt(inner[0])}]"
    if inner:
        choices = (spelt(each).split(" | ") for each in inner if each is not type(None))
        return " | ".join(dict.fromkeys(choice for some in choices for choice in some))
    return "Name" if hint is str else hint.__name__


def module() -> str:
    """Make a TypedDict for each class of settings, with the same bases."""
    commands = (RunSettings, AuditSettings, RepairSettings, ReviewSettings, FilterSettings)
    kinds = {k: None for c in commands for k in reversed(c.__mro__) if k is not object}
    names = {}
    text = HEAD
    for kind in kinds:
        group = kind.__module__.rpartition(".")[2].title() * kind.__name__.startswith("_")
        group += kind.__name__.strip("_").removesuffix("Settings")
        names[kind] = f"{group}Keywords" if kind in commands else f"_{group}"
        bases = [names[base] for base in kind.__bases__ if base in names] or ["_Config"]
        head = f"class {names[kind]}({', '.join(bases)}, total=False):"
        if len(head) > 100:
            listed = "".join(f"    {base},\n" for base in (*bases, "total=False"))
            head = f"class {names[kind]}(\n{listed}):"
        hints, own = get_type_hints(kind), vars(kind).get("__annotations__", {})
        fields = [field.name for field in dataclasses.fields(kind) if field.name in own]
        lines = [f"    {name}: {spelt(hints[name])} | None\n" for name in fields]
        text += f"\n\n{head}\n" + ("".join(lines) or "    pass\n")
    return text


if __name__ == "__main__":
    TARGET.write_text(module(), encoding="utf-8")
