"""Makes `.venv` and installs recap into it. Needs only the standard library."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(extras: str) -> None:
    """Install the tested versions, unless that was done since they last changed."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("recap needs Python 3.11 or later.")
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / f"installed-{extras}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing recap into {VENV}; the first time takes minutes.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    install = ["-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".[{extras}]"]
    if python(*install):
        sys.exit("The installation failed: pip's message is above.")
    stamp.touch()


def python(*arguments: str | Path, cwd: Path = ROOT) -> int:
    """Run the environment's Python, and give its exit code."""
    return subprocess.call([PYTHON, *arguments], cwd=cwd)
