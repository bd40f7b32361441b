"""The `recap` command: finds the subcommand, and turns errors into exit codes."""

import io
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from recap import __version__
from recap.cli.logs import show_logs
from recap.data.remote import without_secrets
from recap.errors import RecapError
from recap.text.terminal import printable

# Each is the function of that name in recap.cli.NAME, imported only when it is used.
COMMANDS = ("run", "audit", "repair", "review", "filter", "undo", "status", "pool")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"recap.cli.{cmd_name}"), cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_codes(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _exit_codes(ctx):
            super().invoke(ctx)


@contextmanager
def _exit_codes(ctx: click.Context) -> Iterator[None]:
    """End with a message and a code: a traceback would exit with 1, as a missed target does."""
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, SystemExit, BrokenPipeError):
        raise  # click ends quietly when the reader of stdout has gone
    except KeyboardInterrupt:
        ctx.exit(130)
    except BaseException as error:  # a panic in a Rust library is no Exception
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        click.echo(f"recap: {printable(without_secrets(_message(error)))}", err=True)
        ctx.exit(error.exit_code if isinstance(error, RecapError) else 3)


def _message(error: BaseException) -> str:
    if isinstance(error, RecapError | OSError):
        return str(error)
    if os.environ.get("RECAP_TRACEBACK"):
        return "".join(traceback.format_exception(error))
    return (
        f"An unforeseen error stopped the work ({type(error).__name__}: {error}). "
        "To see where it arose, set RECAP_TRACEBACK=1."
    )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="recap")
def main() -> None:
    """Caption images the way people write prompts, audit the captions, and repair them."""
    show_logs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
