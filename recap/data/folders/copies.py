"""Copies of whole folders, which get their name only once they are complete."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recap.data.files import UNFINISHED_SUFFIX, Location, unfinished
from recap.errors import UsageError


@contextmanager
def copied_folder(
    source: Path, target: Location, without: Callable[[Path], bool] = lambda path: False
) -> Iterator[Path]:
    """Copy a folder under a temporary name, which becomes `target` when the context ends well.

    Links are followed, so that no change to the copy can reach the original. Files keep their
    times and modes, and their owners where the system allows it.
    """
    if not isinstance(target, Path):
        raise UsageError(f"The copy of the folder {source} must be on a disk.")
    target = target.resolve()
    with unfinished(target) as copy:

        def is_left_out(path: Path) -> bool:
            is_ours = path == source / ".recap" or path.name.endswith(UNFINISHED_SUFFIX)
            return is_ours or without(path)

        _copy_tree(source, copy, is_left_out, (source.resolve(),))
        yield copy
        if target.exists():
            target.rmdir()
        copy.rename(target)


def _copy_tree(
    source: Path, target: Path, without: Callable[[Path], bool], inside: tuple[Path, ...]
) -> None:
    """`inside` holds the real paths of the folders that are being copied."""
    target.mkdir()
    for path in sorted(source.iterdir()):
        copy = target / path.name
        if without(path):
            continue
        if path.is_file():
            shutil.copy2(path, copy)
            with suppress(OSError, AttributeError):  # only root may, and Windows has no owners
                status = path.stat()
                os.chown(copy, status.st_uid, status.st_gid)
        elif path.is_dir() and not any(each.is_relative_to(path.resolve()) for each in inside):
            _copy_tree(path, copy, without, (*inside, path.resolve()))
        elif path.is_dir():  # a link in a circle, which must not lead back to the original
            copy.symlink_to(os.path.relpath(path.resolve(), source.resolve()))
        elif path.is_symlink():  # to nothing
            copy.symlink_to(path.readlink())
