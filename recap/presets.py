"""The TOML presets of `configs/` and the templates of `prompts/`."""

import json
import tomllib
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Template


@cache
def preset(name: str) -> dict[str, Any]:
    """The contents of configs/NAME.toml."""
    return tomllib.loads((files("recap.configs") / f"{name}.toml").read_text(encoding="utf-8"))


def template_source(name: str) -> str:
    """The text of prompts/NAME.j2."""
    return (files("recap.prompts") / f"{name}.j2").read_text(encoding="utf-8")


@cache
def compile_template(source: str) -> "Template":
    """A sandboxed template in which a misspelt variable is an error."""
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return environment.from_string(source)


@cache
def template(name: str) -> "Template":
    return compile_template(template_source(name))
