"""Caption images the way people write prompts, audit the captions, and repair them."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `recap --help` and a text audit load only what they need.
_HOMES = {
    "run": "recap.loop.commands.run",
    "audit_captions": "recap.audit.api",
    "repair": "recap.loop.commands.repair",
    "undo": "recap.loop.commands.undo",
    "status": "recap.loop.commands.status",
    "build_pool": "recap.audit.surface.pools",
    "RecapError": "recap.errors",
    "UsageError": "recap.errors",
    "RunError": "recap.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recap' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
