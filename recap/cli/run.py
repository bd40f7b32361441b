"""`recap run`."""

import sys
from typing import Any

import click

from recap.cli.options import GroupedCommand, settings_options
from recap.cli.results import show
from recap.settings.base import load_settings
from recap.settings.run import RunSettings

_EXAMPLES = """\b
Examples:
  recap run photos --trigger sks --class-word dog --encoder clip
  recap run 'data/{00000..00099}.tar' --out captioned --policy prompt-style
  recap run data --out captioned --server http://host:8000/v1 --limit 200
  recap run s3://bucket/data --out s3://bucket/captioned --config 80gb --ray auto
  recap run data --out captioned --rank 3 --world-size 16
"""


@click.command(cls=GroupedCommand, epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@settings_options(RunSettings)
def run(inputs: tuple[str, ...], **options: Any) -> None:
    """Caption images, audit the captions, and repair them.

    An INPUT is a WebDataset shard, a folder of shards, a glob or brace range, a folder of
    images, Parquet with images inside, or a Hugging Face dataset's folder.
    The same command again does only what is missing.
    """
    settings = load_settings(RunSettings, options)

    from recap.audit.headline import exit_code
    from recap.loop.commands import run as command
    from recap.loop.reports.run import summary_blocks

    report = command.run(inputs, **options)
    show(report, summary_blocks, settings.format, settings.verbose)
    sys.exit(exit_code(report))
