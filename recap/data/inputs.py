"""From what the user typed to the files and folders that it names."""

import glob
import os
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from pathlib import Path

from recap.data.files import Location
from recap.data.remote import Remote, without_secrets
from recap.errors import UsageError

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
SHARDED_TABLES = (".parquet", ".jsonl", ".ndjson", ".csv", ".tsv")
MOST_PATHS = 1_000_000
HOW_TO_PASS_CAPTIONS = (
    'From Python, pass captions as {key: caption}, rows such as [{"caption": ...}], '
    "or a DataFrame. A list of strings is a list of paths."
)
_WORTH_A_LISTING = 20  # URLs; for fewer, it is quicker to ask for each


def is_folder(path: Location) -> bool:
    """Tell whether an input is a folder on a disk. A remote one stands for its files."""
    return isinstance(path, Path) and path.is_dir()


def is_tar(path: Location) -> bool:
    return path.name.lower().endswith(TAR_SUFFIXES) and not is_folder(path)


def names_of(inputs: Inputs) -> list[str]:
    """One input or several, as a list of what was typed."""
    try:
        several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        return [os.fsdecode(name) for name in several]
    except TypeError:
        kind = type(inputs).__name__
        raise UsageError(f"This {kind} holds no paths. {HOW_TO_PASS_CAPTIONS}") from None


def expand(inputs: Inputs) -> list[Location]:
    """The paths and URLs that the inputs name, in the order given and each once.

    Brace ranges and globs are expanded, and a folder that holds shards stands for those shards.
    Any other folder is returned as it is. Whatever is missing is named in one `UsageError`.
    """
    names = [name for typed in names_of(inputs) for name in _expand_braces(typed)]
    find = cache(_files_by_url) if len(names) >= _WORTH_A_LISTING else None
    unique: dict[str, Location] = {}
    missing: list[str] = []
    for name in names:
        paths = _remote_matches(Remote.parse(name), find) if "://" in name else _matches(name)
        if not paths:
            missing.append(without_secrets(name))
        for path in paths:
            identity = os.path.realpath(path) if isinstance(path, Path) else str(path)
            if unique.setdefault(identity, path) != path and isinstance(path, Remote):
                raise UsageError(f"{path} is named twice, with different queries: choose one.")
    if missing:
        more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
        listed = ", ".join(name[:200] for name in missing[:5])
        bare_words = len(missing) > 1 and not any("." in name or "/" in name for name in missing)
        is_prose = bare_words or any(" " in name and "/" not in name for name in missing)
        hint = f" {HOW_TO_PASS_CAPTIONS}" * is_prose
        raise UsageError(f"There is no such file or folder: {listed}{more}.{hint}")
    return list(unique.values())


def visible_names(folder: Path) -> list[str]:
    """Name the files directly inside a folder, in order, without the hidden ones."""
    try:
        with os.scandir(folder) as entries:
            return sorted(e.name for e in entries if not e.name.startswith(".") and not e.is_dir())
    except OSError as error:
        raise UsageError(f"Cannot read the folder {folder}: {error.strerror}.") from None


def _shards_in(folder: Path) -> list[Path]:
    return [folder / name for name in visible_names(folder) if name.lower().endswith(TAR_SUFFIXES)]


def _expand_braces(name: str) -> list[str]:
    if "{" not in name or os.path.lexists(name):
        return [name]
    from braceexpand import braceexpand

    try:
        names = list(islice(braceexpand(name, escape=False), MOST_PATHS + 1))
    except ValueError:  # the braces are unbalanced
        return [name]
    if len(names) > MOST_PATHS:
        raise UsageError(f"{without_secrets(name)} names more than {MOST_PATHS:,} paths.")
    return names


def _matches(name: str) -> list[Path]:
    """Find the paths for a name. One that exists, such as `photos [2024]`, is never a pattern."""
    name = os.path.expanduser(name)  # noqa: PTH111 (leaves a name such as ~tmp alone)
    exists = os.path.exists(name)  # noqa: PTH110 (an empty name is not the current folder)
    paths = map(Path, [name] if exists else sorted(glob.glob(name, recursive=True)))  # noqa: PTH207
    return [found for path in paths for found in (path.is_dir() and _shards_in(path)) or [path]]


def _files_by_url(folder: Remote) -> dict[str, Remote]:
    return {child.url: child for child in folder.children() if child.listed}


def _remote_matches(
    remote: Remote, files_in: Callable[[Remote], dict[str, Remote]] | None
) -> list[Remote]:
    if remote.is_web:
        return [remote]
    if glob.has_magic(remote.url):
        return remote.matches()
    if remote.url.count("/") > 2:  # and so more than a bucket
        if files_in and (file := files_in(remote.parent).get(remote.url)):
            return [file]
        if not files_in and remote.exists():
            return [remote]
    files = [file for file in _files_by_url(remote).values() if not file.name.startswith(".")]
    for suffixes in (TAR_SUFFIXES, *((end, f"{end}.gz") for end in SHARDED_TABLES)):
        if found := [file for file in files if file.name.lower().endswith(suffixes)]:
            return found
    if files:
        raise UsageError(f"{remote} holds no shards or tables: loose images must be on a disk.")
    return []
