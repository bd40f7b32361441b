"""`recap review`."""

from typing import Any

import click

from recap.cli.options import GroupedCommand, settings_options
from recap.settings.review import REPAIR_ONLY, ReviewSettings

_EXAMPLES = """\b
Examples:
  recap review dataset --trigger sks
  recap review dataset --no-judge --encoder clip
  recap review dataset --plan plan.json
"""


@click.command(cls=GroupedCommand, epilog=_EXAMPLES)
@click.argument("folder")
@settings_options(ReviewSettings)
def review(folder: str, **options: Any) -> None:
    """Look at a folder's images, decide, and edit their captions in a browser.

    Each change is saved at once, and `recap undo` takes it back. End with Finish or Ctrl-C.
    """
    from recap.loop.commands import review as command

    command.review(folder, **options)


_UNUSED = (*REPAIR_ONLY, "format", "verbose")
review.params = [each for each in review.params if each.name not in _UNUSED]
