"""An output folder: where each file goes, and what the files there say has been done."""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from recap.data.files import UNFINISHED_SUFFIX, write_whole
from recap.data.samples import Sample
from recap.data.tar_writer import write_shard
from recap.errors import UsageError
from recap.loop.items import Item
from recap.loop.journal import Journal

STATE = ".recap"
RECORD_VERSION = 1


class Output:
    """A shard's table and audit are written first, and the file that marks it done last."""

    done_suffix = ".tar"
    folder_size: int | None = None  # of a folder that is captioned in place
    implied_words: Collection[str] = ()  # all that `lead` can give

    def __init__(self, root: Path, state: Path | None = None) -> None:
        self.root = root
        self._state = state or root / STATE
        self.frozen = self._state / "run.json"
        self.plan = self._state / "plan"
        self.steering = self._state / "steering.json"
        self.report = root / "audit.json"
        self.refresh()

    def refresh(self) -> None:
        """Three listings, however many shards there are."""
        suffix = self.done_suffix
        self.written = {n.removesuffix(suffix) for n in _listing(self.root) if n.endswith(suffix)}
        self.started = self.written | set(_listing(self._state / "journal"))
        self.partial = set(_listing(self._state / "partial"))

    def is_done(self, name: str) -> bool:
        return name in self.written and name not in self.partial

    def table(self, name: str) -> Path:
        return self.root / f"{name}.parquet"

    def audit(self, name: str) -> Path:
        return self.root / f"{name}.audit.json"

    def journal(self, name: str) -> Path:
        return self._state / "journal" / name

    def check_is_ours(self) -> None:
        if self.root.exists() and not self.root.is_dir():
            raise UsageError(f"--out must be a folder, and {self.root} is a file.")
        in_the_way = [
            n for n in _listing(self.root) if n.endswith((".tar", ".parquet", "audit.json"))
        ]
        if in_the_way and not self.frozen.exists():
            raise UsageError(
                f"{self.root} holds {min(in_the_way)}, which no run of recap there wrote: "
                "use another --out."
            )

    def forget_plans(self) -> None:
        """For a start that came to nothing, such as one with a mistyped model."""
        shutil.rmtree(self.plan, ignore_errors=True)
        self.steering.unlink(missing_ok=True)

    def mark_partial(self, name: str) -> None:
        write_whole(self._state / "partial" / name, b"")

    def mark_whole(self, name: str) -> None:
        (self._state / "partial" / name).unlink(missing_ok=True)
        shutil.rmtree(self.journal(name), ignore_errors=True)

    def finish(self, captioned: int) -> None:
        """Once all is done: remove what a kill left half written."""
        for name in _listing(self.root):
            if name.endswith(UNFINISHED_SUFFIX):
                (self.root / name).unlink(missing_ok=True)
        shutil.rmtree(self._state / "journal", ignore_errors=True)

    def wanted(self, samples: list[Sample], journal: Journal) -> list[Sample]:
        """Those of a part's samples that are to be captioned."""
        return samples

    def lead(self, sample: Sample) -> tuple[str, ...]:
        """What must lead the sample's caption when the user names no trigger."""
        return ()

    def store(
        self,
        name: str,
        captioned: Sequence[tuple[Sample, Item]],
        audit: bytes,
        origin: dict[str, Any],
    ) -> None:
        write_whole(self.audit(name), audit)
        samples = ((s.stored_key, dict(_fields(s, item, origin))) for s, item in captioned)
        write_shard(self.root / f"{name}.tar", samples)


def _listing(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208


def _fields(sample: Sample, item: Item, origin: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    """Every field as it was, but for the caption, which moves to `original.txt`."""
    old = {field: read() for field, read in sample.fields.items()}
    caption, earlier_record = old.pop("txt", None), old.pop("recap.json", None)
    if caption is None and sample.caption:
        caption = sample.caption.encode(errors="replace")
    record = {"version": RECORD_VERSION, **origin, "notes": item.notes, "repairs": item.changes}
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
    yield "txt", item.fitter.caption(item.caption).encode()
    yield "recap.json", msgspec.json.encode(record)
