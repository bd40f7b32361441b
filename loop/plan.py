"""Which input becomes which output shard. Once made, each choice holds for every later run."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from recap.data.files import write_whole
from recap.data.folders import Entry, Folder
from recap.data.samples import Sample, as_text, folder_sample, shard_samples
from recap.errors import UsageError
from recap.settings.shared import InputSettings

VERSION = 1
_SAMPLED_BYTES = 2**16


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one output shard is made from: an input shard, or some of a folder's images."""

    name: str
    source: str
    size: int  # in bytes
    modified: int = 0
    digest: str = ""
    files: dict[str, str] = {}  # key -> name in the folder


class _Page(msgspec.Struct):
    version: int
    parts: list[Part]


@dataclass(frozen=True)
class Task:
    """A part, and where its input is now."""

    part: Part
    path: Path
    images: dict[str, Entry] | None = None  # a folder's, by name

    @contextmanager
    def samples(self, settings: InputSettings) -> Iterator[list[Sample]]:
        if self.images is None:
            with shard_samples(self.path, settings) as samples:
                yield samples
        else:
            files = self.part.files.items()
            yield [folder_sample(key, name, self.images.get(name)) for key, name in files]


class Plan:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._new: list[Part] = []
        self.parts: dict[str, Part] = {}
        for path in sorted(folder.glob("*.json")):
            page = msgspec.json.decode(path.read_bytes(), type=_Page)
            self.parts |= {part.name: part for part in page.parts}
        self._taken = {name.lower() for name in self.parts}
        self._by_source: dict[str, list[Part]] = {}
        self._by_file_name: dict[str, list[str]] = {}
        for part in self.parts.values():
            self._by_source.setdefault(part.source, []).append(part)
        for source in self._by_source:
            self._by_file_name.setdefault(Path(source).name, []).append(source)

    def save(self) -> None:
        if self._new:
            content = msgspec.json.encode(_Page(VERSION, self._new))
            number = len(list(self._folder.glob("*.json")))
            name = f"{number:05}-{hashlib.sha256(content).hexdigest()[:12]}.json"
            write_whole(self._folder / name, content)
            self._new = []

    def for_shard(self, path: Path, started: Iterable[str]) -> Task:
        """`started` names the parts that have work on disk, whose input must be as it was."""
        status, source = path.stat(), as_text(path.resolve())
        known = self._by_source.get(source, [])
        if known and (known[0].size, known[0].modified) == (status.st_size, status.st_mtime_ns):
            return Task(known[0], path)
        digest = _digest(path, status.st_size)
        known = known or [part for part in self._moved(source) if part.digest == digest]
        if known and known[0].digest == digest:
            return Task(known[0], path)
        if known and known[0].name in started:
            raise UsageError(
                f"{path} has changed since it was captioned: put the old one back, "
                "or use another --out."
            )
        stem = re.sub(r"(?i)\.(tar|tar\.gz|tgz)$", "", as_text(path.name))
        parent = as_text(path.resolve().parent.name)
        name = known[0].name if known else self._free_name(stem, f"{parent}-{stem}")
        return Task(self._add(Part(name, source, status.st_size, status.st_mtime_ns, digest)), path)

    def for_folder(
        self, path: Path, folder: Folder, wanted: Sequence[Entry], shard_size: int
    ) -> list[Task]:
        """The folder's earlier parts, and new ones for the `wanted` images that they lack."""
        source = as_text(path.resolve())
        images = {_name(entry): entry for entry in folder.entries if entry.image}
        parts = self._by_source.get(source) or [p for p in self._moved(source) if p.files]
        planned = {name for part in parts for name in part.files.values()}
        new = [entry for entry in wanted if _name(entry) not in planned]
        keys = {key for part in self.parts.values() for key in part.files} if new else set()
        for start in range(0, len(new), shard_size):
            files = {_free_key(e, source, keys): _name(e) for e in new[start : start + shard_size]}
            name = self._free_name(f"{len(self.parts):05}")
            parts = [*parts, self._add(Part(name, source, 0, files=files))]
        return [Task(part, path, images) for part in parts]

    def _moved(self, source: str) -> list[Part]:
        """Parts of an input of the same name that is no longer where it was."""
        gone = [s for s in self._by_file_name.get(Path(source).name, ()) if not Path(s).exists()]
        return [part for old in gone for part in self._by_source[old]]

    def _free_name(self, *choices: str) -> str:
        numbered = (f"{choices[-1]}-{number}" for number in range(2, 2**31))
        names = (name for group in (choices, numbered) for name in group)
        return next(name for name in names if name.lower() not in self._taken)

    def _add(self, part: Part) -> Part:
        self.parts[part.name] = part
        self._taken.add(part.name.lower())
        self._new.append(part)
        return part


def _name(entry: Entry) -> str:
    directory = entry.key.rpartition("/")[0]
    return as_text(f"{directory}/{os.path.basename(entry.image or '')}".lstrip("/"))  # noqa: PTH119


def _free_key(entry: Entry, source: str, taken: set[str]) -> str:
    """WebDataset ends a key at its first dot."""
    key = re.sub(r"[.\\]", "_", as_text(entry.key))
    if key in taken:
        key += "_" + hashlib.sha256(f"{source}/{_name(entry)}".encode()).hexdigest()[:10]
    taken.add(key)
    return key


def _digest(path: Path, size: int) -> str:
    """Of the size, start and end: enough to tell one shard from another without reading it."""
    with path.open("rb") as file:
        start = file.read(_SAMPLED_BYTES)
        file.seek(max(0, size - _SAMPLED_BYTES))
        return hashlib.sha256(b"%d%b%b" % (size, start, file.read())).hexdigest()[:16]
