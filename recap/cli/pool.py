"""`recap pool`."""

from typing import Any

import click

from recap.cli.options import settings_options
from recap.settings.pool import PoolSettings
from recap.text.terminal import printable

_EXAMPLES = """\b
Examples:
  recap pool build prompts.txt --out ours.npz
  recap pool build 'logs/*.parquet' --caption-field prompt --out ours.npz
  recap audit captions.jsonl --pool ours.npz
"""


@click.group()
def pool() -> None:
    """Make prompt pools for --pool."""


@pool.command(epilog=_EXAMPLES)
@click.argument("prompts", nargs=-1, required=True, metavar="PROMPTS...")
@click.option("--out", required=True, metavar="FILE", help="The pool; its stem is its name.")
@settings_options(PoolSettings)
def build(prompts: tuple[str, ...], out: str, **options: Any) -> None:
    """Count the word pairs of prompts in text, JSONL, CSV or Parquet files.

    The pool holds hashed counts, and none of the prompts' text.
    """
    from recap.audit.surface.pools import build_pool

    built = build_pool(prompts, out, **options)
    click.echo(printable(f"{out}: {built.prompts:,} prompts, {built.bigrams:,} word pairs."))
