"""Every kind of input as sources of caption batches."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from recap.data.batches import BATCH_BYTES, BATCH_ROWS, BadRecord, Batch, encodable
from recap.data.files import Location, fetched
from recap.data.folders import Folder, read_folder
from recap.data.folders.index import names_an_image
from recap.data.inputs import SHARDED_TABLES, is_tar, visible_files
from recap.data.shards import (
    ShardSample,
    choose_caption_field,
    choose_image_fields,
    group_samples,
    image_member,
    read_caption,
)
from recap.data.tables import open_table, table_suffix
from recap.data.tars import Tar, open_tar
from recap.errors import SampleError, UsageError
from recap.settings.shared import InputSettings

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Source:
    """One shard, table or folder. `format`, `field` and `keyed` are known once it has been read."""

    path: Location
    settings: InputSettings
    folder: Folder | None = None
    key_prefix: str = ""  # keeps the row numbers of several tables apart
    format: str = "folder"
    field: str | None = None
    keyed: bool = True

    def batches(self, shards: "ShardImages | None" = None) -> Iterator[Batch]:
        """With `shards`, a shard's batches can read their images for as long as that is open."""
        if self.folder is not None:
            return self._folder_batches(self.folder)
        return self._shard_batches(shards) if is_tar(self.path) else self._table_batches()

    def _table_batches(self) -> Iterator[Batch]:
        with fetched(self.path) as path:
            table = open_table(path, self.settings.caption_field, self.settings.key_field)
            self.format, self.keyed = table.format, table.keyed
            self.field = encodable(".".join(table.caption_path)) or None
            for batch in table.batches():
                if self.key_prefix and not table.keyed:
                    batch.keys = [f"{self.key_prefix}:{key}" for key in batch.keys]
                yield batch

    def _folder_batches(self, folder: Folder) -> Iterator[Batch]:
        if folder.bad_records:
            yield Batch(bad=[BadRecord(*_parted(record)) for record in folder.bad_records])
        for start in range(0, len(folder.entries), BATCH_ROWS):
            batch, images = Batch(), list[Callable[[], bytes] | None]()
            for entry in folder.entries[start : start + BATCH_ROWS]:
                broken = [p for p in entry.problems if p.kind in ("bad_encoding", "unreadable")]
                if broken:
                    batch.bad.append(BadRecord(entry.key, encodable(broken[0].detail)))
                elif entry.caption is not None:
                    batch.keys.append(entry.key)
                    batch.captions.append(entry.caption)
                    images.append(partial(_read_image, entry.image) if entry.image else None)
            batch.images = images
            yield batch

    def _shard_batches(self, shards: "ShardImages | None") -> Iterator[Batch]:
        self.format = "webdataset"
        with open_tar(self.path) as tar:
            samples = group_samples(tar.members)
            where = choose_caption_field(tar, samples, self.settings.caption_field, required=True)
            if where is None:
                return
            self.field = encodable(".".join((where.field, *where.path)))
            fields = choose_image_fields(tar, samples, self.settings.image_field) if shards else ()
            batch, size, images = Batch(), 0, list[Callable[[], bytes] | None]()
            for sample in samples:
                try:
                    if (caption := read_caption(tar, sample, where)) is None:
                        raise SampleError("no caption")
                except SampleError as error:
                    batch.bad.append(BadRecord(f"sample {encodable(sample.key)}", str(error)))
                    continue
                batch.keys.append(encodable(sample.key))
                batch.captions.append(caption)
                if shards:
                    images.append(partial(shards.image, self.path, sample, fields))
                    batch.images = images
                if (size := size + len(caption) + 50) > BATCH_BYTES:
                    yield batch
                    batch, size, images = Batch(), 0, []
            yield batch


class ShardImages(ExitStack):
    """Reads images from any number of shards, and keeps open only the last two."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._open: dict[Location, tuple[Tar, ExitStack]] = {}
        self.callback(self._close_down_to, 0)

    def image(self, path: Location, sample: ShardSample, fields: Sequence[str]) -> bytes:
        member = image_member(sample, fields)
        with self._lock:
            if path not in self._open:
                self._close_down_to(1)
                stack = ExitStack()
                self._open[path] = stack.enter_context(open_tar(path)), stack
            return self._open[path][0].read(member)

    def _close_down_to(self, count: int) -> None:
        while len(self._open) > count:
            self._open.pop(next(iter(self._open)))[1].close()


def find_sources(
    paths: Sequence[Location], settings: InputSettings, *, recursive: bool, with_images: bool
) -> list[Source]:
    """`with_images` has a table of image names read as the index of a folder, if it is one."""
    sources = []
    for path in paths:
        if isinstance(path, Path) and path.is_dir():
            sources += _folder_sources(path, settings, recursive)
        elif settings.captions:
            raise UsageError(f"--captions goes with a folder of images, and {path} is a file.")
        elif with_images and isinstance(path, Path):
            sources.append(Source(path, settings, _indexed(path, settings, recursive)))
        else:
            sources.append(Source(path, settings))
    if len(sources) > 1:
        names = [encodable(source.path.absolute().name) for source in sources]
        if len(set(names)) < len(names):
            names = [encodable(source.path.as_posix()) for source in sources]
        for source, name in zip(sources, names, strict=True):
            source.key_prefix = name
            for entry in source.folder.entries if source.folder else ():
                entry.key = f"{name}/{entry.key}"
    return sources


def read_prompts(paths: Iterable[Location], field: str | None) -> Iterator[list[str]]:
    """The texts of the inputs, for a prompt pool. Bad records are left out, with a warning."""
    settings = InputSettings(caption_field=field)
    for source in find_sources(list(paths), settings, recursive=False, with_images=False):
        bad: list[BadRecord] = []
        for batch in source.batches():
            bad += batch.bad
            if source.format == "text":  # where every kind of line break parts two prompts
                yield "\n".join(batch.captions).splitlines()
            else:
                yield batch.captions
        if bad:
            log.warning("%s: %d left out, the first at %s: %s.", source.path, len(bad), *bad[0])


def _folder_sources(path: Path, settings: InputSettings, recursive: bool) -> list[Source]:
    """A folder of images or sidecars is one source. In a folder of tables each table is one."""
    files = [] if settings.captions or settings.images_dir else visible_files(path)
    if any(
        names_an_image(file.name) or file.name.lower().startswith("metadata.") for file in files
    ):
        files = []
    suffixes = [table_suffix(file) for file in files]
    kind = next((suffix for suffix in SHARDED_TABLES if suffix in suffixes), None)
    tables = [
        Source(f, settings) for f, end in zip(files, suffixes, strict=True) if kind and end == kind
    ]
    if kind == ".parquet" and len(tables) >= suffixes.count(".txt"):
        return tables
    folder = read_folder(path, settings, recursive)
    sidecars = sum(entry.row is None for entry in folder.entries)
    is_a_set = sidecars > len(tables) or len(folder.indexes) == len(tables) == 1
    if tables and not is_a_set and not any(entry.image for entry in folder.entries):
        return tables
    return [Source(path, settings, folder)]


def _indexed(path: Path, settings: InputSettings, recursive: bool) -> Folder | None:
    if path.suffix.lower() not in (".jsonl", ".json", ".csv", ".tsv"):
        if settings.images_dir:
            raise UsageError(f"--images-dir goes with a folder, or a JSON or CSV file, not {path}.")
        return None
    table = open_table(path, settings.caption_field, settings.key_field)
    names = next(table.batches(), Batch()).keys
    if not (settings.images_dir or any(map(names_an_image, names[:100]))):
        return None
    named = replace(settings, key_field=table.key_path[0] if table.key_path else None)
    try:
        folder = read_folder(path, named, recursive)
    except UsageError:
        if settings.images_dir:
            raise
        return None
    paired = any(entry.image and entry.source for entry in folder.entries)
    return folder if paired or settings.images_dir else None


def _read_image(path: str) -> bytes:
    from recap.data.samples import read_image_file  # which imports Pillow

    return read_image_file(path)


def _parted(record: str) -> tuple[str, str]:
    place, _, problem = encodable(record).partition(": ")
    return place, problem
