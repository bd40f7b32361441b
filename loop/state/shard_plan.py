"""Which input becomes which output shard. Once made, each choice holds for every later run."""

import copy
import hashlib
import os
import re
from collections.abc import Container, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from recap.audit.surface.threads import in_threads
from recap.data.files import Location, as_text, listing, write_once
from recap.data.folders import Entry
from recap.data.folders.source import entry_sample
from recap.data.remote import Remote
from recap.data.source import Source
from recap.data.spans import WHOLE, Span
from recap.errors import UsageError
from recap.loop.part import Part
from recap.loop.state.identity import Stamp, stamp_of, stamp_of_files
from recap.sample import Sample

VERSION = 1
_SPAN_BYTES = 2**28  # of a table with images inside


class Planned(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one output shard is made from: an input shard, a table's rows, or a folder's images."""

    name: str
    source: str
    size: int  # in bytes
    modified: int = 0
    digest: str = ""
    files: dict[str, str] = {}  # key -> name in the folder
    span: Span = WHOLE


class _Page(msgspec.Struct):
    version: int
    parts: list[Planned]


@dataclass(frozen=True)
class Shard(Part):
    """A part of a run, which becomes one output shard."""

    origin: str = ""  # where its input was when it was planned
    images: Mapping[str, tuple[str, Entry | None]] | None = None  # by key: a folder's, with names
    touched: bool = False  # its files have other times than when it was planned
    limit: int | None = None  # a trial takes only the first samples
    draw: int | None = None  # only caption so many, for the steering sample
    retry: bool = False  # only the error rows of a finished shard
    again: bool = False  # a finished shard whose judges left too many questions unanswered

    def open(self) -> AbstractContextManager[list[Sample]]:
        if self.images is None:
            return self.source.open(self.span, to_caption=True)
        return nullcontext([entry_sample(e, key, name) for key, (name, e) in self.images.items()])


def changed_error(name: str) -> UsageError:
    return UsageError(
        f"{name} has changed since it was captioned: put the old one back, or use another --out."
    )


class ShardPlan:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._new: list[Planned] = []
        self._stamped: list[Planned] = []  # known ones, with the times that they have now
        self._named: set[str] = set()
        self.shards: dict[str, Planned] = {}
        self._pages = [name for name in listing(folder) if name.endswith(".json")]
        for name in self._pages:
            page = msgspec.json.decode((folder / name).read_bytes(), type=_Page)
            self.shards |= {planned.name: planned for planned in page.parts}
        self._taken = {name.lower() for name in self.shards}
        self._by_source: dict[str, list[Planned]] = {}
        self._by_file_name: dict[str, list[str]] = {}
        for planned in self.shards.values():
            self._by_source.setdefault(planned.source, []).append(planned)
        for source in self._by_source:
            self._by_file_name.setdefault(Path(source).name, []).append(source)

    def save(self) -> bool:
        """Store the new choices and stamps. False if another run has just made others.

        A finished shard that was `touched` must be checked first: its new stamp vouches for it.
        """
        if not (parts := self._new + self._stamped):
            return True
        content = msgspec.json.encode(_Page(VERSION, parts))
        stored = write_once(self._folder / f"{len(self._pages):05}.json", content)
        return stored == content or not self._new

    def for_files(
        self, sources: Sequence[Source], started: Container[str], done: Container[str]
    ) -> dict[Source, list[Shard]]:
        """Give the shards of tars and tables. One that has work in the output must be as it was."""
        paths = {source: source.path for source in sources if source.path}
        origins = {source: as_text(path.resolve()) for source, path in paths.items()}
        self._named = set(origins.values())
        known = {s: self._untouched(path, origins[s], done) for s, path in paths.items()}
        unknown = [source for source in sources if not known[source]]
        is_remote = any(isinstance(paths[source], Remote) for source in unknown)
        stamps = in_threads(stamp_of, map(paths.__getitem__, unknown), waits=is_remote)
        touched = set()
        for source, stamp in zip(unknown, stamps, strict=True):
            known[source] = self._plan_file(source, origins[source], stamp, started)
            now = {"source": origins[source], "modified": stamp.modified}
            if known[source][0].modified != stamp.modified:
                touched.add(source)
                self._stamped += (replace(planned, **now) for planned in known[source])
        return {
            source: [
                Shard(p.name, source, p.span, p.size, origin=p.source, touched=source in touched)
                for p in planned
            ]
            for source, planned in known.items()
        }

    def for_folder(self, source: Source, wanted: Sequence[Entry], size: int) -> list[Shard]:
        """Give the folder's earlier shards, and new ones for the `wanted` images that they lack."""
        assert source.folder and source.path
        origin = as_text(source.path.resolve())
        entries = {_name(entry): entry for entry in source.folder.entries if entry.image}
        plans = [*(self._by_source.get(origin) or (p for p in self._moved(origin) if p.files))]
        known = {name for planned in plans for name in planned.files.values()}
        new = [entry for entry in wanted if _name(entry) not in known]
        keys = {key for planned in self.shards.values() for key in planned.files} if new else set()
        for start in range(0, len(new), size):
            some = new[start : start + size]
            files = {_free_key(entry, origin, keys): _name(entry) for entry in some}
            name, stamp = f"{len(self.shards):05}", stamp_of_files(entry.image for entry in some)
            plans.append(self._add(Planned(self._free_name(name), origin, 0, 0, stamp, files)))
        bare = copy.copy(source)
        bare.folder = None  # a worker needs only its shard's entries
        return [self._folder_shard(planned, bare, entries) for planned in plans]

    def _folder_shard(self, planned: Planned, source: Source, entries: dict[str, Entry]) -> Shard:
        images = {key: (name, entries.get(name)) for key, name in planned.files.items()}
        stamp = stamp_of_files(entry.image for _, entry in images.values() if entry)
        if touched := planned.digest != stamp:
            self._stamped.append(replace(planned, digest=stamp))
        return Shard(
            planned.name,
            source,
            count=len(images),
            origin=planned.source,
            images=images,
            touched=touched,
        )

    def _untouched(self, path: Location, origin: str, done: Container[str]) -> list[Planned]:
        """Give a file's shards, if that can be told without reading it or asking for it."""
        if not (known := self._by_source.get(origin)):
            return []
        if isinstance(path, Path):
            status = path.stat() if path.is_file() else None
            now = (status.st_size, status.st_mtime_ns) if status else stamp_of(path)[:2]
            same = (sum(planned.size for planned in known), known[0].modified) == now
        elif path.listed:
            same = stamp_of(path).digest == known[0].digest
        else:
            same = path.is_web and known[0].name in done
        return known if same else []

    def _plan_file(
        self, source: Source, origin: str, stamp: Stamp, started: Container[str]
    ) -> list[Planned]:
        known = self._by_source.get(origin) or [
            planned for planned in self._moved(origin) if planned.digest == stamp.digest
        ]
        if known and known[0].digest == stamp.digest:
            return known
        spans = source.spans(_SPAN_BYTES)
        if known and (len(spans) != len(known) or any(each.name in started for each in known)):
            raise changed_error(source.name)
        assert source.path
        stem = re.sub(r"(?i)\.(tar|tar\.gz|tgz|parquet)$", "", as_text(source.path.name))
        parent = re.sub(r"[:\\]", "_", as_text(source.path.resolve().parent.name))
        planned = []
        for place, span in enumerate(spans):
            own = stem if len(spans) == 1 else f"{stem}-{place:05}"
            name = known[place].name if known else self._free_name(own, f"{parent}-{own}")
            size = (stamp.size + place) // len(spans)  # these add up to the file's
            planned.append(self._add(Planned(name, origin, size, *stamp[1:], span=span)))
        return planned

    def _moved(self, origin: str) -> list[Planned]:
        """Give the shards of an input of the same name that is no longer where it was."""
        gone = [s for s in self._by_file_name.get(Path(origin).name, ()) if self._is_gone(s)]
        return [planned for old in gone for planned in self._by_source[old]]

    def _is_gone(self, origin: str) -> bool:
        kind = Remote if "://" in origin else Path
        return origin not in self._named and not kind(origin).exists()

    def _free_name(self, *choices: str) -> str:
        numbered = (f"{choices[-1]}-{number}" for number in range(2, 2**31))
        names = (name for group in (choices, numbered) for name in group)
        return next(name for name in names if name.lower() not in self._taken)

    def _add(self, planned: Planned) -> Planned:
        self.shards[planned.name] = planned
        self._taken.add(planned.name.lower())
        self._new.append(planned)
        return planned


def _name(entry: Entry) -> str:
    directory = entry.key.rpartition("/")[0]
    return as_text(f"{directory}/{os.path.basename(entry.image or '')}".lstrip("/"))  # noqa: PTH119


def _free_key(entry: Entry, origin: str, taken: set[str]) -> str:
    """Make a key that is not taken, without dots, since WebDataset ends a key at the first."""
    key = re.sub(r"[.\\]", "_", as_text(entry.key))
    if key in taken:
        key += "_" + hashlib.sha256(f"{origin}/{_name(entry)}".encode()).hexdigest()[:10]
    taken.add(key)
    return key
