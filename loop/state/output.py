"""An output folder: where each file goes, and what the files there say has been done."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from recap.data.files import (
    Location,
    clear_unfinished,
    listing,
    read_if_there,
    remove_tree,
    write_once,
    write_whole,
)
from recap.data.tar_writer import write_shard
from recap.errors import UsageError
from recap.loop.state.folder import STATE, StateFolder
from recap.loop.state.journal import Journal
from recap.loop.state.shard_plan import Shard
from recap.loop.state.tables import read_column
from recap.sample import Sample


class ShardFiles(msgspec.Struct):
    """All that a shard's files are made from. Of two racing runs, both write the first one's."""

    table: bytes
    audit: bytes
    gallery: bytes | None
    unanswered: bool = False  # its judges failed too often, so its journal is kept
    version: int = 1


class Output(StateFolder):
    """A run's output. A shard's table is written first, and the file that marks it done last."""

    folder_size: int | None = None  # of a folder that is captioned in place
    lead_words: Collection[str] = ()  # that its subfolders' names put before captions
    underscores = False  # whether its tags are spelt with them

    def __init__(self, root: Location, tars: bool = True, home: Location | None = None) -> None:
        super().__init__(home or root / STATE)
        self.root = root
        self._tars = tars
        self._done_suffix = ".tar" if tars else ".audit.json"
        self.manifest = self.home / "run.json"
        self.plan = self.home / "plan"
        self.steering = self.home / "steering.json"
        self.galleries = self.home / "gallery"
        self.report = root / "audit.json"
        self.page = root / "report.html"
        self.refresh()

    def refresh(self) -> None:
        """Find out what has been done, by a few listings, however many shards there are."""
        suffix, self._names = self._done_suffix, listing(self.root)
        self.written = {name.removesuffix(suffix) for name in self._names if name.endswith(suffix)}
        self.started = self.written | set(listing(self.home / "journal"))
        self.partial = set(listing(self.home / "partial"))
        self.unanswered = set(listing(self.home / "unanswered"))

    def is_done(self, name: str) -> bool:
        return name in self.written and name not in self.partial

    def is_done_now(self, name: str) -> bool:
        """Ask the storage, since another run may have done it."""
        return (self.root / f"{name}{self._done_suffix}").exists() and not self._mark(name).exists()

    def table(self, name: str) -> Location:
        return self.root / f"{name}.parquet"

    def audit(self, name: str) -> Location:
        return self.root / f"{name}.audit.json"

    def size_of(self, name: str) -> int:
        """Give the bytes of a shard's table and tar."""
        files = [self.table(name), *[self.root / f"{name}.tar"] * self._tars]
        return sum(f.stat().st_size if isinstance(f, Path) else f.facts().size for f in files)

    def check_is_ours(self) -> None:
        if isinstance(self.root, Path) and self.root.is_file():
            raise UsageError(f"--out must be a folder, and {self.root} is a file.")
        ends = (".tar", ".parquet", "audit.json", self.page.name)
        in_the_way = [name for name in self._names if name.endswith(ends)]
        if in_the_way and not self.manifest.exists():
            raise UsageError(
                f"{self.root} holds {min(in_the_way)}, which no run of recap there wrote: "
                "use another --out."
            )

    def unpublished(self, shard: Shard) -> ShardFiles | None:
        """Give the files of a run that was stopped while it wrote them."""
        if shard.retry or shard.again:
            self._files(shard.name).unlink(missing_ok=True)
        content = read_if_there(self._files(shard.name))
        return msgspec.msgpack.decode(content, type=ShardFiles) if content else None

    def publish(
        self, shard: Shard, files: ShardFiles, samples: Sequence[Sample], partial: bool
    ) -> None:
        """Write a shard's files: a trial's marked as partial, a retry's over the old ones."""
        name, replaces = shard.name, shard.retry or shard.again
        if partial:
            if not self.is_done_now(name):
                write_whole(self._mark(name), b"")
                self._write(shard, files, samples)
                write_whole(self._mark(name), b"")  # in case a full run has overtaken this one
            return
        try:
            first = write_once(self._files(name), msgspec.msgpack.encode(files))
            if files.unanswered:
                write_whole(self.home / "unanswered" / name, b"")
            if replaces:
                write_whole(self._mark(name), b"")
            if replaces or not self.is_done_now(name):
                self._write(shard, msgspec.msgpack.decode(first, type=ShardFiles), samples)
        except FileNotFoundError:
            if not self.is_done_now(name):  # or else another run has finished, and tidied up
                raise
        self._mark(name).unlink(missing_ok=True)
        if not files.unanswered:
            if name in self.unanswered:
                (self.home / "unanswered" / name).unlink(missing_ok=True)
            remove_tree(self.journal(name))

    def finish(self, captioned: int) -> None:
        """Remove what a kill left half written, once all is done."""
        if isinstance(self.root, Path):
            clear_unfinished(self.root)
        self.tidy(journals=not self.unanswered)

    def wanted(self, shard: Shard, samples: list[Sample], journal: Journal) -> list[Sample]:
        """Give those of a shard's samples that are to be captioned."""
        return samples

    def store(self, shard: Shard, samples: Sequence[Sample], files: ShardFiles) -> None:
        """Store the samples, which hold the captions of the table."""
        write_whole(self.audit(shard.name), files.audit)
        if self._tars:
            records = read_column(files.table, "record")
            members = ((s.stored_key or s.key, dict(_fields(s, records[s.key]))) for s in samples)
            write_shard(self.root / f"{shard.name}.tar", members)

    def _write(self, shard: Shard, files: ShardFiles, samples: Sequence[Sample]) -> None:
        write_whole(self.table(shard.name), files.table)
        if files.gallery:
            write_whole(self.galleries / f"{shard.name}.json", files.gallery)
        elif shard.name in self.partial:
            (self.galleries / f"{shard.name}.json").unlink(missing_ok=True)
        captions = read_column(files.table, "caption")
        captioned = [replace(s, caption=captions[s.key]) for s in samples if captions.get(s.key)]
        self.store(shard, captioned, files)

    def _mark(self, name: str) -> Location:
        return self.home / "partial" / name

    def _files(self, name: str) -> Location:
        return self.journal(name) / "result.msgpack"


def _fields(sample: Sample, stored_record: str) -> Iterator[tuple[str, bytes]]:
    """Give every field as it was, but for the caption, which moves to `original.txt`."""
    old = {field: read() for field, read in (sample.fields or {}).items()}
    caption, earlier_record = old.pop("txt", None), old.pop("recap.json", None)
    if caption is None and sample.original:
        caption = sample.original.encode(errors="replace")
    record = msgspec.json.decode(stored_record)
    if sample.file:
        record["file"] = sample.file
    if earlier_record is not None or "original.txt" in old:  # captioned before: keep that too
        earlier = {"caption": caption, "record": earlier_record}
        record["earlier"] = {
            k: v.decode(errors="backslashreplace") for k, v in earlier.items() if v
        }
    if caption is not None:
        old.setdefault("original.txt", caption)
    yield from old.items()
    yield "txt", sample.caption.encode()
    yield "recap.json", msgspec.json.encode(record)
