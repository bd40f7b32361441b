"""Sets up `.venv`, then runs ruff, mypy and pytest. Other arguments go to pytest."""

import argparse
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from environment import ROOT, python, set_up


def check_types() -> int:
    """mypy does not follow setuptools' package map, so it gets a tree laid out as the wheel is."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as tree:
        for package, folder in project["tool"]["setuptools"]["package-dir"].items():
            shutil.copytree(ROOT / folder, Path(tree, *package.split(".")), dirs_exist_ok=True)
        options = ["--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache"]
        return python("-m", "mypy", *options, "recap", cwd=Path(tree))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lint", action="store_true", help="run only ruff and mypy")
    parser.add_argument(
        "--vllm",
        action="store_true",
        help="add the contract tests against `vllm` on PATH, or the one that RECAP_TEST_VLLM names",
    )
    options, for_pytest = parser.parse_known_args()
    set_up("local,ray,s3,dev")
    codes = [
        python("-m", "ruff", "check"),
        python("-m", "ruff", "format", "--check"),
        check_types(),
    ]
    if not options.lint:
        codes.append(python("-m", "pytest", *(["-m", ""] if options.vllm else []), *for_pytest))
    return int(any(codes))


if __name__ == "__main__":
    sys.exit(main())
