"""Caption images the way people write prompts, audit the captions, and repair them."""

from importlib import import_module
from typing import TYPE_CHECKING

from recap.errors import RecapError as RecapError
from recap.errors import RunError as RunError
from recap.errors import UsageError as UsageError

__version__ = "0.2.0"

# Imported on first use, so that `recap --help` and a text audit load only what they need.
_HOMES = {
    "run": "recap.loop.commands.run",
    "audit_captions": "recap.loop.commands.audit",
    "score_captions": "recap.loop.commands.audit",
    "repair": "recap.loop.commands.repair",
    "review": "recap.loop.commands.review",
    "filter_captions": "recap.loop.commands.filter",
    "undo": "recap.loop.commands.undo",
    "status": "recap.loop.commands.status",
    "build_pool": "recap.audit.surface.pools",
}

if TYPE_CHECKING:
    from recap.audit.surface.pools import build_pool as build_pool
    from recap.loop.commands.audit import audit_captions as audit_captions
    from recap.loop.commands.audit import score_captions as score_captions
    from recap.loop.commands.filter import filter_captions as filter_captions
    from recap.loop.commands.repair import repair as repair
    from recap.loop.commands.review import review as review
    from recap.loop.commands.run import run as run
    from recap.loop.commands.status import status as status
    from recap.loop.commands.undo import undo as undo
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'recap' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted([*_HOMES, "RecapError", "RunError", "UsageError"])
