"""Tar files read by offset: listing one touches its headers and none of its images."""

import gzip
import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import IO

from msgspec import Struct

from recap.data.files import Location, fetched
from recap.errors import UsageError

BLOCK = 512
_END = bytes(BLOCK)
_MOST_PADDING = 2**20  # what tar itself may leave after the end marker
_MOST_EXTENDED_HEADER = 2**20
_FILE, _LINKS, _SYMLINK, _NO_DATA = b"0\x007", b"12", ord("2"), b"123456"
_REGULAR, _PAX = ord("0"), ord("x")
_MATTERS = re.compile(rb"path=|size=|sparse")  # in a PAX header; most hold only a time
_WINDOW = 4096  # bytes
_MOST_HOPS = 40
_EXTENDED, _SPARSE = b"xXLK", ord("S")


class Member(Struct, frozen=True, gc=False):
    """A regular file in a tar, and where its bytes are."""

    name: str
    offset: int
    size: int


class BrokenTar(UsageError):
    """A tar that is cut off or damaged. None of it is to be taken as complete."""


class Tar:
    """An open tar. `members` are its regular files in order; a link counts as its target."""

    def __init__(self, path: Location, file: IO[bytes]) -> None:
        self.path = path
        self._file = file
        has_pread = hasattr(os, "pread")  # Windows lacks it
        self._read_at = partial(os.pread, file.fileno()) if has_pread else self._seek_and_read
        self._size = os.fstat(file.fileno()).st_size
        self._lock = threading.Lock()
        self.members = self._list()

    def read(self, member: Member) -> bytes:
        """The bytes of a member. Several threads may call this at once."""
        data = self._read_at(member.size, member.offset)
        if len(data) != member.size:
            raise self._broken(f"is cut off inside {member.name}")
        return data

    def reopened(self) -> tarfile.TarFile:
        """Open it with `tarfile`, which is slower but gives every header in full."""
        self._file.seek(0)
        try:
            return tarfile.TarFile(fileobj=self._file, encoding="utf-8")
        except tarfile.TarError as error:
            raise self._broken(f"is damaged ({error})") from None

    def _seek_and_read(self, size: int, offset: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def _list(self) -> list[Member]:
        members: list[Member] = []
        links: dict[int, tuple[str, bool]] = {}  # by place: the target, and whether symbolic
        extended: dict[bytes, bytes] = {}  # what PAX and GNU headers say of the next member
        offset = start = end = 0
        window = b""  # from `start` to `end`. Small members put several headers into one read.
        while True:
            if offset + BLOCK > end:
                window, start = self._read_at(_WINDOW, offset), offset
                if offset + BLOCK > (end := start + len(window)):
                    raise self._broken(f"is cut off after {self._size:,} bytes")
            if (header := window[offset - start : offset - start + BLOCK]) == _END:
                break
            try:
                if zlib.adler32(header, 0) & 0xFFFF != _stated_sum(header[148:156]):
                    raise ValueError
                size, kind = _stated_size(header[124:136]), header[156]
                offset += BLOCK
                if kind == _REGULAR and not extended and not header[345]:
                    name = header[:100].partition(b"\0")[0].decode("utf-8", "surrogateescape")
                    if name[-1:] != "/":
                        members.append(Member(name, offset, size))
                elif kind in _EXTENDED:
                    data = window[offset - start : offset - start + size]
                    if len(data) < size or kind != _PAX or _MATTERS.search(data):
                        extended |= self._extended_header(kind, offset, size)
                else:
                    size = 0 if kind in _NO_DATA else _not_negative(extended.get(b"size", size))
                    name = _decode(extended.get(b"path") or _short_name(header))
                    if kind == _SPARSE or b"GNU.sparse.major" in extended:
                        raise BrokenTar(f"{self.path} holds sparse files: pack it without -S.")
                    if kind in _LINKS:
                        target = extended.get(b"linkpath") or header[157:257].partition(b"\0")[0]
                        links[len(members)] = _decode(target), kind == _SYMLINK
                    if kind in _LINKS or (kind in _FILE and not name.endswith("/")):
                        members.append(Member(name, offset, size))
                    extended = {}
            except ValueError:
                problem = f"is damaged at byte {offset:,}" if offset else "is not a tar file"
                raise self._broken(problem) from None
            offset += (size + BLOCK - 1) & -BLOCK
            if offset > self._size:
                raise self._broken(f"is cut off after {self._size:,} bytes")
        if self._size - offset > _MOST_PADDING or self._read_at(_MOST_PADDING, offset).strip(b"\0"):
            raise self._broken(f"goes on after its end marker at byte {offset:,}")
        return self._follow(links, members) if links else members

    def _extended_header(self, kind: int, offset: int, size: int) -> dict[bytes, bytes]:
        if size > _MOST_EXTENDED_HEADER:
            raise ValueError
        data = self.read(Member("a header", offset, size))
        if kind in b"LK":
            return {b"path" if kind == ord("L") else b"linkpath": data.partition(b"\0")[0]}
        fields = {}
        at = 0
        while at < size and data[at]:  # each record is "LENGTH KEY=VALUE\n"
            space = data.index(b" ", at)
            end = at + int(data[at:space])
            if end <= space:
                raise ValueError
            key, _, value = data[space + 1 : end - 1].partition(b"=")
            fields[key] = value
            at = end
        return fields

    def _follow(self, links: dict[int, tuple[str, bool]], members: list[Member]) -> list[Member]:
        """Give each link its target's bytes. A symbolic link to no file in the tar is left out."""
        places = {normal_name(m.name): place for place, m in reversed(list(enumerate(members)))}
        followed = []
        for start, member in enumerate(members):
            place: int | None = start
            for _ in range(_MOST_HOPS):
                if place is None or place not in links:
                    break
                is_symbolic = links[place][1]
                place = places.get(link_target(members[place].name, *links[place]))
                if place is None and not is_symbolic:
                    raise self._broken(f"links {member.name} to a file that it lacks")
            if place is not None and place not in links:
                followed.append(Member(member.name, members[place].offset, members[place].size))
        return followed

    def _broken(self, problem: str) -> BrokenTar:
        return BrokenTar(f"{self.path} {problem}: copy, download or pack it again.")


@contextmanager
def open_tar(path: Location) -> Iterator[Tar]:
    """Open a tar. A remote or gzipped one goes to a temporary file, to be read by offset."""
    with ExitStack() as stack:
        local = stack.enter_context(fetched(path))
        try:
            file: IO[bytes] = stack.enter_context(local.open("rb"))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        if file.read(3) == b"\x1f\x8b\x08":
            file.seek(0)
            packed, file = file, stack.enter_context(tempfile.TemporaryFile())
            try:
                shutil.copyfileobj(gzip.GzipFile(fileobj=packed), file, 2**20)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise BrokenTar(f"{path} is cut off or damaged ({error}).") from None
            file.flush()
        yield Tar(path, file)


def normal_name(name: str) -> str:
    return posixpath.normpath(name)


def link_target(name: str, target: str, is_symbolic: bool) -> str:
    """Give the normal name of the member that a link leads to."""
    return normal_name(posixpath.join(posixpath.dirname(name), target) if is_symbolic else target)


@lru_cache(maxsize=2**14)
def _stated_sum(checksum: bytes) -> int:
    """Give the sum of a header's bytes, which the low half of an Adler-32 finds fast."""
    return (int(checksum.strip(b"\0 "), 8) - 8 * ord(" ") + sum(checksum)) % 65521


@lru_cache(maxsize=2**12)
def _stated_size(size: bytes) -> int:
    if size[0] == 0x80:  # GNU's form for 8 GiB and more
        return int.from_bytes(size[1:])
    return _not_negative(int(size.strip(b"\0 ") or b"0", 8))


def _not_negative(number: bytes | int) -> int:
    if (value := int(number)) < 0:
        raise ValueError
    return value


def _short_name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        return header[345:500].partition(b"\0")[0] + b"/" + name
    return name


def _decode(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")
