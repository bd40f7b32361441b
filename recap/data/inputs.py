"""From what the user typed to the files and folders that it names."""

import glob
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from recap.errors import UsageError

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
MOST_PATHS = 1_000_000


def is_tar(path: Path) -> bool:
    return path.name.lower().endswith(TAR_SUFFIXES) and not path.is_dir()


def names_of(inputs: Inputs) -> list[str]:
    """One input or several, as a list of what was typed."""
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return [os.fspath(name) for name in several]


def expand(inputs: Inputs) -> list[Path]:
    """The paths that the inputs name, in the order given and each once.

    Brace ranges and globs are expanded, and a folder that holds shards stands for those shards.
    Any other folder is returned as it is. Whatever is missing is named in one `UsageError`.
    """
    found: list[Path] = []
    missing: list[str] = []
    for typed in names_of(inputs):
        for name in _expand_braces(typed):
            paths = _matches(name)
            if not paths:
                missing.append(name)
            for path in paths:
                found += (path.is_dir() and _shards_in(path)) or [path]
    if missing:
        more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
        raise UsageError(f"There is no such file or folder: {', '.join(missing[:5])}{more}.")
    unique: dict[str, Path] = {}
    for path in found:
        unique.setdefault(os.path.realpath(path), path)
    return list(unique.values())


def visible_files(folder: Path) -> list[Path]:
    """The files directly inside a folder, by name, without the hidden ones."""
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if not e.name.startswith(".") and not e.is_dir()]
    return [folder / name for name in sorted(names)]


def _shards_in(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if is_tar(path)]


def _expand_braces(name: str) -> list[str]:
    if "://" in name:
        raise UsageError(f"Only local paths can be read, not {name.partition('://')[0]}:// ones.")
    if "{" not in name or os.path.lexists(name):
        return [name]
    from braceexpand import braceexpand

    try:
        names = list(islice(braceexpand(name, escape=False), MOST_PATHS + 1))
    except ValueError:  # the braces are unbalanced
        return [name]
    if len(names) > MOST_PATHS:
        raise UsageError(f"{name} names more than {MOST_PATHS:,} paths.")
    return names


def _matches(name: str) -> list[Path]:
    """A name that exists is never a pattern, so `photos [2024]` is found as it is."""
    name = os.path.expanduser(name)  # noqa: PTH111 (leaves a name such as ~tmp alone)
    if os.path.exists(name):  # noqa: PTH110 (an empty name is not the current folder)
        return [Path(name)]
    return [Path(match) for match in sorted(glob.glob(name, recursive=True))]  # noqa: PTH207
