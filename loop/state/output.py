"""An output folder: where each file goes, and what the files there say has been done."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from recap.data.files import (
    UNFINISHED_SUFFIX,
    Location,
    listing,
    read_if_there,
    remove_tree,
    write_once,
    write_whole,
)
from recap.data.samples import Sample
from recap.data.tar_writer import write_shard
from recap.errors import UsageError
from recap.loop.state.journal import Journal
from recap.loop.state.tables import Row, read_rows

STATE = ".recap"


class Result(msgspec.Struct):
    """All that a shard's files are made from. Of two racing runs, both write the first one's."""

    table: bytes
    audit: bytes
    gallery: bytes | None
    version: int = 1


class Output:
    """A shard's table and audit are written first, and the file that marks it done last."""

    folder_size: int | None = None  # of a folder that is captioned in place
    implied_words: Collection[str] = ()  # all that `lead` can give

    def __init__(self, root: Location, tars: bool = True, state: Location | None = None) -> None:
        self.root = root
        self._tars = tars
        self._done_suffix = ".tar" if tars else ".audit.json"
        self._state = state or root / STATE
        self.frozen = self._state / "run.json"
        self.plan = self._state / "plan"
        self.steering = self._state / "steering.json"
        self.workers = self._state / "workers"
        self.failures = self._state / "failed"
        self.galleries = self._state / "gallery"
        self.report = root / "audit.json"
        self.page = root / "report.html"
        self.refresh()

    def refresh(self) -> None:
        """A few listings, however many shards there are."""
        suffix, self._names = self._done_suffix, listing(self.root)
        self.written = {name.removesuffix(suffix) for name in self._names if name.endswith(suffix)}
        self.started = self.written | set(listing(self._state / "journal"))
        self.partial = set(listing(self._state / "partial"))
        self.failed = set(listing(self.failures))

    def is_done(self, name: str) -> bool:
        return name in self.written and name not in self.partial

    def is_done_now(self, name: str) -> bool:
        """Asks the storage, since another run may have done it."""
        return (self.root / f"{name}{self._done_suffix}").exists() and not self._mark(name).exists()

    def table(self, name: str) -> Location:
        return self.root / f"{name}.parquet"

    def audit(self, name: str) -> Location:
        return self.root / f"{name}.audit.json"

    def size_of(self, name: str) -> int:
        """The bytes of a shard's table and tar."""
        files = [self.table(name), *[self.root / f"{name}.tar"] * self._tars]
        return sum(f.stat().st_size if isinstance(f, Path) else f.facts().size for f in files)

    def journal(self, name: str) -> Location:
        return self._state / "journal" / name

    def check_is_ours(self) -> None:
        if isinstance(self.root, Path) and self.root.is_file():
            raise UsageError(f"--out must be a folder, and {self.root} is a file.")
        ends = (".tar", ".parquet", "audit.json", self.page.name)
        in_the_way = [name for name in self._names if name.endswith(ends)]
        if in_the_way and not self.frozen.exists():
            raise UsageError(
                f"{self.root} holds {min(in_the_way)}, which no run of recap there wrote: "
                "use another --out."
            )

    def unpublished(self, name: str) -> Result | None:
        """The result of a run that was stopped while it wrote the shard's files."""
        content = read_if_there(self._result(name))
        return msgspec.msgpack.decode(content, type=Result) if content else None

    def forget_result(self, name: str) -> None:
        self._result(name).unlink(missing_ok=True)

    def publish(self, name: str, result: Result, samples: Sequence[Sample], again: bool) -> None:
        """Write a whole shard's files. With `again`, over those of a finished one."""
        try:
            first = write_once(self._result(name), msgspec.msgpack.encode(result))
            if again:
                write_whole(self._mark(name), b"")
            if again or not self.is_done_now(name):
                self._write(name, msgspec.msgpack.decode(first, type=Result), samples)
        except FileNotFoundError:
            if not self.is_done_now(name):  # or else another run has finished, and tidied up
                raise
        self._mark(name).unlink(missing_ok=True)
        if name in self.failed:
            (self.failures / name).unlink(missing_ok=True)
        remove_tree(self.journal(name))

    def publish_trial(self, name: str, result: Result, samples: Sequence[Sample]) -> None:
        if not self.is_done_now(name):
            write_whole(self._mark(name), b"")
            self._write(name, result, samples)
            write_whole(self._mark(name), b"")  # in case a full run has overtaken this one

    def finish(self, captioned: int) -> None:
        """Once all is done: remove what a kill left half written."""
        for name in self._names:
            if name.endswith(UNFINISHED_SUFFIX):
                (self.root / name).unlink(missing_ok=True)
        for folder in (self._state / "journal", self.workers, self.failures):
            remove_tree(folder)

    def wanted(self, samples: list[Sample], journal: Journal) -> list[Sample]:
        """Those of a part's samples that are to be captioned."""
        return samples

    def lead(self, sample: Sample) -> tuple[str, ...]:
        """What must lead the sample's caption when the user names no trigger."""
        return ()

    def store(self, name: str, captioned: Sequence[tuple[Sample, Row]], audit: bytes) -> None:
        write_whole(self.audit(name), audit)
        if self._tars:
            samples = ((s.stored_key, dict(_fields(s, row))) for s, row in captioned)
            write_shard(self.root / f"{name}.tar", samples)

    def _write(self, name: str, result: Result, samples: Sequence[Sample]) -> None:
        write_whole(self.table(name), result.table)
        if result.gallery:
            write_whole(self.galleries / f"{name}.json", result.gallery)
        elif name in self.partial:
            with suppress(FileNotFoundError):
                (self.galleries / f"{name}.json").unlink()
        rows = {row["key"]: row for row in read_rows(result.table) if row["status"] == "ok"}
        self.store(name, [(s, rows[s.key]) for s in samples if s.key in rows], result.audit)

    def _mark(self, name: str) -> Location:
        return self._state / "partial" / name

    def _result(self, name: str) -> Location:
        return self.journal(name) / "result.msgpack"


def _fields(sample: Sample, row: Row) -> Iterator[tuple[str, bytes]]:
    """Every field as it was, but for the caption, which moves to `original.txt`."""
    old = {field: read() for field, read in sample.fields.items()}
    caption, earlier_record = old.pop("txt", None), old.pop("recap.json", None)
    if caption is None and sample.caption:
        caption = sample.caption.encode(errors="replace")
    record = msgspec.json.decode(row["record"])
    if sample.name:
        record["file"] = sample.name
    if earlier_record is not None or "original.txt" in old:  # captioned before: keep that too
        earlier = {"caption": caption, "record": earlier_record}
        record["earlier"] = {
            k: v.decode(errors="backslashreplace") for k, v in earlier.items() if v
        }
    if caption is not None:
        old.setdefault("original.txt", caption)
    yield from old.items()
    yield "txt", row["caption"].encode()
    yield "recap.json", msgspec.json.encode(record)
