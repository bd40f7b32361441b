"""Prints a command's result on stdout."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import click


def show(
    report: Mapping[str, Any], blocks_of: Callable[..., Any], form: str, verbose: bool
) -> None:
    """Print a report as JSON, or the blocks that `blocks_of` makes of it. Markdown has them all."""
    from recap.audit.reports.output import render_blocks, to_json, wants_color

    if form == "json":
        click.echo(to_json(report), nl=False)
    elif report:
        blocks = blocks_of(report, verbose=verbose or form == "md")
        click.echo(render_blocks(blocks, form, color=wants_color(sys.stdout)), nl=False)
