"""A folder as a source: its entries as samples, and its copy."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from recap.data.batches import BATCH_ROWS, BadRecord, Batch, encodable
from recap.data.files import Location, as_text, read_image_file, write_whole
from recap.data.folders.copies import copied_folder
from recap.data.folders.entries import BAD_NAME, Entry
from recap.data.folders.folder import Folder
from recap.data.source import Edits, Source
from recap.data.spans import WHOLE, Span
from recap.errors import UsageError
from recap.sample import Read, Sample
from recap.settings.shared import InputSettings


class FolderSource(Source):
    """A folder of images and captions. `path` is the folder, or its index if that was named."""

    format = "folder"
    path: Path
    folder: Folder

    def __init__(self, path: Path, settings: InputSettings, folder: Folder) -> None:
        super().__init__(path, settings)
        self.folder = folder
        self._is_index = not path.is_dir()

    @property
    def has_images(self) -> bool:
        return any(entry.image for entry in self.folder.entries)

    def set_apart(self, prefix: str) -> None:
        for entry in self.folder.entries:
            entry.key = f"{prefix}/{entry.key}"

    def batches(self, span: Span | None = None) -> Iterator[Batch]:
        entries = self.folder.entries
        if records := [encodable(record).partition(": ") for record in self.folder.bad_records]:
            yield Batch(bad=[BadRecord(place, problem) for place, _, problem in records])
        for start in range(0, len(entries), BATCH_ROWS):
            batch = Batch()
            for entry in entries[start : start + BATCH_ROWS]:
                broken = [p for p in entry.problems if p.kind in ("bad_encoding", "unreadable")]
                if broken:
                    batch.bad.append(BadRecord(entry.key, encodable(broken[0].detail)))
                elif entry.caption is not None:
                    batch.keys.append(entry.key)
                    batch.captions.append(entry.caption)
            yield batch

    @contextmanager
    def open(self, span: Span | None = None, *, to_caption: bool = False) -> Iterator[list[Sample]]:
        has_images = to_caption or self.has_images
        samples = []
        for entry in self.folder.entries:
            if self._is_index and entry.row is None and not to_caption:
                continue  # an image that the table does not name
            sample = Sample(as_text(entry.key), entry.caption or "", original=entry.caption)
            if entry.image:
                sample.image = partial(read_image_file, entry.image)
                sample.file = as_text(self.folder.name_of(entry.image))
            if entry.has_bad_name:
                sample.error = BAD_NAME
            elif not entry.writable:
                sample.error = as_text("; ".join(problem.detail for problem in entry.problems))
            elif has_images and not entry.image:
                is_a_caption = (self._is_index or entry.has("video")) and not to_caption
                sample.error = None if is_a_caption else "it has no image, so it may be no caption"
            samples.append(sample)
        yield samples

    def write_copy(self, target: Location, spans: Sequence[Span], edits: Edits) -> None:
        changes = edits(spans[0] if spans else WHOLE)
        writes = self.folder.writes(changes, with_repeats=True)
        if self._is_index:
            write_whole(target, next(iter(writes.values())) if writes else self.path.read_bytes())
            return
        root = self.folder.root
        gone = self.folder.files_of(key for key, caption in changes.items() if caption is None)
        self._check_inside(writes, gone)
        with copied_folder(root, target, without=gone.__contains__) as copy:
            for path, content in writes.items():
                write_whole(copy / path.relative_to(root), content)

    def _check_inside(self, writes: Mapping[Path, bytes], gone: set[Path]) -> None:
        homes = filter(None, (self.folder.caption_home, self.folder.images_home))
        if not all(path.is_relative_to(self.folder.root) for path in (*homes, *writes, *gone)):
            raise UsageError(
                "--out copies one folder: --captions and --images-dir must be inside it."
            )


def entry_sample(entry: Entry | None, key: str, name: str) -> Sample:
    """Make the sample that takes an image into a shard. `entry` is None if the file has gone."""
    if entry is None or entry.image is None:
        return Sample(key, file=name, fields={}, error="the file is no longer there")
    field = os.path.splitext(name)[1][1:].lower().replace("jpeg", "jpg")  # noqa: PTH122
    fields: dict[str, Read] = {field: partial(read_image_file, entry.image)}
    caption = entry.caption
    if entry.has("bad_encoding"):  # never guessed at: it is kept as bytes, and is no hint
        caption = None
        if entry.source and entry.row is None:
            fields["txt"] = Path(entry.source).read_bytes
    return Sample(key, caption or "", fields[field], original=caption, file=name, fields=fields)
