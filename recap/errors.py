"""Errors that end a command with a message and an exit code, not a traceback."""

from importlib.util import find_spec


class RecapError(Exception):
    """Base of every error that recap raises on purpose."""

    exit_code = 3


class UsageError(RecapError):
    """Bad usage or input. The message is one sentence that names the cause and the fix."""

    exit_code = 2


class RunError(RecapError):
    """The work could not go on: a dead engine, a full disk."""


class EngineDied(RunError):
    """A model's process that recap started has gone. Another start may succeed."""


class Stopped(RecapError):
    """A signal ended the work, and what was finished is saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("Stopped. Finished work is saved: the same command carries on from it.")
        self.exit_code = 128 + signal_number


class SampleError(Exception):
    """One sample cannot be handled. It becomes an error row and the work goes on."""


class ImageError(SampleError):
    """The image cannot be read, so no model was asked."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command unless every module of an optional extra is there."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UsageError(
            f"{purpose} needs {', '.join(missing)}: in your copy of recap, "
            f'run `pip install ".[{extra}]"`.'
        )
