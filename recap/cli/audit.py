"""`recap audit`."""

import sys
from typing import Any

import click

from recap import __version__
from recap.cli.options import GroupedCommand, settings_options
from recap.settings.audit import AuditSettings
from recap.settings.base import load_settings

_EXAMPLES = """\b
Examples:
  recap audit captions.parquet
  recap audit 'data/{00000..00099}.tar' --caption-field json.caption --gate
  recap audit dataset --trigger sks --class-word woman --encoder clip
  recap audit --compare old.jsonl new.jsonl --budget 16,32,48,64
  recap audit captions.parquet --scores-out scores.parquet
  recap audit dataset --judge auto --out report.html

Exit codes: 0 clean; 1 a CRITICAL finding or, with --gate, a missed target or a bad record; 2 bad
usage or input.
"""


@click.command(cls=GroupedCommand, epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@settings_options(AuditSettings)
@click.version_option(__version__, prog_name="recap")
def audit(inputs: tuple[str, ...], **options: Any) -> None:
    """Score captions, and say what to fix.

    An INPUT is a folder of images and captions (by default the current one), a WebDataset shard,
    a Parquet, JSONL, JSON, CSV or TSV table, a text file with one caption to a line, a folder of
    shards or tables, or a glob or brace range of these.
    """
    settings = load_settings(AuditSettings, options)

    from recap.audit.headline import exit_code
    from recap.audit.reports.output import render, wants_color
    from recap.loop.commands.audit import audit_captions

    report = audit_captions(inputs, **options)
    if not settings.out:
        color = wants_color(sys.stdout) and not settings.no_color
        verbose = settings.verbose or settings.report_format == "md"
        text = render(
            report, settings.report_format, color=color, settings=settings, verbose=verbose
        )
        click.echo(text.encode() if settings.report_format == "html" else text, nl=False)
    sys.exit(exit_code(report, settings.gate))
