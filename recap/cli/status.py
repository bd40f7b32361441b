"""`recap status`."""

import sys

import click

_EXAMPLES = """\b
Examples:
  recap status captioned
  recap status s3://bucket/captioned --format json
"""


@click.command(epilog=_EXAMPLES)
@click.argument("out")
@click.option(
    "--format",
    "shown_as",
    type=click.Choice(["term", "md", "json"]),
    default="term",
    help="How it is printed.  [default: term]",
)
def status(out: str, shown_as: str) -> None:
    """Show how far the run that writes to OUT has come.

    Shards done, running and failed, errors by cause, the rate, the time left and the audit so far.
    """
    from recap.audit.reports.output import render_blocks, to_json, wants_color
    from recap.loop.commands import status as reading

    report = reading.status(out)
    if shown_as == "json":
        click.echo(to_json(report), nl=False)
    else:
        blocks = reading.status_blocks(report)
        click.echo(render_blocks(blocks, shown_as, color=wants_color(sys.stdout)), nl=False)
