"""`recap repair`."""

import sys
from typing import Any

import click

from recap.cli.options import settings_options
from recap.settings.base import load_settings
from recap.settings.repair import RepairSettings

_EXAMPLES = """\b
Examples:
  recap repair dataset --trigger sks --dry-run
  recap repair dataset --trigger sks --plan plan.json
  recap repair dataset --trigger sks --apply plan.json
  recap repair captions.parquet --text-only --out repaired.parquet
"""


@click.command(epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@settings_options(RepairSettings)
def repair(inputs: tuple[str, ...], **options: Any) -> None:
    """Repair the captions that an audit would flag.

    A folder is repaired in place, and `recap undo` takes that back. Shards and tables need --out,
    and get a copy in their own format.
    """
    shown_as = load_settings(RepairSettings, options).format

    from recap.audit.reports.output import render_blocks, to_json, wants_color
    from recap.loop.commands import repair as api
    from recap.loop.reports.repair import summary_blocks

    report = api.repair(inputs, **options)
    if shown_as == "json":
        click.echo(to_json(report), nl=False)
    else:
        blocks = summary_blocks(report)
        click.echo(render_blocks(blocks, shown_as, color=wants_color(sys.stdout)), nl=False)
    sys.exit(report["exit_code"])
