"""`recap filter`."""

import sys
from typing import Any

import click

from recap.cli.options import GroupedCommand, settings_options
from recap.cli.results import show
from recap.settings.base import load_settings
from recap.settings.filter import FilterSettings

_EXAMPLES = """\b
Examples:
  recap filter captions.parquet --out clean.parquet
  recap filter 'data/{00000..00099}.tar' --out clean --match
  recap filter captions.jsonl --out long.jsonl --where 'words >= 20 AND NOT frame'
"""


@click.command(cls=GroupedCommand, epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@settings_options(FilterSettings)
def filter(inputs: tuple[str, ...], **options: Any) -> None:
    """Copy a set without what cannot be trained on.

    Empty captions, refusals, junk, and duplicates of both image and caption are left out, and
    listed with their reasons. The copy has the input's own format, and the input is never touched.
    """
    settings = load_settings(FilterSettings, options)

    from recap.loop.commands.filter import filter_captions
    from recap.loop.reports.filter import summary_blocks

    report = filter_captions(inputs, **options)
    show(report, summary_blocks, settings.format, settings.verbose)
    sys.exit(report.get("exit_code", 0))
