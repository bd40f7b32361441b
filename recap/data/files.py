"""Files that appear whole or not at all, on a disk or in object storage."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from recap.data.remote import Remote
from recap.errors import UsageError

Location = Path | Remote

UNFINISHED_SUFFIX = ".recap-part"


def location(name: str | os.PathLike[str], writing: bool = False) -> Location:
    name = os.fspath(name)
    return Remote.parse(name, writing) if "://" in name else Path(os.path.expanduser(name))  # noqa: PTH111


def is_same(one: Location, other: Location) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.exists() and other.exists() and one.samefile(other)
    return one == other


@contextmanager
def whole_file(path: Location) -> Iterator[BinaryIO]:
    """Write under a hidden name, and give the file its real name once it is safely stored."""
    if isinstance(path, Remote):  # an upload becomes visible only when it is complete
        with tempfile.TemporaryDirectory(prefix="recap-") as scratch:
            with Path(scratch, "upload").open("wb") as file:
                yield file
            path.upload(Path(file.name))
        return
    with _unfinished(path) as unfinished:
        with _synced(unfinished) as synced:
            yield synced
        unfinished.replace(path)


def write_whole(path: Location, content: bytes) -> None:
    if isinstance(path, Remote):
        path.write_bytes(content)
        return
    with whole_file(path) as file:
        file.write(content)


def write_once(path: Location, content: bytes) -> bytes:
    """Of any number of writers the first wins. Returns what the file holds."""
    try:
        if isinstance(path, Remote):
            path.create(content)
        else:
            _link_new(path, content)
    except FileExistsError:
        return path.read_bytes()
    return content


def read_if_there(path: Location) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def listing(folder: Location) -> list[str]:
    """The names in a folder, in order; none if it is not there."""
    if isinstance(folder, Remote):
        return [child.name for child in folder.children()]
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


def remove_tree(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
        return
    for child in folder.children():
        if child.listed:
            child.unlink(missing_ok=True)
        else:
            remove_tree(child)


@contextmanager
def fetched(path: Location) -> Iterator[Path]:
    """The file itself or, for a URL, a temporary copy. Errors name the file, never the copy."""
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="recap-") as scratch:
        copy = Path(scratch, path.name)
        try:
            path.download(copy)
        except FileNotFoundError:
            raise UsageError(f"There is no such file: {path}.") from None
        try:
            yield copy
        except UsageError as error:
            raise type(error)(str(error).replace(str(copy), str(path))) from None


def _link_new(path: Path, content: bytes) -> None:
    with _unfinished(path) as unfinished:
        with _synced(unfinished) as file:
            file.write(content)
        with suppress(OSError):
            path.hardlink_to(unfinished)
            return
        if path.exists():
            raise FileExistsError
        unfinished.replace(path)  # a drive without hard links, which is not a shared one


@contextmanager
def _unfinished(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}{UNFINISHED_SUFFIX}")
    try:
        yield unfinished
    finally:
        unfinished.unlink(missing_ok=True)


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
