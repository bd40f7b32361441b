"""`recap undo`."""

import sys

import click

from recap.text.terminal import printable


@click.command()
@click.argument("folder")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--run", type=int, metavar="N", help="The repair to take back, if not the latest.")
def undo(folder: str, files: tuple[str, ...], run: int | None) -> None:
    """Take back the latest repair of FOLDER, or only what it did to each FILE.

    A FILE is a caption file or its image. What you have edited since is never overwritten.
    """
    from recap.loop.repairing import undo as undoing

    undone = undoing.undo(folder, files, run=run)
    for line in undone.lines():
        click.echo(printable(line))
    sys.exit(1 if undone.kept else 0)
