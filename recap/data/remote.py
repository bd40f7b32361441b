"""Files in object storage or on the web, through fsspec, with retries and without their secrets."""

import errno
import os
import random
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from recap.errors import RunError, UsageError, require_extra

ResultT = TypeVar("ResultT")

PATIENCE_SECONDS = 60.0
_EXTRAS = {"s3": ("s3", "s3fs"), "gs": ("gcs", "gcsfs")}  # these can be written to as well
_WEB = ("https", "http")
_SCHEMES = (*_EXTRAS, "hf", *_WEB)
_STAMPS = ("ETag", "md5Hash", "crc32c", "blob_id")
_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET")


class Facts(NamedTuple):
    size: int
    stamp: str  # changes with the content


def without_secrets(text: str) -> str:
    """Take the password and query out of any URL in a text."""
    return _QUERY.sub(r"\1", _PASSWORD.sub("", text)) if "://" in text else text


@dataclass(frozen=True, repr=False)
class Remote:
    """What recap needs of a `Path`, for a URL. It prints without password or query."""

    url: str
    listed: Facts | None = field(default=None, compare=False)  # spares a request

    @classmethod
    def parse(cls, url: str, writing: bool = False) -> "Remote":
        remote = cls(url.rstrip("/"))
        allowed = _EXTRAS if writing else _SCHEMES
        if remote.scheme not in allowed or "::" in url.partition("://")[2].partition("/")[2]:
            names = ", ".join(f"{scheme}://" for scheme in allowed)
            verb = "write to" if writing else "read"
            raise UsageError(f"recap cannot {verb} {remote}: use a local path, or {names}.")
        if not remote.is_web and _PASSWORD.search(url):
            raise UsageError(f"Put the keys of {remote} in the environment, not in its address.")
        if extra := _EXTRAS.get(remote.scheme):
            require_extra(extra[0], f"{remote.scheme}://", extra[1])
        return remote

    def __repr__(self) -> str:
        return without_secrets(self.url)

    as_posix = __repr__

    def __truediv__(self, name: str) -> "Remote":
        return Remote(f"{self.url}/{name}")

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def is_web(self) -> bool:
        """Whether it is on a web server, which lists no folders."""
        return self.scheme in _WEB

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "Remote":
        return Remote(str(self).rpartition("/")[0])

    def resolve(self) -> "Remote":
        return self

    absolute = resolve

    def facts(self) -> Facts:
        return self.listed or self._facts(self._do(lambda fs, path: fs.info(path)))

    def exists(self) -> bool:
        """Whether it is a file."""
        try:
            return bool(self._do(lambda fs, path: fs.info(path))["type"] == "file")
        except FileNotFoundError:
            return False

    def children(self) -> list["Remote"]:
        """What is directly inside it, by name. Only the files come with their facts."""
        try:
            entries = self._do(lambda fs, path: fs.ls(path, detail=True))
        except FileNotFoundError:
            return []
        inside = (self._entry(entry) for entry in entries if not entry["name"].endswith("/"))
        return sorted((child for child in inside if child != self), key=str)

    def matches(self) -> list["Remote"]:
        """The files that it names as a glob."""
        found = self._do(lambda fs, path: fs.glob(path, detail=True))
        return sorted((self._entry(e) for e in found.values() if e["type"] == "file"), key=str)

    def read_bytes(self) -> bytes:
        return bytes(self._do(lambda fs, path: fs.cat_file(path)))

    def write_bytes(self, content: bytes) -> None:
        self._do(lambda fs, path: fs.pipe_file(path, content))

    def create(self, content: bytes) -> None:
        """Write a new file. Raises `FileExistsError`, however the store words its refusal."""

        def put(filesystem: Any, path: str) -> None:
            try:
                filesystem.pipe_file(path, content, mode="create")
            except OSError:
                if filesystem.exists(path):
                    raise FileExistsError from None
                raise

        self._do(put)

    def download(self, file: Path) -> None:
        self._do(lambda fs, path: fs.get_file(path, str(file)))

    def upload(self, file: Path) -> None:
        self._do(lambda fs, path: fs.put_file(str(file), path))

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            self._do(lambda fs, path: fs.rm_file(path))
        except FileNotFoundError:
            if not missing_ok:
                raise

    def _entry(self, entry: Mapping[str, Any]) -> "Remote":
        facts = self._facts(entry) if entry["type"] == "file" else None
        return Remote(f"{self.scheme}://{entry['name']}", facts)

    def _facts(self, entry: Mapping[str, Any]) -> Facts:
        stamp = next(filter(None, map(entry.get, _STAMPS)), "")
        # Two mirrors behind one web address give different tags for the same file.
        return Facts(entry["size"] or 1, str(self) if self.is_web else stamp.strip('"'))

    def _do(self, action: Callable[[Any, str], ResultT]) -> ResultT:
        pause, deadline = 0.1, None
        while True:
            try:
                return action(*self._open_filesystem())
            except (FileNotFoundError, FileExistsError) as error:
                code = errno.ENOENT if isinstance(error, FileNotFoundError) else errno.EEXIST
                raise OSError(code, os.strerror(code), str(self)) from None
            except Exception as error:  # each storage library has its own kinds
                problem = _told(error)
                if _is_refusal(error):
                    raise UsageError(f"No access to {self} ({problem}): check its keys.") from None
                deadline = deadline or time.monotonic() + PATIENCE_SECONDS
                if time.monotonic() > deadline or getattr(error, "errno", 0) == errno.ENOSPC:
                    raise RunError(f"Storage failed on {self} ({problem}).") from None
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 10)

    def _open_filesystem(self) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        options: dict[str, Any] = {}
        if self.scheme in _EXTRAS:
            options = {"use_listings_cache": False}  # other workers write there too
        elif self.is_web:
            from aiohttp import ClientTimeout

            timeout = ClientTimeout(sock_connect=30, sock_read=60)
            options = {"client_kwargs": {"timeout": timeout, "trust_env": True}, "encoded": True}
        filesystem, path = url_to_fs(self.url, **options)
        return filesystem, path


def _is_refusal(error: Exception) -> bool:
    status = getattr(error, "status", None) or getattr(error, "code", None)
    is_keyless = "Credentials" in type(error).__name__
    return isinstance(error, PermissionError) or status in (401, 403) or is_keyless


def _told(error: Exception) -> str:
    text = without_secrets(f"{type(error).__name__}: {error}")
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= 8:
            text = text.replace(value, "***")
    return " ".join(text.split())[:300]
