"""The settings of `recap review`."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from recap.errors import UsageError
from recap.settings.base import about, flag
from recap.settings.repair import RepairSettings

REPAIR_ONLY = (
    "out",
    "dry_run",
    "apply",
    "ray",
    "workers",
    "rank",
    "world_size",
    "accept",
    "scores_out",
)


@dataclass(frozen=True, kw_only=True)
class ReviewSettings(RepairSettings):
    plan: Annotated[
        str | None, about("Review a plan of `recap repair --plan`, and ask no judge.", "FILE")
    ] = None
    port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)], about("The page's port; 0 takes a free one.")
    ] = 0
    no_browser: Annotated[bool, about("Print the address, and open no browser.")] = False

    def check(self) -> None:
        for name in REPAIR_ONLY:
            if getattr(self, name) not in (None, False):
                raise UsageError(
                    f"{flag(name)} is for `recap repair`, and a review has no use for it."
                )
        super().check()
