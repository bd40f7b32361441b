"""`recap status`."""

import click

from recap.cli.results import show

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
@click.option("--verbose", is_flag=True, help="Print every figure, not only the summary.")
def status(out: str, shown_as: str, verbose: bool) -> None:
    """Show how far the run, repair or filter that writes to OUT has come.

    Shards done, running and failed, errors by cause, the rate, the time left and the audit so far.
    """
    from recap.loop.commands import status as command
    from recap.loop.reports.status import summary_blocks

    show(command.status(out), summary_blocks, shown_as, verbose)
