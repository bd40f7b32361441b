"""Which input becomes which output shard. Once made, each choice holds for every later run."""

import hashlib
import os
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from recap.audit.surface.threads import in_threads
from recap.data.files import Location, listing, write_once
from recap.data.folders import Entry, Folder
from recap.data.remote import Remote
from recap.data.samples import Sample, as_text, folder_sample, shard_samples
from recap.errors import UsageError
from recap.loop.state.output import Output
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
    path: Location
    images: dict[str, Entry] | None = None  # a folder's, by name

    @contextmanager
    def samples(self, settings: InputSettings) -> Iterator[list[Sample]]:
        if self.images is None:
            with shard_samples(self.path, settings) as samples:
                yield samples
        else:
            files = self.part.files.items()
            yield [folder_sample(key, name, self.images.get(name)) for key, name in files]


@dataclass(frozen=True)
class Order:
    """What a worker is to do with a task."""

    task: Task
    limit: int | None = None  # a trial takes only the first samples
    draw: int | None = None  # only caption so many, for the steering sample
    retry: bool = False  # only the error rows of a finished shard
    cards: int = 0  # how many of its captions go into the report's gallery

    @property
    def name(self) -> str:
        return self.task.part.name


class Plan:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._new: list[Part] = []
        self._named: set[str] = set()
        self.parts: dict[str, Part] = {}
        self._pages = [name for name in listing(folder) if name.endswith(".json")]
        for name in self._pages:
            page = msgspec.json.decode((folder / name).read_bytes(), type=_Page)
            self.parts |= {part.name: part for part in page.parts}
        self._taken = {name.lower() for name in self.parts}
        self._by_source: dict[str, list[Part]] = {}
        self._by_file_name: dict[str, list[str]] = {}
        for part in self.parts.values():
            self._by_source.setdefault(part.source, []).append(part)
        for source in self._by_source:
            self._by_file_name.setdefault(Path(source).name, []).append(source)

    def save(self) -> bool:
        """False if another run has just added other parts, so that this plan is out of date."""
        if not self._new:
            return True
        content = msgspec.json.encode(_Page(VERSION, self._new))
        return write_once(self._folder / f"{len(self._pages):05}.json", content) == content

    def for_shards(self, paths: Sequence[Location], output: Output) -> dict[Location, Task]:
        """A shard that has work in the output must be as it was."""
        sources = {path: as_text(path.resolve()) for path in paths}
        self._named = set(sources.values())
        parts = {path: self._unchanged(path, sources[path], output) for path in paths}
        unknown = [path for path in paths if not parts[path]]
        is_remote = any(isinstance(path, Remote) for path in unknown)
        found = in_threads(_identify, unknown, waits=True) if is_remote else map(_identify, unknown)
        for path, identity in zip(unknown, found, strict=True):
            parts[path] = self._part_for(path, sources[path], identity, output.started)
        return {path: Task(part, path) for path, part in parts.items() if part}

    def _unchanged(self, path: Location, source: str, output: Output) -> Part | None:
        """Its part, if that can be told without reading it or asking for it."""
        if not (known := self._by_source.get(source)):
            return None
        if isinstance(path, Path):
            status = path.stat()
            same = (known[0].size, known[0].modified) == (status.st_size, status.st_mtime_ns)
        elif path.listed:
            same = _identify(path).digest == known[0].digest
        else:
            same = path.is_web and output.is_done(known[0].name)
        return known[0] if same else None

    def _part_for(
        self, path: Location, source: str, identity: "_Identity", started: Container[str]
    ) -> Part:
        known = self._by_source.get(source) or [
            part for part in self._moved(source) if part.digest == identity.digest
        ]
        if known and known[0].digest == identity.digest:
            return known[0]
        if known and known[0].name in started:
            raise UsageError(
                f"{path} has changed since it was captioned: put the old one back, "
                "or use another --out."
            )
        stem = re.sub(r"(?i)\.(tar|tar\.gz|tgz)$", "", as_text(path.name))
        parent = re.sub(r"[:\\]", "_", as_text(path.resolve().parent.name))
        name = known[0].name if known else self._free_name(stem, f"{parent}-{stem}")
        return self._add(Part(name, source, *identity))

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
        return [
            Task(part, path, {name: images[name] for name in part.files.values() if name in images})
            for part in parts
        ]

    def _moved(self, source: str) -> list[Part]:
        """Parts of an input of the same name that is no longer where it was."""
        gone = [s for s in self._by_file_name.get(Path(source).name, ()) if self._is_gone(s)]
        return [part for old in gone for part in self._by_source[old]]

    def _is_gone(self, source: str) -> bool:
        return (
            source not in self._named and not (Remote if "://" in source else Path)(source).exists()
        )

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


class _Identity(NamedTuple):
    size: int
    modified: int
    digest: str


def _identify(path: Location) -> _Identity:
    """By the size, start and end: enough to tell one shard from another without reading it."""
    if isinstance(path, Remote):
        try:
            size, stamp = path.facts()
        except FileNotFoundError:
            raise UsageError(f"There is no such file, or its server is down: {path}.") from None
        return _Identity(size, 0, hashlib.sha256(f"{size}{stamp}".encode()).hexdigest()[:16])
    status = path.stat()
    with path.open("rb") as file:
        start = file.read(_SAMPLED_BYTES)
        file.seek(max(0, status.st_size - _SAMPLED_BYTES))
        digest = hashlib.sha256(b"%d%b%b" % (status.st_size, start, file.read()))
    return _Identity(status.st_size, status.st_mtime_ns, digest.hexdigest()[:16])
