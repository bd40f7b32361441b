"""`recap undo`."""

import sys

import click

from recap.text.terminal import printable

_EXAMPLES = """\b
Examples:
  recap undo dataset
  recap undo dataset 003.txt 007.png
  recap undo dataset --run 2
"""


@click.command(epilog=_EXAMPLES)
@click.argument("folder")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--run", type=int, metavar="N", help="The repair to take back, if not the latest.")
def undo(folder: str, files: tuple[str, ...], run: int | None) -> None:
    """Take back a repair of a folder.

    With FILE, a caption file or its image, only that is put back. What you have edited since is
    never overwritten.
    """
    from recap.loop.commands import undo as undoing

    undone = undoing.undo(folder, files, run=run)
    for line in undone.lines():
        click.echo(printable(line))
    sys.exit(1 if undone.kept else 0)
