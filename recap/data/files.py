"""Files that appear whole or not at all, on a disk or in object storage."""

import gzip
import io
import os
import re
import secrets
import shutil
import socket
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from recap.data.remote import Remote
from recap.errors import ImageError, RunError, UsageError

Location = Path | Remote

UNFINISHED_SUFFIX = ".recap-part"
_WRITER = re.compile(r"\.([0-9a-f]{8})-(\d+)-[0-9a-f]+\.recap-part")  # its machine and process
_LONGEST_WRITE = 24 * 3600  # seconds
_next_sweep: dict[Path, float] = {}
MOST_BYTES = 512 * 2**20  # of one image, or other field of a sample


def location(name: str | os.PathLike[str], writing: bool = False) -> Location:
    name = os.fspath(name)
    return Remote.parse(name, writing) if "://" in name else Path(os.path.expanduser(name))  # noqa: PTH111


def as_text(name: str | Location) -> str:
    """Spell a file name for JSON and Parquet, with escapes for bytes that are not UTF-8."""
    name = str(name)
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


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
    with unfinished(path) as hidden:
        with _synced(hidden) as synced:
            yield synced
        hidden.replace(path)


def packed(file: IO[bytes], is_gzip: bool) -> AbstractContextManager[IO[bytes]]:
    """Compress what is written, if `is_gzip`. The same content always gives the same bytes."""
    if not is_gzip:
        return nullcontext(file)
    return cast("IO[bytes]", io.BufferedWriter(gzip.GzipFile("", "wb", 6, file, mtime=0), 2**20))


def write_whole(path: Location, content: bytes) -> None:
    if isinstance(path, Remote):
        path.write_bytes(content)
        return
    with whole_file(path) as file:
        file.write(content)


def write_once(path: Location, content: bytes) -> bytes:
    """Write a file unless another writer was first, and return what it holds."""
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


def read_image_file(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise ImageError(f"file too large: more than {MOST_BYTES:,} bytes")
            return file.readall()
    except OSError as error:
        raise ImageError(f"unreadable file: {error.strerror}") from None


def stored_image(cell: Any, folder: Path) -> bytes:
    """Read the image in a table's cell: bytes, a path below `folder`, both, or a Pillow image."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, str | os.PathLike) and (folder / cell).is_file():
        return read_image_file(str(folder / cell))
    if hasattr(cell, "save"):  # TIFF holds every mode, and the colour profile and orientation
        cell.save(saved := io.BytesIO(), "TIFF", exif=cell.getexif())
        return saved.getvalue()
    if not isinstance(cell, bytes):
        raise ImageError(f"no such file: {as_text(str(cell))}" if cell else "no image")
    return cell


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
    with unfinished(path) as hidden:
        with _synced(hidden) as file:
            file.write(content)
        with suppress(OSError):
            path.hardlink_to(hidden)
            return
        if path.exists():
            raise FileExistsError
        hidden.replace(path)  # a drive without hard links, which is not a shared one


@contextmanager
def unfinished(path: Path) -> Iterator[Path]:
    """Give a hidden name to make a file or folder under. What is left there is removed."""
    _make_parents(path)
    if (start := time.monotonic()) >= _next_sweep.get(path.parent, 0):
        clear_unfinished(path.parent)  # seldom in a large folder: a fiftieth of the time at most
        _next_sweep[path.parent] = start + 50 * (time.monotonic() - start)
    writer = f"{_machine()}-{os.getpid()}-{secrets.token_hex(4)}"
    hidden = path.with_name(f".{path.name[:40]}.{writer}{UNFINISHED_SUFFIX}")
    try:
        yield hidden
    finally:
        _remove(hidden)


def clear_unfinished(folder: Path) -> None:
    """Remove what killed processes left half written in a folder."""
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208
            if name.endswith(UNFINISHED_SUFFIX) and _is_abandoned(folder / name):
                _remove(folder / name)


def _is_abandoned(path: Path) -> bool:
    if not (writer := _WRITER.search(path.name)):
        return True
    try:
        if writer[1] == _machine() and os.name == "posix":
            os.kill(int(writer[2]), 0)
        return time.time() - path.lstat().st_mtime > _LONGEST_WRITE
    except OSError as error:
        return isinstance(error, ProcessLookupError)


def _machine() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _make_parents(path: Path) -> None:
    """Make the folders above a file, but never one that holds recap's state and has gone."""
    state = next((folder for folder in path.parents if folder.name == ".recap"), None)
    if state and not state.parent.is_dir():
        raise RunError(
            f"{state.parent} was moved or removed while recap worked: "
            "give the command its new place."
        )
    path.parent.mkdir(parents=True, exist_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb", buffering=2**22) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
