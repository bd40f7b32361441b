import os
import signal
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner
from support.shards import recap_cli

from recap import UsageError
from recap.cli.options import GroupedCommand, settings_options
from recap.settings.run import RunSettings

# Presses Ctrl-C while a module is imported, which hides the exception as some libraries do.
INTERRUPTED = """
import runpy, signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == sys.argv[-1]:
            try:
                signal.raise_signal(signal.SIGINT)
            except BaseException as error:
                raise ImportError("it failed to load") from error

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
runpy.run_module("recap", run_name="__main__")
"""
STUCK = """
import os, signal, time
from recap import blocking

async def stuck():
    while True:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.05)

blocking.PATIENCE_SECONDS = 0.1
blocking.run_blocking(stuck())
"""


class Panic(BaseException):
    pass


@pytest.mark.parametrize(
    ("error", "code", "said"),
    [
        (KeyError("http://host/v1?key=SECRET"), 3, "unforeseen error stopped the work (KeyError"),
        (Panic("in Rust"), 3, "(Panic: in Rust)"),
        (ExceptionGroup("", [UsageError("Name a folder.")]), 2, "recap: Name a folder."),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_no_error_ends_in_a_traceback_or_exit_code_1(monkeypatch, error, code, said):
    def fail(*_, **__):
        raise error

    monkeypatch.delenv("RECAP_TRACEBACK", raising=False)
    monkeypatch.setattr("recap.loop.commands.undo.undo", fail)
    result = recap_cli("undo", "folder")
    assert result.exit_code == code and said in result.stderr
    assert "Traceback" not in result.stderr and "SECRET" not in result.stderr
    monkeypatch.setenv("RECAP_TRACEBACK", "1")
    assert ("in fail" in recap_cli("undo", "folder").stderr) == (code == 3)


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("module", ["click", "recap.cli.audit", "numpy"])
def test_ctrl_c_during_start_up_says_nothing(module):
    command = [sys.executable, "-c", INTERRUPTED, "audit", module]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr) == (-signal.SIGINT, "")


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
def test_a_later_signal_ends_work_that_cannot_be_cancelled():
    ended = subprocess.run([sys.executable, "-c", STUCK], timeout=30, check=False)
    assert ended.returncode == -signal.SIGTERM


def test_help_shows_every_flag_once_and_the_common_ones_first():
    command = click.command(cls=GroupedCommand)(settings_options(RunSettings)(lambda **_: None))
    text = CliRunner().invoke(command, ["--help"]).stdout
    shown = [line.split()[0] for line in text.splitlines() if line.startswith("  --")]
    assert sorted(shown) == sorted([*(option.opts[0] for option in command.params), "--help"])
    assert shown[:2] == ["--out", "--trigger"]
    assert "--world-size" in text.partition("Clusters:")[2]
