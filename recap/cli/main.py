"""The `recap` command: finds the subcommand, and turns errors into exit codes."""

import io
import sys
from importlib import import_module

import click

from recap import __version__
from recap.cli.logs import show_logs
from recap.data.remote import without_secrets
from recap.errors import RecapError
from recap.text.terminal import printable

# Each is the function of that name in recap.cli.NAME, imported only when it is used.
COMMANDS = ("run", "audit", "repair", "undo", "status", "pool")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"recap.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of stdout has gone
        except (RecapError, OSError) as error:
            click.echo(f"recap: {printable(without_secrets(str(error)))}", err=True)
            ctx.exit(error.exit_code if isinstance(error, RecapError) else 3)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="recap")
def main() -> None:
    """Caption images the way people write prompts, audit the captions, and repair them."""
    show_logs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
