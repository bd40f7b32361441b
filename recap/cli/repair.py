"""`recap repair`."""

import sys
from typing import Any

import click

from recap.cli.options import GroupedCommand, settings_options
from recap.cli.results import show
from recap.settings.base import load_settings
from recap.settings.repair import RepairSettings

_EXAMPLES = """\b
Examples:
  recap repair dataset --trigger sks --dry-run
  recap repair dataset --trigger sks --plan plan.json
  recap repair dataset --trigger sks --apply plan.json
  recap repair captions.parquet --text-only --out repaired.parquet
"""


@click.command(cls=GroupedCommand, epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@settings_options(RepairSettings)
def repair(inputs: tuple[str, ...], **options: Any) -> None:
    """Repair the captions that an audit would flag.

    A folder is repaired in place, and `recap undo` takes that back. Shards and tables need --out,
    and get a copy in their own format.
    """
    settings = load_settings(RepairSettings, options)

    from recap.audit.headline import exit_code
    from recap.loop.commands import repair as command
    from recap.loop.reports.repair import summary_blocks

    report = command.repair(inputs, **options)
    show(report, summary_blocks, settings.format, settings.verbose)
    sys.exit(exit_code(report))
