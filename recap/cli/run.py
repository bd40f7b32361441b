"""`recap run`."""

import sys
from typing import Any

import click

from recap.cli.options import settings_options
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


@click.command(epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@settings_options(RunSettings)
def run(inputs: tuple[str, ...], **options: Any) -> None:
    """Caption images, audit the captions, and repair them.

    An INPUT is a WebDataset shard, a folder of shards, a glob or brace range, or a folder of
    images. The same command again does only what is missing.
    """
    shown_as = load_settings(RunSettings, options).format

    from recap.audit.reports.output import render_blocks, to_json, wants_color
    from recap.loop.commands import run as running
    from recap.loop.reports.run import exit_code, summary_blocks

    report = running.run(inputs, **options)
    if shown_as == "json":
        click.echo(to_json(report), nl=False)
    elif report:
        blocks = summary_blocks(report)
        click.echo(render_blocks(blocks, shown_as, color=wants_color(sys.stdout)), nl=False)
    sys.exit(exit_code(report))
