"""Settings of `recap pool build`."""

from dataclasses import dataclass
from typing import Annotated

from recap.settings.base import about


@dataclass(frozen=True, kw_only=True)
class PoolSettings:
    caption_field: Annotated[str | None, about("The column with the prompts.", "NAME")] = None
